// The calls that nobody has reviewed, with the doubtful ones first.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { linkTo } from "../core/place.js";
import { startWalk } from "../core/walk.js";
import { caption, nameOf, picture } from "../parts/cards.js";
import { jobChoice } from "../parts/jobs.js";
import { sheet } from "../parts/sheet.js";
import { button, empty, flags, number, plural } from "../parts/widgets.js";

const PICTURED = 35;

export async function queuePage(root, params) {
  const { scheme, control, noun } = jobChoice(params);
  let start;
  async function refresh() {
    const { total, doubtful, cards } = await get("queue", { job: scheme.job });
    start = (index) => total && startWalk({ title: "Queue", home: location.hash, doubtful, cards }, index);
    const card = (call, index) =>
      h(
        "a",
        {
          class: "card",
          href: linkTo(call),
          title: nameOf(call),
          onclick: (event) => (event.preventDefault(), start(index)),
        },
        picture(call, scheme.stages),
        caption(call, scheme.stages),
        h("span", { class: "tags" }, flags(call.flags)),
      );
    const pictured = cards.slice(0, PICTURED).map(card);
    const grid = (part) => part.length > 0 && h("div", { class: `grid ${noun}` }, part);
    const parts = [
      grid(pictured.slice(0, doubtful)),
      doubtful > PICTURED &&
      h("p", { class: "muted" }, `${number(doubtful - PICTURED)} more doubtful calls follow.`),
      doubtful < pictured.length &&
      h("h2", { class: "divider" }, doubtful ? "The doubtful calls end here" : "No doubtful call is left"),
      grid(pictured.slice(doubtful)),
    ];
    const cause = noun === "smear" ? "it or its day has a flag" : "it has a flag or no stage";
    const top = {
      title: "Queue",
      controls: control,
      actions: [
        h(
          "span",
          { class: "muted" },
          `${number(doubtful)} doubtful, of ${plural(total, noun)} not yet reviewed`,
        ),
        button(["Start", h("kbd", {}, "Enter")], () => start(0), { class: "primary", disabled: !total }),
      ],
      about: `A call is doubtful if ${cause}. The stages take turns, each with its least sure call.`,
    };
    fill(root, sheet(top, total ? parts : empty(`No ${noun} is left to review.`)));
  }
  await refresh();
  return { refresh, keys: () => ({ Enter: () => start(0) }) };
}
