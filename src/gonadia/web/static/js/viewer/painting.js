// Paint one tile's shapes: stage colours at low power, and cell outlines at high power.

import { UNSTAGED } from "../parts/cards.js";
import { colourOf } from "../parts/widgets.js";

const NEUTRAL = "#9fb3c8";
const POSITIVE = "#3cff78";
const LABELS_FROM_UM_PER_PX = 3;

function trace(context, ring, scale) {
  context.moveTo(ring[0] * scale, ring[1] * scale);
  for (let i = 2; i < ring.length; i += 2) context.lineTo(ring[i] * scale, ring[i + 1] * scale);
  context.closePath();
}

export function paint(context, { tubules, cells }, scale, umPerPx, look) {
  const isClose = umPerPx < 0.8;
  const isChosen = (tubule) => !look.stage || (tubule.call === look.stage && !tubule.excluded);
  context.lineJoin = "round";
  for (const tubule of look.tubules ? tubules : []) {
    paintTubule(context, tubule, scale, umPerPx, isChosen(tubule), isClose, look);
  }
  const chosen = look.stage && new Set(tubules.filter(isChosen).map((tubule) => tubule.number));
  if (cells && look.cells) paintCells(context, cells, scale, umPerPx, chosen, look);
  if (look.tubules && umPerPx < LABELS_FROM_UM_PER_PX && umPerPx > 0.2) {
    for (const tubule of tubules.filter(isChosen)) label(context, tubule, scale);
  }
}

function paintTubule(context, tubule, scale, umPerPx, isChosen, isClose, look) {
  const colour = tubule.call ? colourOf(look.scheme.stages, tubule.call) : NEUTRAL;
  context.beginPath();
  trace(context, tubule.ring, scale);
  if (!isChosen || (!isClose && tubule.call && !tubule.excluded)) {
    context.fillStyle = isChosen
      ? colour + (umPerPx > 4 ? "88" : "44")
      : look.fluorescent
      ? "#000000b0"
      : "#ffffffb8";
    context.fill();
  }
  if (!isChosen) return;
  if (tubule.excluded) return strokeExcluded(context, isClose);
  if (!look.fluorescent && tubule.call === look.scheme.stages.at(-1)[0]) return strokeUnstaged(context);
  stroke(context, colour, !tubule.call || umPerPx > 4 ? 1 : 2, look);
}

// Its grey would vanish on H&E.
function strokeUnstaged(context) {
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 4 }).stroke();
  Object.assign(context, { strokeStyle: UNSTAGED, lineWidth: 2 }).stroke();
}

// Black and white dashes show on any stain, and are no stage's colour.
function strokeExcluded(context, isClose) {
  if (!isClose) Object.assign(context, { fillStyle: "#55606b70" }).fill();
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 2.5 }).stroke();
  context.setLineDash([6, 5]);
  Object.assign(context, { strokeStyle: "#000" }).stroke();
  context.setLineDash([]);
}

// A dark edge sets the line off from a stain, and from a bright marker.
function stroke(context, colour, width, look) {
  if (!look.fluorescent || colour === POSITIVE) {
    Object.assign(context, { strokeStyle: "#00000080", lineWidth: width + 1.2 }).stroke();
  }
  Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
}

function paintCells(context, cells, scale, umPerPx, chosenTubules, look) {
  const { marker } = look;
  const width = umPerPx > 0.4 && !look.type && !marker ? 1.2 : 1.6;
  cells.ring.forEach((ring, i) => {
    if (look.type && cells.type[i] !== look.type) return;
    if (chosenTubules && !chosenTubules.has(cells.tubule[i])) return;
    if (marker && !(cells.strength?.[i] > marker.threshold)) return;
    context.beginPath();
    trace(context, ring, scale);
    stroke(
      context,
      marker ? POSITIVE : colourOf(look.scheme.types, cells.type[i]),
      cells.reviewed[i] ? 2 * width : width,
      look,
    );
  });
}

function label(context, { call, reviewed, flags, excluded, x, y }, scale) {
  if (!call || excluded) return;
  const text = call + (reviewed ? " ✓" : flags?.length ? " ?" : "");
  Object.assign(context, {
    font: "600 13px system-ui, sans-serif",
    textAlign: "center",
    textBaseline: "middle",
  });
  Object.assign(context, { lineWidth: 3.5, strokeStyle: "#000c", fillStyle: "#fff" });
  context.strokeText(text, x * scale, y * scale);
  context.fillText(text, x * scale, y * scale);
}
