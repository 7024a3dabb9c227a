// Two animals' tubules of one stage, side by side and at one scale.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { choose, linkTo } from "../core/place.js";
import { session } from "../core/session.js";
import { BAR_UM, nameOf, picture } from "../parts/cards.js";
import { jobChoice } from "../parts/jobs.js";
import { sheet, toolbar } from "../parts/sheet.js";
import { colourOf, empty, names, number, pager, plural, select } from "../parts/widgets.js";

const FRAME_UM = 280;

// An animal's slides count together. A slide without an animal stands alone.
function animalsOf(job) {
  const animals = new Map();
  for (
    const { key, animal, group, label } of session.study.images.filter((image) =>
      image.job === job && image.has_nuclei
    )
  ) {
    const name = animal ? [animal, group].filter(Boolean).join(" · ") : label;
    animals.set(name, { name, group, images: [animals.get(name)?.images, key].filter(Boolean).join(",") });
  }
  return [...animals.values()];
}

// The stage of which both sides have the most tubules, or else one side.
function fullestStage(scheme, ...sides) {
  const count = (images, stage) =>
    images.split(",").reduce((sum, key) => sum + (session.image(key)?.stages[stage] ?? 0), 0);
  const fullness = (stage) =>
    Math.min(...sides.map((images) => count(images, stage))) + count(sides.join(), stage) / 1e6;
  return scheme.stages.slice(0, -1).map(([stage]) => stage).reduce((
    best,
    stage,
  ) => (fullness(stage) > fullness(best) ? stage : best));
}

export async function comparePage(root, params) {
  const { scheme, control } = jobChoice(
    params,
    session.study.jobs.filter(({ job }) => animalsOf(job).length),
  );
  const animals = animalsOf(scheme.job);
  const isControl = ({ group }) =>
    group && (session.study.control ? group === session.study.control : /control|vehicle/i.test(group));
  const first = animals.find(isControl) ?? animals[0];
  const second = animals.find((animal) => animal.group && animal.group !== first.group) ??
    animals.find((animal) => animal !== first) ?? first;
  const { type = "", left = first.images, right = second.images } = params;
  const stage = params.stage ?? fullestStage(scheme, left, right);

  async function side(name, images) {
    const offset = Number(params[`${name}_offset`] ?? 0);
    const found = await get("stage", { images, stage, type, offset });
    const card = (tubule) =>
      h(
        "a",
        { class: "card", href: linkTo(tubule), title: nameOf(tubule) },
        picture(tubule, scheme.stages, {
          sideUm: FRAME_UM,
          sizePx: 400,
          pickedColour: colourOf(scheme.types, type),
        }),
        h("span", { class: "badge" }, `Tubule ${tubule.number}`, type && `: ${tubule.picked.length} ${type}`),
      );
    const means = Object.entries(found.means);
    return h(
      "section",
      { "aria-label": name },
      toolbar(
        select(
          "Animal",
          animals.map((animal) => [animal.images, animal.name]),
          images,
          (keys) => choose({ stage, [name]: keys, [`${name}_offset`]: null }),
        ),
        pager(found, offset, (next) => choose({ [`${name}_offset`]: next })),
      ),
      means.length > 0 &&
        h(
          "table",
          { class: "means" },
          h(
            "caption",
            { class: "muted" },
            `Cells per tubule, mean of ${plural(found.whole, "whole tubule")}`,
          ),
          h("tr", {}, means.map(([kind]) => h("th", {}, kind))),
          h(
            "tr",
            {},
            means.map(([kind, mean]) => h("td", { class: kind === type && "chosen" }, number(mean, 1))),
          ),
        ),
      found.total
        ? h("div", { class: "grid three" }, found.cards.map(card))
        : empty(`It has no tubule at stage ${stage}.`),
    );
  }

  const pickStage = (next) => choose({ stage: next, left_offset: null, right_offset: null });
  const top = {
    title: "Compare",
    controls: [
      control,
      select("Stage", names(scheme.stages), stage, pickStage),
      select(
        "Pick out",
        [["", "No cells"], ...names(scheme.types)],
        type,
        (next) => choose({ type: next || null }),
      ),
    ],
    actions: h("span", { class: "muted" }, `Tubules are chosen at random. The bar is ${BAR_UM} µm.`),
  };
  async function refresh() {
    const sides = await Promise.all([side("left", left), side("right", right)]);
    fill(root, sheet(top, h("div", { class: "sides" }, sides)));
  }
  await refresh();
  return { refresh };
}
