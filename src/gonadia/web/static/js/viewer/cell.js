// The selected cell: its type, and deleting it.

import { h } from "../core/dom.js";
import { change, save } from "../core/edits.js";
import { choiceButtons, choiceKeys } from "../parts/choices.js";
import { verdict } from "../parts/verdict.js";
import { button, number } from "../parts/widgets.js";

export function cellPanel(cell, { scheme, pick, ifSeen }) {
  const name = `cell ${cell.number}`;
  const setType = ifSeen((value) => save([change(cell, { value })], `${name} is ${value}`));
  const remove = () =>
    save([change(cell, { action: "delete" })], `${name} is deleted`, () => void pick(null));
  return {
    keys: {
      ...choiceKeys(scheme.types, setType),
      Enter: () => setType(cell.call),
      Delete: remove,
      Backspace: remove,
    },
    content: [
      h(
        "div",
        { class: "title" },
        h("h2", {}, `Cell ${cell.number}`),
        h("span", { class: "muted" }, `${number(cell.area_um2)} µm²`),
      ),
      verdict(cell),
      cell.raw_type !== cell.model &&
      h("p", { class: "muted" }, `By its look alone, without its place and stage: ${cell.raw_type}`),
      choiceButtons(scheme.types, cell.call, setType),
      h(
        "div",
        { class: "row" },
        button(["Confirm", h("kbd", {}, "Enter")], () => setType(cell.call), { class: "primary" }),
        button(["Delete", h("kbd", {}, "Del")], remove),
      ),
      cell.tubule > 0 &&
      h(
        "div",
        { class: "row" },
        button(`Show its tubule, ${cell.tubule}`, () => pick("tubule", cell.tubule)),
      ),
    ],
  };
}
