// Go through a list of calls one by one: the queue, a random sample, or the study's smears.

import { linkTo, place } from "./place.js";
import { session } from "./session.js";

export function startWalk({ cards, ...about }, index) {
  session.walk = { ...about, stops: cards.map(({ image, kind, number }) => ({ image, kind, number })) };
  location.hash = linkTo(session.walk.stops[index], { stop: index + 1 });
}

// The list that this page is a part of, with `index` for its place in it.
// On a detour, such as to an earlier day, the page shows another image and the list waits at that place.
export function currentWalk() {
  const { name, key, params } = place();
  const walk = session.walk;
  const index = Number(params.stop) - 1;
  const stop = walk?.stops[index];
  if (stop) return { ...walk, index, isListed: true, isDetour: stop.image !== key };
  if (name !== "smear") return null;
  const smears = session.study.images.filter((image) => image.job === "smear");
  const stops = smears.map((image) => ({ image: image.key, kind: "smear", number: 0 }));
  return { title: "Smears", home: "#/images", stops, index: stops.findIndex((smear) => smear.image === key) };
}

// Whether the list is that of the slides which a pathologist has yet to examine.
export const isExamining = () => currentWalk()?.stops[0]?.kind === "slide";

// The address of `card`, from which the present list can be taken up again.
export const detourTo = (card) => linkTo(card, { stop: place().params.stop });

export function stopOf({ image, kind, number }) {
  return currentWalk()?.stops.findIndex((stop) =>
    stop.image === image && stop.kind === kind && stop.number === number
  );
}

// Returns whether the address changed. Past the last stop lies the list itself.
export function goTo(index) {
  const [walk, before] = [currentWalk(), location.hash];
  if (!walk || !(index >= 0) || (index === walk.index && !walk.isDetour)) return false;
  const stop = walk.stops[index];
  location.hash = stop ? linkTo(stop, { stop: walk.isListed ? index + 1 : null }) : walk.home;
  return location.hash !== before;
}

// From a detour, any step leads back to where it began.
export function step(by) {
  const walk = currentWalk();
  return goTo(walk?.index + (walk?.isDetour ? 0 : by));
}

export const WALK_KEYS = { ArrowLeft: () => step(-1), ArrowRight: () => step(1) };
