// The calls that nobody has reviewed, with the most doubtful first.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { linkTo } from "../core/place.js";
import { startWalk } from "../core/walk.js";
import { caption, nameOf, picture } from "../parts/cards.js";
import { jobChoice } from "../parts/jobs.js";
import { button, empty, flags, plural } from "../parts/widgets.js";

const PICTURED = 35;

export async function queuePage(root, params) {
  const { scheme, control, noun } = jobChoice(params);
  let start;
  async function refresh() {
    const { total, cards } = await get("queue", { job: scheme.job });
    start = (index) => total && startWalk({ title: "Queue", home: location.hash, cards }, index);
    const card = (own, index) =>
      h("a", { class: "card", href: linkTo(own), title: nameOf(own), onclick: (event) => (event.preventDefault(), start(index)) },
        picture(own, scheme.stages), caption(own, scheme.stages), h("span", { class: "tags" }, flags(own.flags)));
    fill(root, h("div", { class: "sheet" },
      h("div", { class: "toolbar" },
        h("h1", {}, "Queue"), control, h("span", { class: "spacer" }),
        h("span", { class: "muted" }, `${plural(total, noun)} to review`),
        button(["Start", h("kbd", {}, "Enter")], () => start(0), { class: "primary", disabled: !total })),
      h("p", { class: "muted" }, "First come the calls that the model doubts most, spread over the stages that it confuses."),
      total ? h("div", { class: `grid ${noun}` }, cards.slice(0, PICTURED).map(card)) : empty(`No ${noun} is left to review.`)));
  }
  await refresh();
  return { refresh, keys: () => ({ Enter: () => start(0) }) };
}
