// A smear's day, whose stage is what the cycle analysis counts, and its animal's earlier days.

import { h } from "../core/dom.js";
import { change, save } from "../core/edits.js";
import { detourTo } from "../core/walk.js";
import { caption, picture } from "./cards.js";
import { button, flags, named, percent, plural, section, select } from "./widgets.js";

function dayStage({ stage, confidence, source, reviewed, flags: doubts }, stages) {
  const note = source === "eye"
    ? "scored by eye"
    : reviewed
    ? "✓"
    : confidence != null && percent(confidence);
  return h(
    "p",
    { class: "tags day" },
    h("strong", {}, named(stages, stage)),
    h("span", { class: "muted" }, note),
    flags(doubts),
  );
}

// Every field that can be scored gets the stage, in one step.
function dayChoice({ fields, source }, stages) {
  if (source === "eye") {
    return h("p", { class: "muted" }, "A score by eye outranks the images. Change it in its sheet.");
  }
  const [noStage] = stages.at(-1);
  const scorable = fields.filter((card) => card.call !== noStage);
  const store = (value) => {
    const chosen = scorable.length ? scorable : fields;
    if (value) {
      save(
        chosen.map((card) => change(card, { value })),
        `the day is ${value}, in ${plural(chosen.length, "field")}`,
      );
    }
  };
  let choice = "";
  const options = [["", "Choose…"], ...stages.map(([name]) => [name, name])];
  return fields.length > 1 && [
    select("Stage of the day", options, "", (value) => (choice = value)),
    h("div", { class: "row small" }, button("Set the whole day", () => store(choice))),
  ];
}

export function dayPanel({ days, image }, { animal, group, date }, { stages }) {
  if (!days.length) {
    return [
      h("h2", {}, "Earlier days"),
      h("p", { class: "muted" }, "Give this smear an animal and a date, and that animal's days appear here."),
    ];
  }
  const field = (card) =>
    h(
      "a",
      { class: "card", href: detourTo(card), title: card.label, "aria-current": card.image === image },
      picture(card, stages),
      caption(card, stages),
    );
  const one = (day) => {
    const isThisDay = !day.days_before;
    const panel = section(
      isThisDay ? "This day" : `${plural(day.days_before, "day")} before · ${day.date}`,
      dayStage(day, stages),
      isThisDay && dayChoice(day, stages),
      (!isThisDay || day.fields.length > 1) && h("div", { class: "fields" }, day.fields.map(field)),
    );
    panel.classList.toggle("this-day", isThisDay);
    return panel;
  };
  return [
    h("h2", {}, `Animal ${animal}`),
    h("p", { class: "muted" }, [group, date].filter(Boolean).join(" · ")),
    days.map(one),
  ];
}
