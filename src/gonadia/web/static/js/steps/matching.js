// Match pictures to animals and a date: by the order of the rack, or by what their names say.

import { fill, h } from "../core/dom.js";
import { warn } from "../core/toast.js";
import { button, plural } from "../parts/widgets.js";
import { labelled, namesIn, some } from "../parts/forms.js";

const words = (text) => ` ${text.toLowerCase().split(/[^\p{L}\p{N}]+/u).join(" ")} `;

export const folderOf = (image) => image.name.replace(/\/?[^/]*$/, "");

// Pictures without a date are of one day if they lie in one folder.
const dayOf = (image) => image.date || `in ${folderOf(image)}`;

// Fill in what a file's name leaves in no doubt. A bare number may be the camera's, so it names no animal.
export function readName(image, animals, isSmear) {
  const name = image.name.replace(/\.[^./]*$/, "");
  const named = animals.filter((animal) => /\p{L}/u.test(animal) && words(name).includes(words(animal)));
  if (named.length === 1) image.animal ||= named[0];
  const date = name.match(/(?<!\d)(20\d\d)-(0[1-9]|1[0-2])-([0-2]\d|3[01])(?!\d)/);
  if (date && isSmear) image.date ||= date[0];
}

// `onchange` is called when the images have new answers.
export function matcher(intake, onchange) {
  const { images } = intake;
  const isSmear = intake.job === "smear";
  const rack = h("input", { class: "wide", placeholder: "M1-M40" });
  rack.value = [...new Set([...intake.rack, ...intake.animals])].join(", ");
  const order = () => namesIn(rack.value, [...intake.rack, ...intake.animals]);
  const days = () => (isSmear ? [...Map.groupBy(images, dayOf).values()] : [images]);
  // Those that were analysed before a stop, or came in an earlier drop of the same day, need no picture.
  const isDone = (name) => intake.done[isSmear ? images[0]?.date : ""]?.includes(name);
  const awaited = () => order().filter((name) => !isDone(name));
  const each = h("input", { type: "number", min: 1, max: 50, "aria-label": "Pictures per animal" });
  const perDay = days()[0]?.length ?? 0;
  each.value = order().length && perDay % order().length === 0 ? perDay / order().length : 1;
  const goingOn = button("", () => fillFrom(days().slice(0, 1), order().indexOf(awaited()[0])), {
    title: "The animals before it have a picture already",
  });
  const tally = h("p", { role: "status", "aria-label": "Tally" });

  // The pictures of each day go to the animals from `place` in the rack on.
  function fillFrom(byDay, place) {
    if (!order().length) return warn("Type the animals in the order in which they were photographed.");
    if (place < 0) return warn("Give this picture an animal of the rack first.");
    const count = Math.max(1, each.valueAsNumber || 1);
    for (const day of byDay) {
      day.forEach((image, index) => (image.animal = order()[place + Math.floor(index / count)] ?? ""));
    }
    intake.rack = order();
    onchange();
  }

  function dateField(title, label, own) {
    const dates = new Set(own.map((image) => image.date));
    const onchange = () => date.value && setDate(own, date.value);
    const date = h("input", {
      type: "date",
      value: dates.size === 1 && [...dates][0],
      "aria-label": label,
      onchange,
    });
    return labelled(title, date);
  }

  function setDate(own, date) {
    for (const image of own) image.date = date;
    onchange();
  }

  function goOnFrom(index) {
    const day = days().find((own) => own.includes(images[index]));
    fillFrom([day.slice(day.indexOf(images[index]))], order().indexOf(images[index].animal));
  }

  function count() {
    const matched = Map.groupBy(images.filter((image) => image.animal), (image) => image.animal);
    const unmatched = images.filter((image) => !image.animal).length;
    const without = awaited().filter((name) => !matched.has(name));
    const again = [...matched.keys()].filter(isDone);
    const unknown = [...matched.keys()].filter((name) => !intake.animals.includes(name));
    fill(goingOn, `Match from ${awaited()[0]} on`).hidden = !(order().indexOf(awaited()[0]) > 0);
    fill(
      tally,
      `${plural(images.length, "picture")} of ${plural(matched.size, "animal")}${
        days().length > 1 ? `, on ${days().length} days` : ""
      }. `,
      unmatched > 0 && h("span", { class: "problem" }, `${plural(unmatched, "picture")} without an animal. `),
      matched.size > 0 && without.length > 0 &&
        h("span", { class: "problem" }, `No picture of ${some(without)}. `),
      isSmear && again.length > 0 &&
        h(
          "span",
          { class: "problem" },
          `${some(again)}: this day has a smear already, so these are further fields. `,
        ),
      unknown.length > 0 && h("span", { class: "muted" }, `New to the study: ${some(unknown)}.`),
    );
  }

  const folders = [...Map.groupBy(images, folderOf)];
  const element = h(
    "section",
    { class: "box" },
    h(
      "div",
      { class: "toolbar" },
      isSmear && dateField("Date", "Date of all", images),
      labelled(isSmear ? "Rack order" : "Order of animals", rack),
      labelled("Pictures each", each),
      button("Match in order", () => fillFrom(days(), 0)),
      goingOn,
    ),
    isSmear && folders.length > 1 && h(
      "div",
      { class: "toolbar" },
      folders.map(([name, own]) => dateField(name || "No folder", `Date of ${name}`, own)),
    ),
    tally,
  );
  return { element, count, goOnFrom };
}
