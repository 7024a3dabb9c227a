// The audit trail, the newest change first.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { undo } from "../core/edits.js";
import { choose, linkTo } from "../core/place.js";
import { sheet } from "../parts/sheet.js";
import { button, checkbox, empty, pager } from "../parts/widgets.js";

const HEADS = ["Step", "When", "Who", "Image", "Object", "Field", "Old", "New", "Reason", "Status", ""];

function line(row, index, rows) {
  const isFirst = rows[index - 1]?.step !== row.step;
  const canUndo = isFirst && row.action !== "redo" && row.status !== "undone";
  const [verb, done, subject] = row.undoes
    ? ["Redo", "Redone", `step ${row.undoes}`]
    : ["Undo", "Undone", `step ${row.step}`];
  const status = row.undoes
    ? `${row.action === "redo" ? "takes back" : "undoes"} ${row.undoes}`
    : row.status === "applied" && row.action === "confirm"
    ? "confirmed"
    : row.status;
  const cells = [
    isFirst && row.step,
    isFirst && h("time", { datetime: row.when, title: row.when }, new Date(row.when).toLocaleString("sv")),
    isFirst && row.who + (row.blind ? " (blind)" : ""),
    row.file,
    row.number == null ? row.object : h("a", { href: linkTo(row) }, row.object_now),
    row.field,
    row.old,
    row.new,
    isFirst && row.why,
    h("span", { class: row.status === "unmatched" && "flag" }, status),
    canUndo &&
    button(verb, () => undo(row.step, `${done}: ${subject}`), { "aria-label": `${verb} ${subject}` }),
  ];
  return h(
    "tr",
    { class: `${row.status} ${isFirst ? "first" : ""}` },
    cells.map((cell) => h("td", {}, cell)),
  );
}

export async function trailPage(root, { offset = 0, unmatched }) {
  async function refresh() {
    const found = await get("trail", { offset, unmatched });
    const onlyLost = checkbox(
      `Only the ${found.unmatched} that match no object since a new analysis`,
      Boolean(unmatched),
      (isOn) => choose({ unmatched: isOn || null, offset: null }),
    );
    const top = {
      title: "Audit trail",
      controls: (found.unmatched > 0 || unmatched) && onlyLost,
      actions: [
        found.total > 0 &&
        h("a", { href: "files/tables/corrections.csv", download: "corrections.csv" }, "corrections.csv"),
        pager(found, Number(offset), (next) => choose({ offset: next })),
      ],
      about:
        "Rows are only ever added: an undo is a further row. The model's calls are kept beside the corrections.",
    };
    const table = h(
      "table",
      { class: "trail" },
      h("thead", {}, h("tr", {}, HEADS.map((head) => h("th", {}, head)))),
      h("tbody", {}, found.rows.map(line)),
    );
    fill(root, sheet(top, found.total ? table : empty("Nothing has been corrected.")));
  }
  await refresh();
  return { refresh };
}
