// Match pictures to animals and a date: by the order of the rack, or by what their names say.

import { fill, h } from "../../js/core/dom.js";
import { warn } from "../../js/core/toast.js";
import { button, plural } from "../../js/parts/widgets.js";
import { labelled, namesIn } from "../parts.js";

const NAMED = 12;
const words = (text) => ` ${text.toLowerCase().split(/[^\p{L}\p{N}]+/u).join(" ")} `;
const some = (names) => names.slice(0, NAMED).join(", ") + (names.length > NAMED ? ` and ${names.length - NAMED} more` : "");

// Fill in what a file's name leaves in no doubt. A bare number may be the camera's, so it names no animal.
export function readName(image, animals) {
  const name = image.name.replace(/\.[^./]*$/, "");
  const named = animals.filter((animal) => /\p{L}/u.test(animal) && words(name).includes(words(animal)));
  if (named.length === 1) image.animal ||= named[0];
  const date = name.match(/(?<!\d)(20\d\d)-(0[1-9]|1[0-2])-([0-2]\d|3[01])(?!\d)/);
  if (date) image.date ||= date[0];
}

// `onchange` is called when the images have new answers.
export function matcher(intake, onchange) {
  const { images } = intake;
  const isSmear = intake.job === "smear";
  const rack = h("input", { class: "wide", "aria-label": "Rack order", placeholder: "M1-M40" });
  rack.value = [...new Set([...intake.rack, ...intake.animals])].join(", ");
  const order = () => namesIn(rack.value);
  // Those that were analysed before a stop, or came in an earlier drop of the same day, need no picture.
  const isDone = (name) => intake.done[isSmear ? images[0]?.date : ""]?.includes(name);
  const awaited = () => order().filter((name) => !isDone(name));
  const each = h("input", { type: "number", min: 1, max: 50, "aria-label": "Pictures per animal" });
  each.value = order().length && images.length % order().length === 0 ? images.length / order().length : 1;
  const goingOn = button("", () => fillFrom(0, order().indexOf(awaited()[0])), { title: "The animals before it have a picture already" });
  const tally = h("p", { role: "status", "aria-label": "Tally" });

  // From `first` on, the pictures go to the animals from `place` in the rack on.
  function fillFrom(first, place) {
    if (!order().length) return warn("Type the animals in the order in which they were photographed.");
    if (place < 0) return warn("Give this picture an animal of the rack first.");
    const count = Math.max(1, each.valueAsNumber || 1);
    images.slice(first).forEach((image, index) => (image.animal = order()[place + Math.floor(index / count)] ?? ""));
    intake.rack = order();
    onchange();
  }

  function setDate(date) {
    for (const image of images) image.date = date;
    onchange();
  }

  function count() {
    const matched = Map.groupBy(images.filter((image) => image.animal), (image) => image.animal);
    const unmatched = images.filter((image) => !image.animal).length;
    const without = awaited().filter((name) => !matched.has(name));
    const again = [...matched.keys()].filter(isDone);
    const unknown = [...matched.keys()].filter((name) => !intake.animals.includes(name));
    fill(goingOn, `Match from ${awaited()[0]} on`).hidden = !(order().indexOf(awaited()[0]) > 0);
    fill(tally,
      `${plural(images.length, "picture")} of ${plural(matched.size, "animal")}. `,
      unmatched > 0 && h("span", { class: "problem" }, `${plural(unmatched, "picture")} without an animal. `),
      matched.size > 0 && without.length > 0 && h("span", { class: "problem" }, `No picture of ${some(without)}. `),
      isSmear && again.length > 0 && h("span", { class: "problem" }, `${some(again)}: this day has a smear already, so these are further fields. `),
      unknown.length > 0 && h("span", { class: "muted" }, `New to the study: ${some(unknown)}.`));
  }

  const dates = new Set(images.map((image) => image.date));
  const date = h("input", { type: "date", value: dates.size === 1 && [...dates][0], "aria-label": "Date of all", onchange: () => date.value && setDate(date.value) });
  const element = h("section", { class: "box" },
    h("div", { class: "toolbar" },
      isSmear && labelled("Date", date), labelled("Rack order", rack), labelled("Pictures each", each),
      button("Match in order", () => fillFrom(0, 0)), goingOn),
    tally);
  return { element, count, goOnFrom: (index) => fillFrom(index, order().indexOf(images[index].animal)) };
}
