"""The study, as the app works on it."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import last_id
from gonadia.corrections.reviewed import corrected_image
from gonadia.study.database import StudyInUse
from gonadia.study.store import Input, Study, open_study
from gonadia.web.errors import Unknown
from gonadia.web.tasks import Task

CELLS_IN_MEMORY = 2_000_000


class StudySession:
    """Opens the study for one request at a time, so that other commands can use it in between.

    Calls and their indexes stay in memory for as long as the study shows that they are current.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: dict[str, Input] = {}  # by key, as of the last opening
        self.task: Task | None = None  # the running one, or else the last
        self._lock = threading.Lock()
        self._states: dict[int, tuple[object, CorrectedImage]] = {}
        self._cells_read: dict[int, int] = {}  # how many, by input, the oldest first

    @contextmanager
    def open(self) -> Iterator[Study]:
        with self.changing(), open_study(self.folder) as self._study:
            self.entries = {key_of(entry): entry for entry in self._study.inputs()}
            yield self._study

    @contextmanager
    def changing(self) -> Iterator[Path]:
        """Yield the folder and keep other requests out, for a short call that opens the study itself."""
        with self._lock:
            if self.task and self.task.is_running:
                raise StudyInUse(f"{self.folder}: another command is using this study")
            yield self.folder

    def start(self, title: str, page: str, work: Callable[[Task], list[str]]) -> None:
        """Begin a long call. Until it has finished, each request for the study is refused at once."""
        with self.changing():
            self.task = Task(title, page, work)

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

    def image(self, key: str) -> CorrectedImage:
        return self.state(self.entry(key))

    def states(self, job: str) -> list[CorrectedImage]:
        return [self.state(entry) for entry in self.entries.values() if entry.job == job]

    def slides(self, job: str = "") -> list[CorrectedSlide]:
        """The slides of one job, or of all."""
        entries = (own for own in self.entries.values() if own.noun == "slide" and job in ("", own.job))
        return [state for state in map(self.state, entries) if isinstance(state, CorrectedSlide)]

    @contextmanager
    def slide(self, key: str, with_nuclei: bool = False) -> Iterator[CorrectedSlide]:
        """Open the study, and yield one slide."""
        with self.open():
            state = self.image(key)
            if not isinstance(state, CorrectedSlide) or (with_nuclei and not state.entry.has_nuclei):
                raise Unknown(f"This image has no {'nuclei' if with_nuclei else 'tubules'}.")
            yield state

    def doubt_states(self) -> None:
        """Call this after a step has failed. Its changes are in memory, but were not stored."""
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
    """An input's key in addresses and in blind mode. It gives away neither its name nor its order."""
    return hashlib.sha256(f"{entry.id}:{entry.name}".encode()).hexdigest()[:12]


def _last_played(state: CorrectedImage) -> int:
    return state.log[-1].id if state.log else 0
