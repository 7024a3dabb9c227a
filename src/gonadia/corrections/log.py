"""The rows of the audit trail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, Literal, TypeVar

from gonadia.study.label import Label
from gonadia.study.records import StageCall
from gonadia.study.store import Input, Row, Study

Kind = Literal["smear", "tubule", "cell", "marker", "finding"]
AnyCall = TypeVar("AnyCall", bound=StageCall)
OUTLINE = "outline"
FINDING: Final = "finding"  # both the kind and the field of a pathologist's finding, which changes no call
READING = "reading"  # a stage that was read blind: a measurement, which changes no result
TRIMMED = "trimmed"  # in the anchor of an outline that was cut back for its neighbour's sake
WHOLE_IMAGE = 0  # the `number` of a correction that is about no object in the image, such as a smear's stage
# The field that holds the call on each kind of object.
LABEL: dict[Kind, str] = {"smear": "stage", "tubule": "stage", "cell": "type", "marker": "threshold"}


@dataclass(frozen=True)
class Correction:
    """See `schema/2/corrections.sql` and `schema/4/days.sql` for the meaning of each field."""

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
    decides_day: bool = False
    id: int = 0

    @property
    def action(self) -> str:
        if self.undoes:
            return "undo"
        if self.field == READING:
            return "read"
        if self.field in (OUTLINE, FINDING) and None in (self.old, self.new):
            return "add" if self.old is None else "delete"
        return "confirm" if self.old == self.new else "change"

    @property
    def slot(self) -> str:
        """A row supersedes an earlier one of the same object and slot."""
        return slot_of(self.field, self.who)


def slot_of(field: str, who: str) -> str:
    """Readers do not supersede each other."""
    return f"{field} by {who}" if field == READING else field


def undone_steps(log: Sequence[Correction]) -> set[int]:
    """The steps that are taken back. Undoing an undo puts its step in force again."""
    undone: set[int] = set()
    for row in reversed(log):
        if row.undoes and row.step not in undone:
            undone.add(row.undoes)
    return undone


def with_stage(call: AnyCall, row: Correction) -> AnyCall:
    """`call` with a correction of its stage, or with a blind reading."""
    if row.blind:
        call = replace(call, blind_readings={**call.blind_readings, row.who: row.new})
    if row.field == READING:
        return call
    if row.decides_day or row.new != call.stage:
        call = replace(call, day_decision=row.id if row.decides_day else 0)
    label = Label(name=row.new, blind=row.blind)
    return replace(call, label=label, labels_by_reader={**call.labels_by_reader, row.who: label})


def log_of(study: Study, entry: Input) -> list[Correction]:
    return _read(study, "input = ?", entry.id)


def rows_of_step(study: Study, step: int) -> list[Correction]:
    return _read(study, "step = ?", step)


def last_id(study: Study, entry: Input, without: Kind | None = None) -> int:
    query = "SELECT max(id) AS id FROM corrections WHERE input = ? AND kind IS NOT ?"
    return study.db.get(query, entry.id, without)[0]["id"] or 0


def last_step(study: Study) -> int:
    return study.db.get("SELECT max(step) AS step FROM corrections")[0]["step"] or 0


# Whether the step of `earlier` is taken back. An undo can itself be undone, but a redo cannot.
_IS_UNDONE = """EXISTS (
    SELECT 1 FROM corrections AS undo WHERE undo.undoes = earlier.step
    AND NOT EXISTS (SELECT 1 FROM corrections WHERE undoes = undo.step)
)"""


def last_standing(study: Study, who: str, only_blind: bool) -> int:
    """The person's last step that is no undo and is not undone, or 0."""
    return _last_of(study, who, only_blind, f"undoes IS NULL AND NOT {_IS_UNDONE}")


def last_undo(study: Study, who: str, only_blind: bool) -> int:
    """The person's last undo that can be redone, if they have made no change since, or 0."""
    is_redo = "EXISTS (SELECT 1 FROM corrections WHERE step = earlier.undoes AND undoes)"
    step = _last_of(study, who, only_blind, f"NOT {is_redo} AND (undoes IS NULL OR NOT {_IS_UNDONE})")
    return step if step and rows_of_step(study, step)[0].undoes else 0


def _last_of(study: Study, who: str, only_blind: bool, condition: str) -> int:
    query = f"SELECT step FROM corrections AS earlier WHERE who = ? AND blind >= ? AND {condition}"
    rows = study.db.get(f"{query} ORDER BY id DESC LIMIT 1", who, only_blind)
    return rows[0]["step"] if rows else 0


def _read(study: Study, condition: str, value: int) -> list[Correction]:
    rows = study.db.get(f"SELECT * FROM corrections WHERE {condition} ORDER BY id", value)
    return [Correction(**row) for row in rows]
