// Slides whose analysis is in doubt. They are in no group result until a person accepts them.

import { post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { loadStatus, takeReason } from "../core/edits.js";
import { session } from "../core/session.js";
import { tell } from "../core/toast.js";
import { button, meaning, plural } from "./widgets.js";

// Each name leads to its slide, which is the place to decide.
export function heldBackNotice(images) {
  const held = images.filter((image) => image.held_back);
  const links = held.map((
    { key, label },
    index,
  ) => [index > 0 && ", ", h("a", { href: `#/slide/${key}` }, label)]);
  return held.length > 0 &&
    h(
      "p",
      { class: "notice" },
      `${plural(held.length, "slide")} held back from the group results: `,
      links,
      ". Open a slide to see why, and to accept it.",
    );
}

export function doubtsNotice(image) {
  const notice = h("div", { class: "notice doubts" });
  async function decide(accepted) {
    const reason = takeReason();
    const answer = await post(`images/${image.key}/accepted`, { accepted, run: image.run, why: reason.why });
    reason.spent();
    await post("publish").catch(() => {}); // the header shows a failure
    draw(answer.accepted_by);
    tell(accepted ? "Saved: this slide counts in the group results" : "Saved: this slide is held back");
    await loadStatus();
  }
  const draw = (who) =>
    fill(
      notice,
      h("strong", {}, who ? `Accepted by ${who}` : "Held back from the group results"),
      image.doubts.map((doubt) => h("p", {}, `${meaning(doubt)}.`)),
      button(who ? "Hold back" : "Accept this slide", () => decide(!who)),
    );
  return !session.blind && image.doubts.length > 0 && draw(image.accepted_by);
}
