// Train on the corrections so far, compare the new model with the shipped one, and apply it.

import { get, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { events } from "../core/events.js";
import { session } from "../core/session.js";
import { jobChoice } from "../parts/jobs.js";
import { sheet } from "../parts/sheet.js";
import { button, empty, named, number, plural } from "../parts/widgets.js";
import { table } from "../parts/forms.js";

const begin = (path, body) => post(path, body).then(() => void events.emit("restart"));
const figure = (value) => (value == null ? "" : number(value, 2));

function trainedModel(job, left, { name, comparison, tested_on, notes, is_worse, is_in_use }) {
  const row = (
    { measure, start, new: now, ci_low, ci_high, n },
  ) => [
    measure,
    figure(start),
    h("strong", {}, figure(now)),
    ci_low != null && `${figure(ci_low)} to ${figure(ci_high)}`,
    number(n),
  ];
  return h(
    "section",
    { class: "box", "aria-label": `Model ${name}` },
    h(
      "div",
      { class: "toolbar" },
      h("h2", {}, `Model ${name}`),
      is_worse && h("span", { class: "flag" }, "worse than the shipped model"),
      h("span", { class: "spacer" }),
      is_in_use &&
        (left ? h("span", { class: "flag" }, "only partly applied") : h("span", { class: "done" }, "in use")),
      button(is_in_use ? "Apply again" : "Apply to this study", () => begin("apply", { job, model: name }), {
        class: !is_worse && !is_in_use && "primary",
      }),
    ),
    comparison.length
      ? [
        h("p", { class: "muted" }, tested_on),
        table(["Measure", "Shipped model", "This model", "95% interval", "n"], comparison.map(row)),
      ]
      : h(
        "p",
        { class: "problem" },
        "It could not be tested on animals that it had not learned from, so nothing says that it is better.",
      ),
    notes.map((note) => h("p", { class: "muted" }, note)),
  );
}

export async function trainPage(root, params) {
  const [{ jobs, min_per_stage }, study] = await Promise.all([get("training"), get("study")]);
  session.study = study;
  if (!study.jobs.length) return void fill(root, empty("Add images and review some calls first."));
  const { scheme, control } = jobChoice(params);
  const { job, stages } = scheme;
  const { labels, model, trained, left } = jobs[job];
  const count = ([stage]) =>
    h(
      "span",
      { class: "named" },
      named(stages, stage),
      h("strong", { class: (labels[stage] ?? 0) < min_per_stage && "problem" }, labels[stage] ?? 0),
    );
  fill(
    root,
    sheet(
      { title: "Train", controls: control, look: "narrow" },
      h(
        "section",
        { class: "box" },
        h("h2", {}, "Stages that people have confirmed, corrected or read"),
        h("div", { class: "toolbar" }, stages.slice(0, -1).map(count)),
        h(
          "p",
          { class: "muted" },
          `Each stage needs ${min_per_stage}. Fifty in all, from several animals, is a good start. Corrected cells are learned from too.`,
        ),
        h(
          "div",
          { class: "toolbar" },
          h("a", { class: "button", href: `#/queue?job=${job}` }, "Review more"),
          h("span", { class: "spacer" }),
          button("Train on these", () => begin("train", { job }), { class: "primary" }),
        ),
      ),
      h(
        "div",
        { class: "toolbar" },
        h(
          "span",
          {},
          `${left ? "Chosen" : "In use"}: ${
            model || "the shipped model"
          }. Applying a model analyses the images again, and keeps your corrections.`,
        ),
        model && button("Go back to the shipped model", () => begin("apply", { job })),
      ),
      left > 0 &&
        h(
          "div",
          { class: "toolbar" },
          h("span", { class: "problem" }, `It has not analysed ${plural(left, "image")} yet.`),
          button("Analyse the rest", () => begin("apply", { job, go_on: true }), { class: "primary" }),
        ),
      trained.map((one) => trainedModel(job, left, one)),
    ),
  );
}
