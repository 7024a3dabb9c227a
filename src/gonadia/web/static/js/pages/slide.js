// One slide: what to show on the left, the slide in the middle, and the selected object on the right.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { save } from "../core/edits.js";
import { events } from "../core/events.js";
import { remember } from "../core/place.js";
import { session } from "../core/session.js";
import { isExamining, WALK_KEYS } from "../core/walk.js";
import { doubtsNotice } from "../parts/doubts.js";
import { unreadablePage } from "../parts/relink.js";
import { walkBar } from "../parts/verdict.js";
import { button, names, section, select } from "../parts/widgets.js";
import { channelControls, titleOf, withOwnContrast } from "../viewer/channels.js";
import { filterControls } from "../viewer/filters.js";
import { findingsPanel } from "../viewer/findings.js";
import { addTiles, createMap, mapKeys } from "../viewer/map.js";
import { markerPanel } from "../viewer/marker.js";
import { matchStepper } from "../viewer/matches.js";
import { addOverlay } from "../viewer/overlay.js";
import { createPen } from "../viewer/pen.js";
import { createSelection } from "../viewer/selection.js";

// What the person chose to see stays from slide to slide. A pathologist starts with the bare tissue.
const LAYERS = { reviewing: { tubules: true, cells: true }, examining: { tubules: false, cells: false } };

export async function slidePage(root, params, key) {
  const image = withOwnContrast(await get(`images/${key}`));
  if (image.problem) return unreadablePage(root, image);
  const scheme = session.scheme(image.job);
  const [left, canvas, right] = [
    h("aside", { class: "left" }),
    h("div", { class: "map" }),
    h("aside", { class: "right" }),
  ];
  fill(root, h("div", { class: "viewer" }, left, h("div", { class: "stage" }, canvas), right));

  const layers = isExamining() ? LAYERS.examining : LAYERS.reviewing;
  const filters = session.blind ? {} : { stage: params.stage, type: params.type };
  const look = { scheme, ...layers, ...filters, fluorescent: image.fluorescent, marker: null };
  const map = createMap(canvas, image);
  const pen = createPen(map, canvas);
  const ifSeen = (action) => (...given) => tiles.ifSeen(action)(...given);
  const showRight =
    () => (matches.draw(),
      fill(right, walkBar(), look.marker ? marker.panel : [selection.panel.content, findings.element]));
  const selection = createSelection(map, image, { scheme, pen, ifSeen }, showRight);
  const matches = matchStepper(image, look, selection);
  const findings = findingsPanel(image, selection, ifSeen);

  async function moved({ at, tubule, cell }) {
    pen.cancel();
    await selection.pick(cell && !session.blind ? "cell" : "tubule", session.blind ? tubule : cell ?? tubule);
    const [x, y, zoom] = at?.split("_").map(Number) ?? [];
    if (Number.isFinite(x + y + zoom)) map.setView([y, x], zoom, { animate: false });
    else selection.centre();
  }
  await Promise.all([moved(params), findings.load()]);
  const tiles = addTiles(map, image); // only now, so that the whole slide is not fetched on the way to a tubule
  const overlay = addOverlay(map, image, look);
  const marker = markerPanel(image, look, overlay, showRight);

  map.on("moveend", () => {
    const { lng, lat } = map.getCenter();
    if (location.hash.includes(key)) {
      remember({ at: [lng.toFixed(0), lat.toFixed(0), map.getZoom().toFixed(2)].join("_") });
    }
  }).fire("moveend");
  map.on("click", ({ latlng, originalEvent }) => {
    if (pen.takes(latlng) || look.marker) return;
    const cells = overlay.showsCells() && !originalEvent.shiftKey;
    const place = { x: latlng.lng, y: latlng.lat, cells, stage: look.stage, type: look.type };
    events.emit("selecting", async () => {
      const { tubule, cell } = await get(`images/${key}/at`, place);
      if (location.hash.includes(key)) await selection.pick(cell ? "cell" : "tubule", cell ?? tubule);
    });
  });

  async function openMarker(channel) {
    await marker.open(channel);
    if (!look.marker) return;
    const box = left.querySelector(`[data-channel="${channel.number}"]`);
    if (!box.checked) box.click();
    showRight();
  }

  // A key must not act on a cell that the filters have hidden.
  function filtered(choice) {
    overlay.repaint();
    const mayBeHidden = choice.cells === false || choice.stage ||
      (look.type && look.type !== selection.object?.call);
    if (selection.wanted?.kind === "cell" && mayBeHidden) selection.pick(null);
    if ("stage" in choice || "type" in choice) matches.restart();
  }
  matches.load();

  const markers = image.fluorescent && image.has_nuclei
    ? image.channels.filter((channel) => channel.number !== image.nuclear_channel)
    : [];
  const about = session.image(key) ?? {};
  fill(
    left,
    h("h2", {}, image.label),
    about.animal && h("p", { class: "muted" }, [about.animal, about.group].filter(Boolean).join(" · ")),
    doubtsNotice(image),
    filterControls(image, look, filtered),
    matches.element,
    !session.blind && section("Add", addButtons(image, look, pen, selection)),
    channelControls(image, tiles.show),
    !session.blind && markers.length > 0 &&
      section(
        "Marker thresholds",
        h(
          "div",
          { class: "row small wrap" },
          markers.map((channel) => button(titleOf(channel), () => openMarker(channel))),
        ),
      ),
    h("p", { class: "muted fine" }, `Scheme: ${scheme.scheme}`),
  );

  return {
    moved: (params) => Promise.all([moved(params), overlay.reload()]),
    refresh:
      () => (matches.loadSoon(),
        Promise.all([selection.load(), findings.load(), look.marker ? marker.refresh() : overlay.reload()])),
    keys: () => ({
      ...mapKeys(map),
      ...(pen.keys() ??
        (look.marker ? { Escape: marker.close } : {
          ...WALK_KEYS,
          ...matches.keys,
          ...findings.keys,
          Escape: () => selection.pick(null),
          ...selection.panel.keys,
        })),
    }),
    close: () => (Object.assign(layers, { tubules: look.tubules, cells: look.cells }), map.remove()),
  };
}

function addButtons(image, look, pen, selection) {
  let type = look.scheme.types[0][0];
  const add = (kind, points, value) =>
    save(
      [{ image: image.key, kind, action: "add", points, value }],
      `${kind} added`,
      ({ number }) => void selection.note(kind, number),
    );
  const addCells = () => {
    type = look.type ?? type;
    const choice = select(
      "Click each nucleus to add it as",
      names(look.scheme.types),
      type,
      (name) => (type = name),
    );
    pen.start("point", choice, (points) => add("cell", points, type));
  };
  return h(
    "div",
    { class: "row small" },
    button(
      "Tubule",
      () => pen.start("outline", "Drag or click around the tubule.", (points) => add("tubule", points)),
      { "aria-label": "Add a tubule" },
    ),
    image.has_nuclei && button("Cells", addCells, { "aria-label": "Add cells" }),
  );
}
