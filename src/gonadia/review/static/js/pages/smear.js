// One smear with its cells and heat map, beside its animal's earlier days. One key sets the stage and moves on.

import { address, get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { change, save } from "../core/edits.js";
import { linkTo } from "../core/place.js";
import { session } from "../core/session.js";
import { step, WALK_KEYS } from "../core/walk.js";
import { caption, picture } from "../parts/cards.js";
import { choiceButtons, choiceKeys } from "../parts/choices.js";
import { unreadable } from "../parts/relink.js";
import { evidence, verdict, walkBar } from "../parts/verdict.js";
import { button, checkbox, colourOf, named, plural, section } from "../parts/widgets.js";
import { channelControls } from "../viewer/channels.js";
import { addTiles, createMap, mapKeys } from "../viewer/map.js";

const shown = { cells: true, heat: true }; // the same from one smear to the next

export async function smearPage(root, params, key) {
  let [image, smear] = await Promise.all([get(`images/${key}`), get(`images/${key}/smear`)]);
  if (image.problem) return void fill(root, unreadable(image));
  const scheme = session.scheme("smear");
  const [canvas, call] = [h("div", { class: "map" }), h("div", {})];
  const right = h("aside", { class: "right" });
  const heat = smear.has_heat && h("img", { class: "heat", alt: "Heat map", hidden: !shown.heat, src: address(`images/${key}/heat`, { run: image.run }) });
  fill(root, h("div", { class: "viewer" },
    !session.blind && h("aside", { class: "left" }, earlierDays(smear, session.image(key) ?? {}, scheme)),
    h("div", { class: "stage" }, canvas, heat), right));

  const map = createMap(canvas, image);
  const renderer = L.canvas();
  const circles = L.layerGroup((smear.cells ?? []).map(([x, y, width, type]) =>
    L.circle([y, x], { radius: width / 2, renderer, color: colourOf(scheme.types, type), weight: 1.5, fill: false, interactive: false })));
  function toggle(choice) {
    Object.assign(shown, choice);
    map[shown.cells ? "addLayer" : "removeLayer"](circles);
    if (heat) heat.hidden = !shown.heat;
    map.invalidateSize();
  }
  toggle({});

  const setStage = (value) => save([change(smear, { value })], `${smear.label} is ${value}`, () => step(1));
  const draw = () => fill(call,
    h("h2", {}, smear.label),
    verdict(smear),
    choiceButtons(scheme.stages, smear.call, setStage),
    !session.blind && h("div", { class: "row" }, button(["Confirm", h("kbd", {}, "Enter")], () => setStage(smear.call), { class: "primary" })),
    evidence(smear, scheme));
  fill(right, walkBar(), draw(),
    !session.blind && section("Show", h("div", { class: "row" },
      checkbox("Cells", shown.cells, (cells) => toggle({ cells })),
      heat && checkbox("Heat map", shown.heat, (isOn) => toggle({ heat: isOn })))),
    channelControls(image, addTiles(map, image)));

  return {
    keys: () => ({ ...mapKeys(map), ...WALK_KEYS, ...choiceKeys(scheme.stages, setStage), Enter: !session.blind && (() => setStage(smear.call)) }),
    refresh: async () => draw((smear = await get(`images/${key}/smear`))),
    close: () => map.remove(),
  };
}

function earlierDays({ days }, { animal, group, date }, { stages }) {
  if (!animal || !date) {
    return [h("h2", {}, "Earlier days"), h("p", { class: "muted" }, "Give this smear an animal and a date in a sample sheet, and that animal's earlier days appear here.")];
  }
  const day = ({ date, days_before, by_eye, fields }) => section(
    days_before ? `${plural(days_before, "day")} before · ${date}` : "Same day",
    by_eye && h("p", {}, "By eye: ", named(stages, by_eye)),
    h("div", { class: "fields" }, fields.map((card) => h("a", { class: "card", href: linkTo(card), title: card.label }, picture(card, stages), caption(card, stages)))));
  return [
    h("h2", {}, `Animal ${animal}`),
    h("p", { class: "muted" }, [group, date].filter(Boolean).join(" · ")),
    days.length ? days.map(day) : h("p", { class: "muted" }, "This is its first day."),
  ];
}
