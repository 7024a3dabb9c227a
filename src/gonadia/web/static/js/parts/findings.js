// A pathologist's findings: the form that records one, and the list of those on a slide.

import { h } from "../core/dom.js";
import { change, save } from "../core/edits.js";
import { link } from "../core/place.js";
import { session } from "../core/session.js";
import { button } from "./widgets.js";

const inWords = ({ term, grade, side }) => [term, grade, side].filter(Boolean).join(", ");

// `point` lies in the tubule that the finding is about. Without it, the finding is about the whole slide.
export function saveFinding(image, finding, point, then) {
  return save(
    [{ image, kind: "finding", action: "add", finding, points: point ? [point] : [] }],
    inWords(finding),
    then,
  );
}

// `options` is a list of [value, what to show].
function group(title, type, name, options, isChosen) {
  const one = ([value, text]) =>
    h(
      "label",
      { class: "check" },
      h("input", { type, name, value, checked: isChosen(value), required: type === "radio" }),
      text,
    );
  return h("fieldset", {}, h("legend", {}, title), options.map(one));
}

// The form opens at the side, so that the tissue stays in view. `tubule` is a card, if one is selected.
export function askForFinding(image, tubule, { terms, grades, sides, nothing_found }) {
  const { job, label } = session.image(image);
  const stages = session.scheme(job).stages.slice(0, -1).map(([name]) => [name, name]);
  const term = h(
    "select",
    {
      name: "term",
      size: Math.min(12, terms.length + 1),
      required: true,
      autofocus: true,
      "aria-label": "Term",
    },
    [...terms, nothing_found].map((name) => h("option", { value: name }, name)),
  );
  const comment = h("input", { name: "comment", maxlength: 2000, autocomplete: "off" });
  const gradeOptions = grades.map((name, index) => [name, [name, h("kbd", {}, index + 1)]]);
  // "Nothing found" has none of these.
  const grade = group("Grade", "radio", "grade", gradeOptions, () => false);
  const affected = group("Stages affected", "checkbox", "stages", stages, (name) => name === tubule?.call);
  const where = tubule &&
    group(
      "Where",
      "radio",
      "where",
      [["tubule", `tubule ${tubule.number}`], ["slide", "whole slide"]],
      (name) => name === "tubule",
    );
  const side = group(
    "Side",
    "radio",
    "side",
    [["", "not given"], ...sides.map((name) => [name, name])],
    (name) => !name,
  );
  let isSaving = false;

  function onchange() {
    for (const part of [grade, affected, where].filter(Boolean)) part.disabled = term.value === nothing_found;
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (isSaving) return;
    const said = new FormData(form);
    const finding = {
      term: term.value,
      grade: said.get("grade") ?? "",
      side: said.get("side"),
      stages: said.getAll("stages"),
      comment: comment.value.trim(),
    };
    isSaving = true;
    await saveFinding(
      image,
      finding,
      said.get("where") === "tubule" && tubule.point,
      () => void dialog.close(),
    );
    isSaving = false;
  }

  function onkeydown(event) {
    const digit = event.target !== comment && event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
    const chosen = digit && grade.querySelectorAll("input")[digit - 1];
    if (chosen) {
      chosen.click();
      chosen.focus();
    } else if (event.key === "Enter" && !event.target.matches("button")) form.requestSubmit();
    else return;
    event.preventDefault();
  }

  const form = h(
    "form",
    { onsubmit, onchange, onkeydown },
    h("h2", {}, "Record a finding"),
    h("p", { class: "muted" }, label),
    term,
    grade,
    where,
    side,
    affected,
    h("label", { class: "field" }, h("span", {}, "Comment"), comment),
    h(
      "div",
      { class: "row" },
      button(["Cancel", h("kbd", {}, "Esc")], () => dialog.close()),
      h("button", { class: "primary" }, "Save", h("kbd", {}, "Enter")),
    ),
  );
  const dialog = h("dialog", {
    class: "finding",
    "aria-label": "Record a finding",
    onclose: () => dialog.remove(),
  }, form);
  document.querySelector(".page").append(dialog);
  dialog.showModal();
  return dialog;
}

export function findingList(rows) {
  function one(row) {
    const place = row.tubule
      ? h("a", { href: link(`slide/${row.image}`, { tubule: row.tubule }) }, `tubule ${row.tubule}`)
      : row.place_px && "a tubule that is no longer outlined";
    const signed = `${row.who}${row.blind ? " (blind)" : ""}`;
    const details = [place, row.stages.length > 0 && `stage ${row.stages.join(", ")}`, row.comment, signed]
      .filter(Boolean);
    const withdraw = () => save([change(row, { action: "delete" })], `"${row.term}" is withdrawn`);
    return h(
      "li",
      {},
      h(
        "div",
        {},
        h("strong", {}, inWords(row)),
        h("div", { class: "muted" }, details.map((part, index) => [index > 0 && " · ", part])),
      ),
      button("×", withdraw, { "aria-label": `Withdraw ${inWords(row)}`, title: "Withdraw" }),
    );
  }
  return rows.length > 0 && h("ul", { class: "findings" }, rows.map(one));
}
