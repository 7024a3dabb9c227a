// Say that images are missing, and ask where they are now.

import { post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { events } from "../core/events.js";
import { tell, warn } from "../core/toast.js";
import { WALK_KEYS } from "../core/walk.js";
import { walkBar } from "./verdict.js";
import { plural } from "./widgets.js";

export function relinkNotice(title, ...explanation) {
  const folder = h("input", {
    required: true,
    placeholder: "Folder or file",
    "aria-label": "New place of the images",
  });
  const submit = h("button", { class: "primary" }, "Relink");
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    const found = await post("relink", { folder: folder.value }).finally(() => (submit.disabled = false));
    if (!found.found) return warn("No file there has the content of this study's images.");
    tell(
      [
        found.relinked
          ? `Relinked ${plural(found.relinked, "image")}.`
          : "The images there were linked already.",
        found.missing > 0 && `${plural(found.missing, "image")} still missing.`,
      ].filter(Boolean).join(" "),
    );
    events.emit("restart");
  }
  return h(
    "div",
    { class: "notice" },
    h("h2", {}, title),
    explanation.map((line) => line && h("p", {}, line)),
    h(
      "p",
      {},
      "Its results and corrections are kept. Say where it is now: it is found by its content, under any name.",
    ),
    h("form", { onsubmit }, folder, submit),
  );
}

// The page of an image that cannot be shown. A queue goes on past it.
export function unreadablePage(root, { label, problem }) {
  const notice = relinkNotice(
    `${label} cannot be shown: ${problem.cause}`,
    problem.path && `It was analysed at ${problem.path}`,
  );
  notice.classList.add("centred");
  notice.prepend(walkBar() ?? "");
  fill(root, notice);
  return { keys: () => WALK_KEYS };
}
