// Ask what a slide's file does not say, beside a picture that shows whether the answer fits.

import { address } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { button } from "../parts/widgets.js";
import { titleOf } from "../viewer/channels.js";
import { roundLength } from "../viewer/map.js";
import { labelled } from "../parts/forms.js";

export const previewOf = (image, size, channel) => address(`intake/${image.id}/preview`, { size, channel });

export const lacksSize = (image) => image.width_px > 0 && !image.um_per_px && !image.stated_um_per_px;

export const lacksChannel = (image) => image.needs_channel && image.nuclear_channel == null;

export function scaleBar(image, maxFieldPx) {
  const widthUm = Math.min(image.width_px, maxFieldPx) * (image.um_per_px ?? image.stated_um_per_px);
  if (!widthUm) return null;
  const { um, text } = roundLength(0.5 * widthUm);
  return h("span", { class: "ruler", style: { width: `${(100 * um) / widthUm}%` } }, text);
}

// An answer also goes to the slides that look alike and have none of their own. They say so, and follow its changes.
// `update` shows the present answers and replaces no control, so no click or key is lost. `onchange` is told of each.
export function slideQuestions(image, images, onchange) {
  const answer = (name, value, lacks, likeness) => {
    delete image.follows[name];
    image[name] = value;
    for (const other of images.filter((other) => other !== image)) {
      if (
        other.follows[name] !== image.id &&
        !(value != null && lacks(other) && likeness(other) === likeness(image))
      ) continue;
      other[name] = value;
      other.follows[name] = image.id;
    }
    onchange();
  };
  const size = h("input", {
    type: "number",
    min: 0.001,
    max: 100,
    step: "any",
    "aria-label": `Pixel size of ${image.name}`,
    oninput: () =>
      answer(
        "um_per_px",
        (size.validity.valid && size.valueAsNumber) || null,
        lacksSize,
        (slide) => slide.width_px,
      ),
    onchange: () => size.reportValidity(),
  });
  const channels = image.channels.map((name, index) =>
    button(
      [h("img", { alt: "", loading: "lazy", src: previewOf(image, 240, index) }), titleOf({ name })],
      () => answer("nuclear_channel", index, lacksChannel, (slide) => slide.channels.join()),
    )
  );
  const [aboutSize, aboutChannel] = [h("p", {}), h("p", {})];

  function takenFrom(name) {
    const first = images.find(({ id }) => id === image.follows[name]);
    return first && image[name] != null && ` As you gave it for ${first.name}.`;
  }

  function update() {
    if (document.activeElement !== size) {
      size.value = image.um_per_px ??
        (image.stated_um_per_px && Number(image.stated_um_per_px.toPrecision(4)));
    }
    const lacking =
      "The file records no pixel size. Give it, and check the bar: a tubule is about 200 µm across.";
    fill(aboutSize, lacksSize(image) ? lacking : takenFrom("um_per_px")).className = lacksSize(image)
      ? "problem"
      : "muted";
    fill(aboutChannel, "Which channel shows the nuclei?", takenFrom("nuclear_channel")).className =
      lacksChannel(image) ? "problem" : "";
    channels.forEach((choice, index) => (choice.ariaPressed = String(image.nuclear_channel === index)));
  }
  const element = h(
    "div",
    { class: "questions" },
    image.width_px > 0 && labelled("µm per pixel", size),
    aboutSize,
    image.needs_channel && [aboutChannel, h("div", { class: "channels" }, channels)],
  );
  return { element, update };
}
