// Blind mode's random sample, for scoring without bias.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { choose } from "../core/place.js";
import { startWalk } from "../core/walk.js";
import { jobChoice } from "../parts/jobs.js";
import { button, colourOf, number, plural } from "../parts/widgets.js";

export async function samplePage(root, params) {
  const { scheme, control, noun } = jobChoice(params);
  const { size = 50, seed = 1 } = params;
  let start;
  const field = (label, name, value, max) =>
    h(
      "label",
      { class: "field" },
      h("span", {}, label),
      h("input", {
        type: "number",
        min: 1,
        max,
        required: true,
        value,
        onchange: ({ target }) => target.reportValidity() && choose({ [name]: target.value }),
      }),
    );

  async function refresh() {
    const { total, total_now, drawn, lost, cards } = await get("sample", { job: scheme.job, size, seed });
    const left = cards.filter((card) => !card.reviewed);
    const walk = {
      title: "Sample",
      home: location.hash,
      why: `random sample ${seed} of size ${cards.length}`,
    };
    start = () => left.length && startWalk({ ...walk, cards: left }, 0);
    const chip = (card, index) =>
      button(index + 1, () => startWalk({ ...walk, cards }, index), {
        class: "chip",
        title: card.call ?? "not scored",
        style: { "--stage": card.call ? colourOf(scheme.stages, card.call) : "#ccd3da" },
      });
    fill(
      root,
      h(
        "div",
        { class: "sheet narrow" },
        h("h1", {}, "Random sample"),
        h(
          "p",
          {},
          `Groups, file names, the model's calls and other people's readings are hidden. Each counted ${noun} is as likely to be drawn as any other. Another reader who gives the same size and seed gets the same sample. A reading is a measurement: it changes no result.`,
        ),
        h(
          "div",
          { class: "toolbar" },
          control,
          field("Size", "size", size, 2000),
          field("Seed", "seed", seed, 1e9),
        ),
        h(
          "div",
          { class: "toolbar" },
          h("h2", {}, `${number(cards.length - left.length)} of ${number(cards.length)} scored`),
          h(
            "span",
            { class: "muted" },
            drawn && `drawn on ${new Date(drawn).toLocaleDateString("sv")} from ${plural(total, noun)}`,
          ),
          h("span", { class: "spacer" }),
          button([left.length < cards.length ? "Go on" : "Start", h("kbd", {}, "Enter")], start, {
            class: "primary",
            disabled: !left.length,
          }),
        ),
        total_now > total &&
          h(
            "p",
            { class: "muted" },
            `The study now has ${plural(total_now, noun)}. Give another seed to draw from all of them.`,
          ),
        lost > 0 &&
          h("p", { class: "muted" }, `${number(lost)} of this sample can no longer be found in the study.`),
        h("div", { class: "chips" }, cards.map(chip)),
      ),
    );
  }
  await refresh();
  return { refresh, keys: () => ({ Enter: () => start() }) };
}
