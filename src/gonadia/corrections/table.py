"""The audit trail as a table."""

from typing import Any

import pandas as pd
import shapely

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.log import FINDING, OUTLINE, WHOLE_IMAGE, Correction, last_id
from gonadia.corrections.reviewed import corrected_image
from gonadia.study.records import REPLACED
from gonadia.study.store import Input, Row, Study

COLUMNS = [
    *("file", "object", "field", "old", "new", "who", "when", "why"),
    *("action", "blind", "status", "object_now", "step", "undoes"),
]


def corrections_table(study: Study) -> pd.DataFrame:
    """A row per change, oldest first.

    `status` is `applied`, `superseded`, `undone`, `unmatched`, or `removed` with its image.
    """
    rows: dict[int, Row] = {}
    in_results = {entry.id for entry in study.inputs()}
    for entry in (entry for entry in study.all_inputs() if last_id(study, entry)):
        state = corrected_image(study, entry)
        out = {"status": "unmatched" if entry.removal == REPLACED else "removed", "object_now": ""}
        for row in state.log:
            is_out = entry.id not in in_results and row.id in state.standing
            rows[row.id] = described(state, row) | (out if is_out else {})
    table = pd.DataFrame([rows[key] for key in sorted(rows)], columns=COLUMNS)
    return table.astype({"blind": bool, "step": "int64", "undoes": "Int64"})


def unmatched_count(study: Study, entry: Input) -> int:
    if not last_id(study, entry):
        return 0
    state = corrected_image(study, entry)
    return sum(status_of(state, row) == "unmatched" for row in state.log)


def described(state: CorrectedImage, row: Correction) -> Row:
    now = state.standing.get(row.id)
    return {
        "file": state.entry.file,
        "object": _name(row, row.number),
        "field": row.field,
        "old": _text(state, row, row.old),
        "new": _text(state, row, row.new),
        "who": row.who,
        "when": row.made,
        "why": row.why,
        "action": "redo" if row.undoes in state.undo_steps else row.action,
        "blind": row.blind,
        "status": status_of(state, row),
        "object_now": "" if now is None else _name(row, now),
        "step": row.step,
        "undoes": row.undoes,
    }


def status_of(state: CorrectedImage, row: Correction) -> str:
    if row.id not in state.standing:
        return "undone" if row.step in state.undone else "applied" if row.undoes else "unmatched"
    return "applied" if state.latest[row.kind, state.standing[row.id], row.slot] is row else "superseded"


def _name(row: Correction, number: int) -> str:
    if row.kind == "marker":
        return f"marker {row.anchor['name']}"
    return row.kind if number == WHOLE_IMAGE else f"{row.kind} {number}"


def _text(state: CorrectedImage, row: Correction, value: Any) -> str:
    if value is None:
        return ""
    if row.field == FINDING:
        place = value["place_px"] and "at x {:.0f} y {:.0f}".format(*value["place_px"])
        parts = value["term"], value["grade"], value["side"], *value["stages"], place, value["comment"]
        return ", ".join(filter(None, parts))
    if row.field == OUTLINE:
        outline = shapely.from_wkt(value)
        area_um2, centre = outline.area * (state.entry.um_per_px or 1) ** 2, outline.centroid
        return f"{area_um2:.0f} um2 at x {centre.x:.0f} y {centre.y:.0f}"
    return str(value).lower() if isinstance(value, bool) else str(value)
