// Small controls and read-outs.

import { h } from "../core/dom.js";
import { session } from "../core/session.js";

export const number = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.round(100 * share)}%`;

// `palette` is a list of [name, colour].
export const colourOf = (palette, name) => palette.find(([known]) => known === name)?.[1] ?? "#969696";

export const swatch = (colour) => h("span", { class: "swatch", style: { background: colour } });

export const named = (palette, name) => h("span", { class: "named" }, swatch(colourOf(palette, name)), name);

// Of a flag or a cell type. An entry such as "missing-" stands for every name that holds it.
export function meaning(name) {
  const { glossary } = session.study;
  return glossary[name] ??
    glossary[Object.keys(glossary).find((part) => part.endsWith("-") && name.includes(part))];
}

export const flags = (names = []) =>
  names.map((name) => h("span", { class: "flag", title: meaning(name) }, name));

// For a button that may be clicked quickly again and again, such as "next".
export const stepButton = (text, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, text);

// A double click counts once. Its second half would act on whatever the first has put under the mouse.
export const button = (text, onclick, attributes) =>
  stepButton(text, (event) => event.detail > 1 || onclick(event), attributes);

export const section = (title, ...children) => h("section", {}, h("h3", {}, title), children);

export const empty = (text) => h("p", { class: "empty" }, text);

// `options` is a list of [value, text].
export function select(label, options, chosen, onchange) {
  const list = options.map(([value, text]) =>
    h("option", { value, selected: String(value) === String(chosen) }, text)
  );
  const changed = ({ target }) => (target.blur(), onchange(target.value));
  return h(
    "label",
    { class: "field" },
    h("span", {}, label),
    h("select", { "aria-label": label, onchange: changed }, list),
  );
}

export const names = (palette) => palette.map(([name]) => [name, name]);

export function checkbox(label, checked, onchange) {
  const box = h("input", { type: "checkbox", checked, onchange: () => onchange(box.checked) });
  return h("label", { class: "check" }, box, label);
}

// A bar for each of `rows`, which are [name, amount].
export function bars(rows, palette, format, full = Math.max(...rows.map(([, amount]) => amount))) {
  const row = ([name, amount]) => {
    const style = { width: percent(amount / (full || 1)), background: colourOf(palette, name) };
    const bar = h("td", {}, h("div", { class: "track" }, h("div", { style })));
    return h("tr", {}, h("th", {}, name), bar, h("td", { class: "n" }, format(amount)));
  };
  return h("table", { class: "bars" }, rows.map(row));
}

export function pager({ total, page }, offset, onchange) {
  const range = `${number(offset + 1)}–${number(Math.min(offset + page, total))} of ${number(total)}`;
  return total > 0 &&
    h(
      "span",
      { class: "pager" },
      stepButton("‹", () => onchange(Math.max(0, offset - page)), {
        disabled: !offset,
        "aria-label": "Previous page",
      }),
      range,
      stepButton("›", () => onchange(offset + page), {
        disabled: offset + page >= total,
        "aria-label": "Next page",
      }),
    );
}
