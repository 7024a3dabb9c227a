// Save corrections, and undo them. They go to the server one after the other, and none is dropped unsaid.

import { get, post } from "./api.js";
import { events } from "./events.js";
import { place } from "./place.js";
import { session } from "./session.js";
import { tell, warn } from "./toast.js";
import { currentWalk, goTo, stopOf } from "./walk.js";

const CONFLICT = 409;
const waiting = new Set(); // the objects whose changes are on their way
let last = Promise.resolve();
let pending = 0;
let status = {};

events.on("status", (latest) => (status = latest));
addEventListener("beforeunload", (event) => pending && event.preventDefault());

export const loadStatus = async () => events.emit("status", await get("status"));

// A change to the object that `card` describes, as this page last saw it.
export const change = ({ image, kind, number, version }, details) => ({
  image,
  kind,
  number,
  version,
  ...details,
});

function whereabouts() {
  const { name, key, params } = place();
  return [name, key, params.stop].join();
}

// A second change to one of `targets` is refused: it was meant for whatever the first one brings into view.
function inTurn(targets, work) {
  if (targets.some((target) => waiting.has(target))) {
    return warn("That was not saved: the change before it is still on its way.");
  }
  targets.forEach((target) => waiting.add(target));
  events.emit("saving", pending += 1);
  const from = whereabouts();
  last = last.then(() => work(() => from === whereabouts())).finally(() => {
    targets.forEach((target) => waiting.delete(target));
    events.emit("saving", pending -= 1);
  });
  return last;
}

// `then` runs on success, if the person is still on the page. If it returns true, it has left for another.
async function send(path, body, describe, then, isStillHere) {
  try {
    const answer = await post(path, body);
    events.emit("status", answer.status);
    tell(describe(answer));
    const hasLeft = isStillHere() && (await then?.(answer)) === true;
    if (hasLeft) await new Promise((arrive) => addEventListener("hashchange", arrive, { once: true }));
    else if (pending === 1) await events.emit("changed");
    else events.emit("changed");
  } catch (error) {
    warn(error);
    if (error.status === CONFLICT) await events.emit("changed");
  }
}

export function takeReason() {
  const why = session.why.trim();
  return {
    why,
    spent: () => session.why.trim() === why && ((session.why = ""), events.emit("status", status)),
  };
}

export function save(changes, message, then) {
  const reason = takeReason();
  const why = [reason.why, stopOf(changes[0]) >= 0 && currentWalk().why].filter(Boolean).join("; ");
  const targets = changes.filter(({ action }) => action !== "add").map(({ image, kind, number }) =>
    `${image} ${kind} ${number}`
  );
  function describe({ is_new, side_effects }) {
    reason.spent();
    return is_new
      ? `Saved: ${[message, ...side_effects].join("; ")}`
      : `Nothing new to save: ${message} already`;
  }
  return inTurn(targets, (isStillHere) => send("corrections", { changes, why }, describe, then, isStillHere));
}

function takeBack(step, message, then, isStillHere) {
  const reason = takeReason();
  return send("undo", { step, why: reason.why }, () => (reason.spent(), message), then, isStillHere);
}

// Undoing an undo is a redo.
export const undo = (step, message) =>
  inTurn([`step ${step}`], (isStillHere) => takeBack(step, message, null, isStillHere));

// Which step is the last is known only when the saves before it are done.
const takeBackLast = (which, done) =>
  inTurn([], async (isStillHere) => {
    const latest = status[which];
    if (latest) {
      await takeBack(
        latest.step,
        `${done}: your change to ${latest.what}`,
        () => goTo(stopOf(latest)),
        isStillHere,
      );
    }
  });

export const undoLast = () => takeBackLast("undo", "Undone");

export const redoLast = () => takeBackLast("redo", "Redone");
