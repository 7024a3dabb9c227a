"""The rows of the audit trail."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from gonadia.study.label import Label
from gonadia.study.records import StageCall
from gonadia.study.store import Input, Row, Study

Kind = Literal["smear", "tubule", "cell", "marker"]
AnyCall = TypeVar("AnyCall", bound=StageCall)
OUTLINE = "outline"
WHOLE_IMAGE = 0  # the `number` of a correction that is about no object in the image, such as a smear's stage
# The field that holds the call on each kind of object.
LABEL: dict[Kind, str] = {"smear": "stage", "tubule": "stage", "cell": "type", "marker": "threshold"}


@dataclass(frozen=True)
class Correction:
    """See `schema/2/corrections.sql` for the meaning of each field."""

    step: int
    undoes: int | None
    input: int
    run: int
    sha256: str
    kind: Kind
    number: int
    anchor: Row
    field: str
    old: Any
    new: Any
    who: str
    made: str
    why: str
    blind: bool
    id: int = 0

    @property
    def action(self) -> str:
        if self.undoes:
            return "undo"
        if self.field == OUTLINE and None in (self.old, self.new):
            return "add" if self.old is None else "delete"
        return "confirm" if self.old == self.new else "change"


def with_stage(call: AnyCall, row: Correction) -> AnyCall:
    """`call` with the label that a correction of its stage gives it."""
    by_reader = {**call.labels_by_reader, row.who: Label(name=row.new, blind=row.blind)}
    readings = {who: label.name for who, label in by_reader.items() if label.name}
    return replace(call, label=replace(by_reader[row.who], readings=readings), labels_by_reader=by_reader)


def append(study: Study, correction: Correction) -> Correction:
    return replace(correction, id=study.db.put("corrections", vars(correction) | {"id": None}))


def log_of(study: Study, entry: Input) -> list[Correction]:
    return _read(study, "input = ?", entry.id)


def rows_of_step(study: Study, step: int) -> list[Correction]:
    return _read(study, "step = ?", step)


def last_id(study: Study, entry: Input) -> int:
    return study.db.get("SELECT max(id) AS id FROM corrections WHERE input = ?", entry.id)[0]["id"] or 0


def last_step(study: Study) -> int:
    return study.db.get("SELECT max(step) AS step FROM corrections")[0]["step"] or 0


def last_standing(study: Study, who: str, only_blind: bool) -> int:
    """The person's last step that is no undo and is not undone, or 0."""
    query = """
        SELECT step FROM corrections AS own WHERE who = ? AND blind >= ? AND undoes IS NULL
        AND NOT EXISTS (SELECT 1 FROM corrections WHERE undoes = own.step) ORDER BY id DESC LIMIT 1
    """
    return next((row["step"] for row in study.db.get(query, who, only_blind)), 0)


def _read(study: Study, condition: str, value: int) -> list[Correction]:
    rows = study.db.get(f"SELECT * FROM corrections WHERE {condition} ORDER BY id", value)
    return [Correction(blind=bool(row.pop("blind")), **row) for row in rows]
