// A small picture of a smear, tubule or cell, with its outline and its call.

import { address } from "../core/api.js";
import { h, svg } from "../core/dom.js";
import { colourOf, named, percent } from "./widgets.js";

const SIZE_PX = { tubule: 320, cell: 128 };

export const BAR_UM = 50;
export const UNSTAGED = "#30343a";

// With `sideUm` the picture shows a square of that size, and has a scale bar.
export function picture(card, palette, { sideUm = 0, sizePx = SIZE_PX[card.kind], pickedColour = "" } = {}) {
  const run = card.version.split(".")[0];
  const [x, y, usualSide] = card.frame ?? [];
  const side = sideUm ? Math.round(sideUm / card.um_per_px) : usualSide;
  const [path, params] = card.frame ? ["square", { x, y, side, size: sizePx }] : ["preview", {}];
  const image = h("img", {
    alt: `${card.kind} ${card.number || ""}`,
    loading: "lazy",
    draggable: "false",
    src: address(`images/${card.image}/${path}`, { ...params, run }),
    onerror: () => frame.replaceChildren(h("span", { class: "lost" }, "Image missing")),
  });
  const outline = (points, stroke, kind) => svg("polygon", { points: points.join(" "), stroke, class: kind });
  // The grey of a tubule without a stage would vanish on H&E, so it is drawn dark on white.
  const isUnstaged = card.kind === "tubule" && card.call === palette.at(-1)[0];
  const colour = card.picked?.length ? "#fff" : colourOf(palette, card.call);
  const edge = isUnstaged
    ? [["#fff", "under"], [UNSTAGED, "tubule"]]
    : card.kind === "tubule"
    ? [["#0007", "under"], [colour, "tubule"]]
    : [[colour, "cell"]];
  const shapes = card.frame &&
    svg(
      "svg",
      { viewBox: `${x - side / 2} ${y - side / 2} ${side} ${side}` },
      edge.map(([colour, kind]) => outline(card.ring, colour, kind)),
      (card.picked ?? []).map((points) => outline(points, pickedColour, "picked")),
    );
  const bar = sideUm > 0 && h("span", { class: "bar", style: { width: `${(100 * BAR_UM) / sideUm}%` } });
  const frame = h("span", { class: `frame ${card.kind}` }, image, shapes, bar);
  return frame;
}

export function caption(card, palette) {
  const note = card.reviewed ? "✓" : card.confidence != null && percent(card.confidence);
  return h(
    "span",
    { class: "caption" },
    named(palette, card.call),
    h("span", { class: card.reviewed ? "muted reviewed" : "muted" }, note),
  );
}

export const nameOf = (
  card,
) => (card.kind === "smear" ? card.label : `${card.label}, ${card.kind} ${card.number}`);
