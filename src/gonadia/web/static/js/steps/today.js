// The animals of the study's latest day, by stage or as a mating list, with the doubtful and the missing ones. It prints.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { choose } from "../core/place.js";
import { session } from "../core/session.js";
import { startWalk } from "../core/walk.js";
import { sheet } from "../parts/sheet.js";
import { button, colourOf, empty, flags, named, percent, plural, select } from "../parts/widgets.js";

const ORDERS = [["", "By stage"], ["mating", "Mating list"]];

function chip({ animal, group, status, fields: [image], last_date, note }) {
  const about = status === "missing" && last_date ? `last ${last_date}` : group;
  return h(
    image ? "a" : "span",
    { class: "chip", href: image && `#/smear/${image}` },
    h("strong", {}, animal, status === "doubtful" && " ?"),
    h("span", {}, about),
    note && h("span", { class: "note" }, note),
  );
}

function matingList(animals, stages) {
  const cell = (content, kind) => h("td", { class: kind }, content);
  const chance = (p) => cell(p != null && percent(p), "n");
  const line = (row) =>
    h(
      "tr",
      {},
      h(
        "th",
        { scope: "row" },
        h(
          row.fields.length ? "a" : "span",
          { href: row.fields[0] && `#/smear/${row.fields[0]}` },
          row.animal,
        ),
      ),
      cell(row.group),
      cell(row.stage ? [named(stages, row.stage), row.status === "doubtful" && " ?"] : "no smear"),
      chance(row.p_proestrus),
      chance(row.p_proestrus_tomorrow),
      cell(row.stage_yesterday),
      cell(row.days_in_stage, "n"),
      cell([row.note && h("strong", {}, row.note, " "), row.status === "doubtful" && flags(row.flags)]),
    );
  const headings = [
    ["Animal"],
    ["Group"],
    ["Stage"],
    ["Proestrus today", "n"],
    ["Proestrus tomorrow", "n"],
    ["Yesterday"],
    ["Days in stage", "n"],
    ["Note"],
  ];
  const last = animals.length + 1;
  const table = animals.find((row) => row.forecast_table)?.forecast_table;
  return [
    h(
      "table",
      { class: "mating" },
      h("thead", {}, h("tr", {}, headings.map(([title, kind]) => h("th", { class: kind }, title)))),
      h(
        "tbody",
        {},
        [...animals].sort((a, b) => (a.mating_order ?? last) - (b.mating_order ?? last)).map(line),
      ),
    ),
    table &&
    h(
      "p",
      { class: "muted" },
      `Tomorrow is forecast from the shipped table (${table}) and this study's animals. It changes no stage.`,
    ),
  ];
}

export async function todayPage(root, params) {
  const [animals, study] = await Promise.all([get("today"), get("study")]);
  session.study = study;
  if (!animals.length) {
    return void fill(
      root,
      empty("No smear has an animal and a date yet. Add images, or fill these in under Image list."),
    );
  }
  const days = [...new Set(animals.map((row) => row.date))];
  const [doubtful, missing] = ["doubtful", "missing"].map((status) =>
    animals.filter((row) => row.status === status)
  );
  const line = (title, rows, colour) =>
    h(
      "tr",
      { style: { "--stage": colour } },
      h("th", {}, title, h("div", { class: "muted" }, plural(rows.length, "animal"))),
      h("td", {}, h("div", { class: "chips" }, rows.map(chip))),
    );
  const stages = session.scheme("smear")?.stages ?? [];
  const byStage = [...new Set([...stages.map(([stage]) => stage), ...animals.map((row) => row.stage)])]
    .filter(Boolean)
    .map((
      stage,
    ) => [
      stage === "unscorable" ? "Retake" : named(stages, stage),
      animals.filter((row) => row.stage === stage),
      colourOf(stages, stage),
    ]);
  const isMating = params.order === "mating";
  const cards = doubtful.flatMap((row) => row.fields.map((image) => ({ image, kind: "smear", number: 0 })));
  const top = {
    title: `${study.name}: ${days.join(" and ")}`,
    controls: days.some((day) => /^\d{4}-/.test(day) && day !== new Date().toLocaleDateString("sv")) &&
      h("span", { class: "flag" }, "the latest day, not today"),
    actions: [
      select("Order", ORDERS, isMating ? "mating" : "", (order) => choose({ order: order || null })),
      cards.length > 0 &&
      button(
        "Review the doubtful",
        () => startWalk({ title: "Doubtful smears", home: "#/today", cards }, 0),
        { class: "primary" },
      ),
      button("Print", () => print()),
    ],
    look: "today",
  };
  fill(
    root,
    sheet(
      top,
      isMating ? matingList(animals, stages) : h(
        "table",
        { class: "animals" },
        byStage.filter(([, rows]) => rows.length).map((rows) => line(...rows)),
        missing.length > 0 && line("No smear", missing, "#ccd3da"),
      ),
      !isMating && doubtful.length > 0 &&
        h(
          "section",
          { class: "doubts" },
          h("h2", {}, "? Doubtful"),
          doubtful.map((row) =>
            h("p", { class: "tags" }, h("strong", {}, row.animal), row.stage, flags(row.flags))
          ),
        ),
    ),
  );
}
