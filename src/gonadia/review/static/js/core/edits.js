// Save corrections, and undo them.

import { get, post } from "./api.js";
import { events } from "./events.js";
import { session } from "./session.js";
import { tell, warn } from "./toast.js";
import { currentWalk, goTo, stopOf } from "./walk.js";

const CONFLICT = 409;
let isSaving = false;
let undoable = null;

events.on("status", (status) => (undoable = status.undo));

export const loadStatus = async () => events.emit("status", await get("status"));

// A change to the object that `card` describes, as this page last saw it.
export const change = ({ image, kind, number, version }, details) => ({ image, kind, number, version, ...details });

// `then` runs on success, before the page is refreshed. If it returns true, it has left for another page.
async function send(path, body, message, then) {
  if (isSaving) return;
  isSaving = true;
  try {
    const answer = await post(path, body);
    session.why = "";
    events.emit("status", answer.status);
    tell(message);
    if (then?.(answer) === true) await new Promise((arrive) => addEventListener("hashchange", arrive, { once: true }));
    else await events.emit("changed");
  } catch (error) {
    warn(error);
    if (error.status === CONFLICT) await events.emit("changed");
  } finally {
    isSaving = false;
  }
}

export function save(changes, message, then) {
  const why = [session.why.trim(), stopOf(changes[0]) >= 0 && currentWalk().why].filter(Boolean).join("; ");
  return send("corrections", { changes, why }, `Saved: ${message}`, then);
}

export const undo = (step, what, then) => send("undo", { step, why: session.why }, `Undone: ${what}`, then);

export function undoLast() {
  const last = undoable;
  if (last) undo(last.step, `your change to ${last.what}`, () => goTo(stopOf(last)));
}
