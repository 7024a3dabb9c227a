// Ask what a slide's file does not say, beside a picture that shows whether the answer fits.

import { address } from "../../js/core/api.js";
import { fill, h } from "../../js/core/dom.js";
import { button } from "../../js/parts/widgets.js";
import { roundLength } from "../../js/viewer/map.js";
import { labelled } from "../parts.js";

export const previewOf = (image, size, channel) => address(`intake/${image.id}/preview`, { size, channel });

export const lacksSize = (image) => image.width_px > 0 && !image.um_per_px && !image.stated_um_per_px;

export const lacksChannel = (image) => image.needs_channel && image.nuclear_channel == null;

export function scaleBar(image, maxFieldPx) {
  const widthUm = Math.min(image.width_px, maxFieldPx) * (image.um_per_px ?? image.stated_um_per_px);
  if (!widthUm) return null;
  const { um, text } = roundLength(0.5 * widthUm);
  return h("span", { class: "ruler", style: { width: `${(100 * um) / widthUm}%` } }, text);
}

// An answer also goes to the slides that lack one and look alike. `onchange` is told of it.
export function slideQuestions(image, images, onchange) {
  const answer = (name, value, lacks, likeness) => {
    for (const other of images) if (other === image || (value != null && lacks(other) && likeness(other) === likeness(image))) other[name] = value;
    onchange();
  };
  const size = h("input", {
    type: "number", min: 0.001, max: 100, step: "any", value: image.um_per_px ?? (image.stated_um_per_px && Number(image.stated_um_per_px.toPrecision(4))),
    "aria-label": `Pixel size of ${image.name}`,
    onchange: () => size.reportValidity() && answer("um_per_px", size.valueAsNumber || null, lacksSize, (slide) => slide.width_px),
  });
  const channel = (name, index) =>
    button([h("img", { alt: "", loading: "lazy", src: previewOf(image, 240, index) }), name],
      () => answer("nuclear_channel", index, lacksChannel, (slide) => slide.channels.join()), { "aria-pressed": image.nuclear_channel === index });
  return fill(h("div", { class: "questions" }),
    image.width_px > 0 && labelled("µm per pixel", size),
    lacksSize(image) && h("p", { class: "problem" }, "The file records no pixel size. Give it, and check the bar: a tubule is about 200 µm across."),
    image.needs_channel && [
      h("p", { class: lacksChannel(image) && "problem" }, "Which channel shows the nuclei?"),
      h("div", { class: "channels" }, image.channels.map(channel)),
    ]);
}
