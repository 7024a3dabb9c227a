// The findings on the slide in view, and the two keys that add to them.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { warn } from "../core/toast.js";
import { isExamining, step } from "../core/walk.js";
import { askForFinding, findingList, saveFinding } from "../parts/findings.js";
import { button } from "../parts/widgets.js";

export function findingsPanel(image, selection, ifSeen) {
  const element = h("section", { class: "slide-findings", "aria-label": "Findings" });
  let found, rows;

  const record = ifSeen(() =>
    askForFinding(image.key, selection.object?.kind === "tubule" && selection.object, found)
  );

  const recordNothing = ifSeen(() => {
    if (rows.some((row) => row.term !== found.nothing_found)) {
      return warn("Nothing was saved: this slide has findings. Withdraw them first.");
    }

    saveFinding(
      image.key,
      { term: found.nothing_found },
      null,
      () => isExamining() && step(1),
    );
  });

  async function load() {
    found = await get("findings");
    rows = found.rows.filter((row) => row.image === image.key);
    fill(
      element,
      h("strong", {}, "Findings on this slide"),
      !rows.length && h("span", { class: "muted" }, " · none yet"),
      findingList(rows),
      h(
        "div",
        { class: "row small" },
        button(["Record a finding", h("kbd", {}, "F")], record),
        button(["Nothing found", h("kbd", {}, "N")], recordNothing),
      ),
    );
  }
  return { element, load, keys: { f: record, n: recordNothing } };
}
