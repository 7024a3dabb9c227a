"""The study, as the app works on it."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.log import last_id
from gonadia.corrections.reviewed import corrected_image
from gonadia.errors import GonadiaError
from gonadia.study.database import StudyInUse
from gonadia.study.store import Input, Study, open_study

CELLS_IN_MEMORY = 2_000_000


class Unknown(GonadiaError):
    """The study has no such image, object or file."""


class StudySession:
    """Opens the study for one request at a time, so that other commands can use it in between.

    Calls and their indexes stay in memory for as long as the study shows that they are current.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: dict[str, Input] = {}  # by key, as of the last opening
        self._lock = threading.Lock()
        self._is_lent = False
        self._stamp: list[tuple] = []
        self._states: dict[int, tuple[object, CorrectedImage]] = {}
        self._cells_read: dict[int, int] = {}  # how many, by input, the oldest first

    @contextmanager
    def open(self) -> Iterator[Study]:
        with self.unopened(), open_study(self.folder) as self._study:
            stamp = self._study.db.execute("SELECT * FROM inputs").fetchall()
            if stamp != self._stamp:
                self._stamp, self.entries = stamp, {key_of(entry): entry for entry in self._study.inputs()}
            yield self._study

    @contextmanager
    def unopened(self) -> Iterator[None]:
        """Keep the other requests out, for a short call that opens the study itself."""
        with self._lock:
            if self._is_lent:
                raise StudyInUse(f"{self.folder}: another command is using this study")
            yield

    def lend(self) -> None:
        """Leave the study to a long call. Until `take_back`, each request is refused at once."""
        with self.unopened():
            self._is_lent = True

    def take_back(self) -> None:
        self._is_lent = False

    def entry(self, key: str) -> Input:
        if key not in self.entries:
            raise Unknown("The study has no such image.")
        return self.entries[key]

    def state(self, entry: Input) -> CorrectedImage:
        """The input as it stands. The study must be open."""
        basis, kept = (entry, self._study.markers(entry)), self._states.get(entry.id)
        if kept and kept[0] == basis and _last_played(kept[1]) == last_id(self._study, entry):
            return kept[1]
        if kept and kept[1].entry == entry:
            state = kept[1].replayed(self._study)
        else:
            state = corrected_image(self._study, entry, lambda: self._read_cells(entry))
        self._states[entry.id] = basis, state
        return state

    def doubt_states(self) -> None:
        """After a step that failed: its changes were played, but not stored."""
        self._states = {number: (None, state) for number, (_, state) in self._states.items()}

    def _read_cells(self, entry: Input) -> pd.DataFrame:
        cells = self._study.cells(entry)
        self._cells_read.pop(entry.id, None)
        while self._cells_read and sum(self._cells_read.values()) + len(cells) > CELLS_IN_MEMORY:
            del self._cells_read[oldest := next(iter(self._cells_read))]
            self._states.pop(oldest, None)
        self._cells_read[entry.id] = len(cells)
        return cells


def key_of(entry: Input) -> str:
    """Stands for an input in addresses and in blind mode. It gives away neither name nor order."""
    return hashlib.sha256(f"{entry.id}:{entry.name}".encode()).hexdigest()[:12]


def _last_played(state: CorrectedImage) -> int:
    return state.log[-1].id if state.log else 0
