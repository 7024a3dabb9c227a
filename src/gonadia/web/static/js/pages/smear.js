// One smear with its cells and heat map, beside its animal's earlier days. One key sets the stage and moves on.

import { fileAddress, get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { change, save } from "../core/edits.js";
import { session } from "../core/session.js";
import { tell, warn } from "../core/toast.js";
import { step, WALK_KEYS } from "../core/walk.js";
import { choiceButtons, choiceKeys } from "../parts/choices.js";
import { dayPanel } from "../parts/days.js";
import { unreadablePage } from "../parts/relink.js";
import { evidence, verdict, walkBar } from "../parts/verdict.js";
import { button, checkbox, colourOf, section } from "../parts/widgets.js";
import { channelControls, withOwnContrast } from "../viewer/channels.js";
import { L } from "../viewer/leaflet.js";
import { addTiles, createMap, mapKeys } from "../viewer/map.js";

const shown = { cells: true, heat: true }; // the same from one smear to the next

export async function smearPage(root, _params, key) {
  let [image, smear] = await Promise.all([
    get(`images/${key}`).then(withOwnContrast),
    get(`images/${key}/smear`),
  ]);
  if (image.problem) return unreadablePage(root, image);
  const scheme = session.scheme("smear");
  const [canvas, call] = [h("div", { class: "map" }), h("div", {})];
  const [left, right] = [h("aside", { class: "left" }), h("aside", { class: "right" })];
  const heat = smear.heat &&
    h("img", {
      class: "heat",
      alt: "Heat map",
      hidden: !shown.heat,
      src: fileAddress(smear.heat),
    });
  fill(
    root,
    h("div", { class: "viewer" }, !session.blind && left, h("div", { class: "stage" }, canvas, heat), right),
  );

  const map = createMap(canvas, image);
  const renderer = L.canvas();
  const circles = L.layerGroup(
    (smear.cells ?? []).map(([x, y, width, type]) =>
      L.circle([y, x], {
        radius: width / 2,
        renderer,
        color: colourOf(scheme.types, type),
        weight: 1.5,
        fill: false,
        interactive: false,
      })
    ),
  );
  function toggle(choice) {
    Object.assign(shown, choice);
    map[shown.cells ? "addLayer" : "removeLayer"](circles);
    if (heat) heat.hidden = !shown.heat;
    map.invalidateSize();
  }
  toggle({});

  const tiles = addTiles(map, image);

  // A stage that its day does not follow must be seen, so the page stays unless the field was only confirmed.
  async function moveOn(value, isConfirmed) {
    const [day] = smear.days ?? [];
    if (day && (day.fields.length > 1 || day.source === "eye")) {
      const [{ stage }] = (await get(`images/${key}/smear`)).days;
      if (!root.isConnected) return; // the person has gone on by hand
      const isApart = ![stage, scheme.stages.at(-1)[0]].includes(value);
      const message = `Saved: this field is ${value}, ${isApart ? "but" : "and"} its day is ${stage}`;
      if (isApart && !isConfirmed) return warn(`${message}. To change the day, see "This day" on the left.`);
      tell(message);
    }
    return step(1);
  }
  const store = tiles.ifSeen((value, isConfirmed) =>
    save([change(smear, { value })], `${smear.label} is ${value}`, () => moveOn(value, isConfirmed))
  );
  const [setStage, confirm] = [(value) => store(value, false), () => store(smear.call, true)];
  const drawDays = () => session.blind || fill(left, dayPanel(smear, session.image(key) ?? {}, scheme));
  const draw = () =>
    drawDays() &&
    fill(
      call,
      h("h2", {}, smear.label),
      verdict(smear),
      choiceButtons(scheme.stages, smear.call, setStage),
      !session.blind &&
        h("div", { class: "row" }, button(["Confirm", h("kbd", {}, "Enter")], confirm, { class: "primary" })),
      evidence(smear, scheme),
    );
  fill(
    right,
    walkBar(),
    draw(),
    !session.blind && section(
      "Show",
      h(
        "div",
        { class: "row" },
        checkbox("Cells", shown.cells, (cells) => toggle({ cells })),
        heat && checkbox("Heat map", shown.heat, (isOn) => toggle({ heat: isOn })),
      ),
    ),
    channelControls(image, tiles.show),
  );

  return {
    keys: () => ({
      ...mapKeys(map),
      ...WALK_KEYS,
      ...choiceKeys(scheme.stages, setStage),
      Enter: !session.blind && confirm,
    }),
    refresh: async () => {
      smear = await get(`images/${key}/smear`);
      draw();
    },
    close: () => map.remove(),
  };
}
