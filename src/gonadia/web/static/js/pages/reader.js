// Blind mode shows a reader's own answers, so it begins by asking who is reading.

import { fill, h } from "../core/dom.js";
import { events } from "../core/events.js";
import { session } from "../core/session.js";

export function readerPage(root) {
  const name = h("input", { required: true, pattern: ".*\\S.*", maxlength: 100, "aria-label": "Reader" });
  function onsubmit(event) {
    event.preventDefault();
    session.reader = name.value.trim();
    events.emit("restart");
  }
  fill(
    root,
    h(
      "div",
      { class: "notice centred" },
      h("h2", {}, "Who is reading?"),
      h(
        "p",
        {},
        "Each reader sees only their own answers. To go on with yours, give the same name as before.",
      ),
      h("form", { onsubmit }, name, h("button", { class: "primary" }, "Go on")),
    ),
  );
  name.focus();
}
