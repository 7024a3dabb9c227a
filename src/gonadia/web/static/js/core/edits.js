// Save corrections, and undo them. They go to the server one after the other, and none is dropped unsaid.

import { address, ask, postTo } from "./api.js";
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
let refusal = null; // gives the last warning again, since the next "Saved" takes its place

events.on("status", (latest) => (status = latest));
addEventListener("beforeunload", (event) => pending && event.preventDefault());

export async function loadStatus() {
  const url = address("status");
  const latest = await ask(url);
  if (url === address("status")) events.emit("status", latest); // else it is another reader's
}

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

function refuse(problem) {
  refusal = problem;
  warn(refusal());
}

// A second change to one of `targets` is refused: it was meant for whatever the first one brings into view.
// `work` is given a function that posts to `path`. That signs with the name and mode of this moment, because
// the person may change both while the change waits for its turn.
function inTurn(path, targets, work) {
  if (targets.some((target) => waiting.has(target))) {
    return refuse(() => "That was not saved: you gave a second answer while the first was on its way.");
  }
  targets.forEach((target) => waiting.add(target));
  events.emit("saving", pending += 1);
  const [url, from] = [address(path), whereabouts()];
  const isSameReader = () => url === address(path);
  const isHidden = () => session.blind && !isSameReader(); // a message may name a file

  // `then` runs on success, if the person is still on the page. If it returns true, it has left for another.
  async function send(body, describe, then) {
    try {
      const answer = await postTo(url, body);
      const message = describe(answer);
      await (isSameReader() ? events.emit("status", answer.status) : loadStatus());
      tell(isHidden() ? "Saved" : message);
      const hasLeft = from === whereabouts() && (await then?.(answer)) === true;
      if (hasLeft) await new Promise((arrive) => addEventListener("hashchange", arrive, { once: true }));
      else if (pending === 1) await events.emit("changed");
      else events.emit("changed");
    } catch (error) {
      refuse(() => (isHidden() ? "Your last change before this blind reading was not saved." : error));
      if (error.status === CONFLICT) await events.emit("changed");
    }
  }

  last = last.then(() => work(send, isSameReader)).finally(() => {
    targets.forEach((target) => waiting.delete(target));
    events.emit("saving", pending -= 1);
    if (refusal) warn(refusal());
    if (!pending) refusal = null;
  });
  return last;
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
  return inTurn("corrections", targets, (send) => send({ changes, why }, describe, then));
}

function takeBack(send, step, message, then) {
  const reason = takeReason();
  return send({ step, why: reason.why }, () => (reason.spent(), message), then);
}

// Undoing an undo is a redo.
export const undo = (step, message) =>
  inTurn("undo", [`step ${step}`], (send) => takeBack(send, step, message));

// Which step is the last is known only when the saves before it are done.
const takeBackLast = (which, done) =>
  inTurn("undo", [], (send, isSameReader) => {
    const latest = isSameReader() && status[which];
    return latest &&
      takeBack(send, latest.step, `${done}: your change to ${latest.what}`, () => goTo(stopOf(latest)));
  });

export const undoLast = () => takeBackLast("undo", "Undone");

export const redoLast = () => takeBackLast("redo", "Redone");
