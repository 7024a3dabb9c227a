// Keyboard shortcuts. `current` gives the page's actions by key: "1", "e", "Enter", "ArrowRight", "Undo".

import { redoLast, undoLast } from "./edits.js";

const targetOf = (event) => event.target;

export function listenForKeys(current, isBusy) {
  addEventListener("keydown", (event) => {
    const target = targetOf(event);
    if (document.querySelector("dialog[open]")) return;
    if (target.matches("input:not([type=checkbox], [type=radio]), select, textarea")) {
      if (["Enter", "Escape"].includes(event.key) && !target.form && !target.matches("textarea")) {
        target.blur();
      }
      return;
    }
    if (event.repeat || event.altKey || (event.key === "Enter" && target.matches("button, a, summary"))) {
      return;
    }
    // The row of digits, whatever the keyboard's layout puts on it.
    const key = event.code.match(/^Digit(\d)$/)?.[1] ??
      (event.key.length === 1 ? event.key.toLowerCase() : event.key);
    const isCommand = event.ctrlKey || event.metaKey;
    const hasUndo = !document.querySelector("header").hidden;
    const commands = hasUndo
      ? { z: event.shiftKey ? redoLast : current().Undo ?? undoLast, y: redoLast }
      : {};
    const action = isCommand ? commands[key] : !isBusy() && current()[key];
    if (!action) return;
    event.preventDefault();
    action();
  });
  // A control that the mouse used gives the keys back to the page.
  addEventListener("click", (event) => event.detail && targetOf(event).closest("button, a")?.blur());
  addEventListener("pointerup", (event) => targetOf(event).closest("[type=range]")?.blur());
}
