// The selected tubule or cell: marked on the slide, described beside it, and noted in the address.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { remember } from "../core/place.js";
import { session } from "../core/session.js";
import { isExamining } from "../core/walk.js";
import { cellPanel } from "./cell.js";
import { L } from "./leaflet.js";
import { pixelBounds } from "./map.js";
import { tubulePanel } from "./tubule.js";

const GONE = 404;
const PANELS = { tubule: tubulePanel, cell: cellPanel };

const EXAMINING = [
  "Press F to record a finding on the slide. To record one on a tubule, click that first.",
  "Press N if you find nothing. Press → for the next slide.",
];

function help(image) {
  const lines = [
    "Click a tubule to see and set its stage.",
    image.has_nuclei && !session.blind &&
    "Zoom in for the cells, and click one to set its type. Shift-click selects the tubule there.",
    "Hold H to see the slide without outlines.",
    ...(image.notes ?? []),
  ];
  return {
    keys: {},
    content: [
      h("h2", {}, isExamining() ? "Examine this slide" : "Nothing selected"),
      (isExamining() ? EXAMINING : lines).map((line) => line && h("p", { class: "muted" }, line)),
    ],
  };
}

export function createSelection(map, image, tools, onchange) {
  const mark = L.layerGroup().addTo(map);
  const selection = { object: null, wanted: null, panel: help(image), note, load, pick, centre };

  function note(kind, number) {
    selection.wanted = kind && number != null ? { kind, number: Number(number) } : null;
    remember({ tubule: null, cell: null, ...(selection.wanted && { [kind]: number }) });
  }

  async function load() {
    const asked = selection.wanted;
    selection.panel.keys = {}; // they would act on the object that is going out of view
    const object = asked && await get(`images/${image.key}/${asked.kind}s/${asked.number}`).catch((error) => {
      if (error.status !== GONE) throw error;
    });
    if (asked !== selection.wanted) return;
    Object.assign(selection, {
      object,
      panel: object ? PANELS[object.kind](object, { ...tools, pick, note }) : help(image),
    });
    const corners = object?.ring.flatMap((x, i, ring) => (i % 2 ? [] : [[ring[i + 1], x]]));
    mark.clearLayers();
    for (const className of corners ? ["halo", "selected"] : []) {
      L.polygon(corners, { className, interactive: false }).addTo(mark);
    }
    onchange();
  }

  function pick(kind, number) {
    note(kind, number);
    return load();
  }

  function centre() {
    if (!selection.object) return;
    const [x, y, side] = selection.object.frame;
    const half = side * (selection.object.kind === "cell" ? 2 : 0.52);
    map.fitBounds(pixelBounds(x - half, y - half, x + half, y + half), { animate: false }).fire("jump");
  }

  return selection;
}
