"""Replay the audit trail over the model's calls on one image. Smears and slides share this part."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from gonadia.corrections.log import FINDING, OUTLINE, READING, Correction, Kind, log_of, undone_steps
from gonadia.study.records import Input, StageCall
from gonadia.study.store import Study


class CorrectedImage(ABC):
    """An image's calls with its corrections applied. See `CorrectedSmear` and `CorrectedSlide`."""

    def __init__(self, study: Study, entry: Input) -> None:
        self.entry, log = entry, log_of(study, entry)
        self.markers = {marker.channel: marker for marker in study.markers(entry)}
        self.log: list[Correction] = []
        self.standing: dict[int, int] = {}  # by the id of each correction in force, its object's number now
        self.undone = undone_steps(log)
        self.undo_steps = {row.step for row in log if row.undoes}
        self.latest: dict[tuple[Kind, int, str], Correction] = {}  # by kind, number and slot
        self._versions: dict[tuple[Kind, int], int] = {}
        for row in log:
            self.play(row)

    @abstractmethod
    def calls(self) -> Sequence[tuple[int, StageCall]]:
        """Each stage call as corrected, with the number by which a correction names it."""

    @abstractmethod
    def stage_call(self, number: int) -> StageCall: ...

    @abstractmethod
    def has(self, kind: Kind, number: int) -> bool: ...

    @abstractmethod
    def value(self, kind: Kind, number: int, field: str) -> Any: ...

    @abstractmethod
    def _apply(self, row: Correction, number: int) -> None: ...

    @abstractmethod
    def _find_again(self, row: Correction) -> int | None:
        """The present number of the object of a correction that was made in an earlier analysis."""

    def version(self, kind: Kind, number: int) -> str:
        """A text that changes whenever somebody changes this object, or it is analysed anew."""
        return f"{self.entry.run}.{self._versions.get((kind, number), 0)}"

    def play(self, row: Correction) -> None:
        """Apply the next row of the audit trail."""
        self.log.append(row)
        if row.run == self.entry.run and row.field != READING:
            self._versions[row.kind, row.number] = row.id
        if not row.undoes and row.step not in self.undone and (number := self._object_of(row)) is not None:
            self.standing[row.id], self.latest[row.kind, number, row.slot] = number, row
            self._apply(row, number)

    def _object_of(self, row: Correction) -> int | None:
        if row.run == self.entry.run:
            return row.number
        if not self.entry.had_file(row.sha256):  # another picture has taken its place
            return None
        if row.kind == FINDING:  # it is about the tissue, whatever an analysis makes of that
            return row.number
        is_choice = row.field != OUTLINE and row.kind != "marker"
        if is_choice and row.new not in self.entry.choices(row.kind, row.field):
            return None
        return self._find_again(row)
