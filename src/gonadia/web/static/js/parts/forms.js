// What the app's pages share: forms, choosing a folder, and sending files.

import { address, ask, get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { events } from "../core/events.js";
import { tell, warn } from "../core/toast.js";
import { button, plural } from "./widgets.js";

const LINES_TOLD = 3;

// It cannot be sent again while `send` is at work.
export function form(send, ...children) {
  const fields = h("fieldset", {}, children);
  async function onsubmit(event) {
    event.preventDefault();
    fields.disabled = true;
    await send().finally(() => (fields.disabled = false));
  }
  return h("form", { onsubmit }, fields);
}

let working = 0;

// The page shows that it is at work, and is not left by mistake meanwhile.
export function busy(work) {
  events.emit("working", working += 1);
  return work.finally(() => events.emit("working", working -= 1));
}
addEventListener("beforeunload", (event) => working && event.preventDefault());

// Say what a call has changed, and show the page anew.
export const changing = (asked) => reporting(asked).finally(() => events.emit("changed"));

// For a field that shows its new value already. The person may be typing in the next one meanwhile.
export const changingField = (asked) =>
  reporting(asked).catch((error) => (warn(error), events.emit("changed")));

async function reporting(asked) {
  const changes = (await busy(asked))?.changes ?? [];
  const more = changes.length > LINES_TOLD ? [`and ${changes.length - LINES_TOLD} more`] : [];
  tell([...changes.slice(0, LINES_TOLD), ...more].join("; ") || "Saved.");
}

export const labelled = (text, control) => h("label", { class: "field" }, h("span", {}, text), control);

export const table = (heads, rows) =>
  h(
    "table",
    { class: "list" },
    h("thead", {}, h("tr", {}, heads.map((head) => h("th", {}, head)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))))),
  );

export const suggestions = (id, values) =>
  h("datalist", { id }, [...new Set(values)].map((value) => value && h("option", { value })));

// The study's own spelling of a name that differs from it in letter case alone.
export const asKnown = (
  name,
  known,
) => (known.includes(name) ? name : known.find((own) => own.toLowerCase() === name.toLowerCase()) ?? name);

function range(name) {
  const [, prefix, first, last] = name.match(/^(.*\D)(\d+) ?[-–] ?\1(\d+)$/) ??
    name.match(/^(\p{L}+)(\d+) ?[-–] ?(\d+)$/u) ?? name.match(/^(.*?)(\d+) ?\.\. ?\1(\d+)$/) ?? [];
  if (!(last - first > 0 && last - first < 2000)) return [name];
  return Array.from(
    { length: last - first + 1 },
    (_, step) => prefix + String(Number(first) + step).padStart(first.length, "0"),
  );
}

// "M1-M3", "M1-3" and "M1 M2 M3" are three names. One such as 12-3 or 2026-1 stays whole; write 1..40 for plain numbers.
// So does a name that is `known`, or in quotes.
export function namesIn(text, known = []) {
  return text.split(/[,;\t\n]/).map((name) => name.trim()).filter(Boolean).flatMap((name) => {
    if (known.includes(name) || /^".+"$/.test(name)) return [name.replace(/^"(.+)"$/, "$1")];
    const words = name.split(/ +/);
    const isList = words.every((word) => /^\p{L}+\d+([-–]\p{L}*\d+)?$/u.test(word)) ||
      words.every((word) => /^\d+$/.test(word));
    return (isList ? words : [name]).flatMap((word) => (known.includes(word) ? [word] : range(word)));
  }).map((name) => asKnown(name, known));
}

const NAMED = 12;
export const some = (names) =>
  names.slice(0, NAMED).join(", ") + (names.length > NAMED ? ` and ${names.length - NAMED} more` : "");

export const put = (path, file, name = file.name) =>
  ask(address(path, { name }), { method: "PUT", body: file });

export function fileButton(text, attributes, then) {
  const input = h("input", { type: "file", hidden: true, "aria-label": text, ...attributes });
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) then(files);
  });
  return [button(text, () => input.click()), input];
}

// Resolves to the folder, or to nothing. `fits` says whether a listing can be chosen.
export function chooseFolder(title, verb, fits) {
  const dialog = h("dialog", { "aria-label": title });
  async function list(folder) {
    const listing = await get("folders", { folder }).catch((error) => void fill(problem, error.message));
    if (!listing) return;
    const path = h("input", { value: listing.folder, "aria-label": "Folder" });
    const row = (name, target, note) =>
      button([name, note && h("span", { class: "done" }, note)], () => list(target));
    fill(
      dialog,
      h("h2", {}, title),
      form(() => list(path.value), path, h("button", {}, "Go")),
      fill(problem),
      h(
        "div",
        { class: "folders" },
        listing.parent && row("↑ Up", listing.parent),
        listing.subfolders.map((sub) => row(sub.name, sub.folder, sub.is_study && "study")),
      ),
      h(
        "div",
        { class: "toolbar" },
        h("span", { class: "muted" }, `${plural(listing.images, "image")} here`),
        h("span", { class: "spacer" }),
        button("Cancel", () => dialog.close()),
        button(verb, () => dialog.close(listing.folder), { class: "primary", disabled: !fits(listing) }),
      ),
    );
  }
  const problem = h("p", { class: "problem" });
  document.body.append(fill(dialog, problem));
  list("").then(() => dialog.showModal());
  return new Promise((done) =>
    dialog.addEventListener("close", () => (dialog.remove(), done(dialog.returnValue)))
  );
}
