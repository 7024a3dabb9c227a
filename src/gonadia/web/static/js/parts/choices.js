// The stages or cell types that a call can be given, as buttons and as keys.

import { h } from "../core/dom.js";
import { button, meaning, swatch } from "./widgets.js";

const isSmear = (palette) => palette[0][0] === "diestrus";
const digit = (index) => (index < 10 ? String((index + 1) % 10) : null);

export function choiceButtons(palette, current, pick) {
  const one = ([name, colour], index) => {
    const key = isSmear(palette) ? name[0].toUpperCase() : digit(index);
    const content = [swatch(colour), h("span", {}, name), key && h("kbd", {}, key)];
    return button(content, () => pick(name), {
      "aria-pressed": name === current,
      "aria-label": name,
      title: meaning(name),
    });
  };
  return h("div", { class: "choices" }, palette.map(one));
}

export function choiceKeys(palette, pick) {
  const keys = ([name], index) =>
    [digit(index), isSmear(palette) && name[0]].map((key) => [key, () => pick(name)]);
  return Object.fromEntries(palette.flatMap(keys).filter(([key]) => key));
}
