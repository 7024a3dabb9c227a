"""Labels that correct no call: a smear's cells, and whether an image was labelled throughout."""

import json
from collections.abc import Sequence

import shapely

from gonadia.corrections.shapes import as_text
from gonadia.corrections.steps import Step
from gonadia.study.label import Label
from gonadia.study.store import Input, Row, Study


def keep(
    study: Study, step: Step, entry: Input, kind: str, complete: bool, cells: Sequence[Label] = ()
) -> bool:
    """Store what an import says of one kind of object in an image. Returns whether that is new."""
    marks = json.dumps([(as_text(cell.shape), cell.name or "", cell.blind) for cell in cells])
    last = _latest(study, entry).get(kind)
    if last and (last["complete"], last["marks"]) == (complete, marks):
        return False
    signature = {"who": step.who, "made": step.made, "why": step.why}
    row = {"input": entry.id, "sha256": entry.sha256, "kind": kind, "complete": complete, "marks": marks}
    study.db.put("imports", row | signature)
    return True


def complete_kinds(study: Study, entry: Input) -> set[str]:
    return {kind for kind, row in _latest(study, entry).items() if row["complete"]}


def smear_cells(study: Study, entry: Input) -> list[Label]:
    marks = json.loads(_latest(study, entry).get("cell", {"marks": "[]"})["marks"])
    cells = [(shapely.from_wkt(text), name, blind) for text, name, blind in marks]
    return [Label(shape, name, is_drawn=bool(shape.area), blind=blind) for shape, name, blind in cells]


def _latest(study: Study, entry: Input) -> dict[str, Row]:
    rows = study.db.get("SELECT * FROM imports WHERE input = ? ORDER BY id", entry.id)
    return {row["kind"]: row for row in rows if entry.had_file(row["sha256"])}
