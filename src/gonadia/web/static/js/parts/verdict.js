// Who made a call, and the evidence for it.

import { h } from "../core/dom.js";
import { session } from "../core/session.js";
import { currentWalk, step } from "../core/walk.js";
import { bars, button, flags, number, percent, section, stepButton } from "./widgets.js";

export function verdict(call) {
  if (session.blind) {
    return h(
      "p",
      { class: "muted" },
      call.reviewed ? `You scored it ${call.call}.` : "You have not scored it.",
    );
  }
  const model = call.model
    ? `Model: ${call.model}${call.confidence == null ? "" : `, ${percent(call.confidence)}`}`
    : "Added by a reviewer";
  const readings = (call.readings ?? []).map(([who, stage, blind]) =>
    `${who}${blind ? " (blind)" : ""}: ${stage}`
  );
  const state = call.reviewed ? (call.call === call.model ? "confirmed" : "corrected") : null;
  return [
    h("p", { class: "muted" }, [model, ...readings].join(" · ")),
    h(
      "p",
      { class: "tags" },
      state && h("span", { class: "done" }, state),
      flags([...(call.flags ?? []), ...(call.excluded ? ["excluded"] : [])]),
    ),
  ];
}

export function evidence({ probabilities = [], counts = [] }, scheme) {
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  return [
    probabilities.length > 0 &&
    section("Model's probabilities", bars(probabilities, scheme.stages, percent, 1)),
    total > 0 && section(`Cell mix (${number(total)})`, bars(counts, scheme.types, number)),
  ];
}

export function walkBar() {
  const walk = currentWalk();
  if (!walk) return null;
  const position = `${walk.index + 1} of ${number(walk.stops.length)}`;
  if (walk.isDetour) {
    return h(
      "div",
      { class: "walk" },
      button(`‹ Back to the ${walk.title.toLowerCase()}, ${position}`, () => step(0)),
    );
  }
  const part = walk.doubtful != null &&
    (walk.index < walk.doubtful
      ? `${number(walk.doubtful - walk.index)} doubtful left`
      : "no doubtful calls left");
  return h(
    "div",
    { class: "walk" },
    stepButton("‹", () => step(-1), {
      disabled: walk.index === 0,
      "aria-label": "Previous",
      title: "Previous (←)",
    }),
    h(
      "span",
      {},
      h("a", { href: walk.home }, walk.title),
      ` ${position}`,
      part && h("small", { class: "muted" }, part),
    ),
    stepButton("›", () => step(1), { "aria-label": "Skip", title: "Skip (→)" }),
  );
}
