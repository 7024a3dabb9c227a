// The frame of a page that scrolls, and its toolbars.

import { h } from "../core/dom.js";

export const toolbar = (left, right = null) =>
  h("div", { class: "toolbar" }, left, h("span", { class: "spacer" }), right);

// The toolbar has the title and `controls` on the left, and `actions` on the right. `about` stands below it.
export const heading = ({ title, controls = null, actions = null, about = null }) => [
  toolbar([h("h1", {}, title), controls], actions),
  about && h("p", { class: "muted" }, about),
];

// `top` is what `heading` takes. Its `look` may name a further class, such as "narrow".
export const sheet = (top, ...content) =>
  h("div", { class: `sheet ${top.look ?? ""}` }, heading(top), content);
