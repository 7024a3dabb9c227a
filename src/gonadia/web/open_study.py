"""A study that the app serves.

It is opened for one request at a time, so that other commands can use it in between. Its calls stay in
memory while they are current. A correction is stored at once, and the tables follow when the person pauses.
"""

import getpass
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from fastapi import HTTPException

from gonadia.api.publishing import publish
from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import last_id
from gonadia.corrections.reviewed import corrected_image
from gonadia.corrections.steps import Step, record
from gonadia.errors import GonadiaError, on_page
from gonadia.pipeline.progress import Stop
from gonadia.study.database import StudyInUse
from gonadia.study.store import Input, Study, open_study
from gonadia.web.display import Channel
from gonadia.web.originals import Originals
from gonadia.web.reader import Reader, key_of
from gonadia.web.tasks import Task

CELLS_IN_MEMORY = 2_000_000
PAUSE_S = 10
FAILURES = GonadiaError, OSError, sqlite3.Error  # such as a table that is open in Excel


class OpenStudy:
    """One study and its caches. `reader` is the default person; if they are blind, every page is blind."""

    def __init__(self, folder: Path, who: str | None, blind: bool = False) -> None:
        self.folder, self.originals = folder, Originals()
        self.entries: dict[str, Input] = {}  # by key, as of the last opening
        self.task: Task | None = None  # the running one, or else the last
        self._lock = threading.Lock()
        self._states: dict[int, tuple[object, CorrectedImage]] = {}
        self._cells_read: dict[int, int] = {}  # how many, by input, the oldest first
        self.failure = ""  # why the tables could not be written the last time
        self.last_request: float | None = time.monotonic()  # None once the pause after it has been used
        self.usual_channels: dict[tuple[int, int], list[Channel]] = {}  # by input and run
        self.has_days = True  # false once it has been seen to hold only slides
        name = " ".join((who or "").split())
        self.reader = Reader(name or getpass.getuser(), blind)
        self.is_name_locked = blind and bool(name)
        with self.open() as study:  # a folder that is no study is refused here
            if self.entries:
                study.db.keep()  # or else each request would upgrade an older study anew

    def reader_called(self, name: str, blind: bool) -> Reader:
        """The person behind a request. `--blind` keeps its first name, so nobody sees another's readings."""
        if self.reader.blind and name and not self.is_name_locked:
            self.reader, self.is_name_locked = Reader(name, blind=True), True
        return self.reader if self.reader.blind else Reader(name or self.reader.who, blind)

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
            raise HTTPException(404, "The study has no such image.")
        return self.entries[key]

    def state(self, entry: Input) -> CorrectedImage:
        """Return an image with its corrections, from memory if that is current. The study must be open."""
        basis = entry, self._study.markers(entry)
        kept_basis, state = self._states.get(entry.id, (None, None))
        last_played = state.log[-1].id if state and state.log else 0
        if state and kept_basis == basis and last_played == last_id(self._study, entry):
            return state
        if isinstance(state, CorrectedSlide) and state.entry == entry:  # its cells are not read again
            state = CorrectedSlide(self._study, state.model)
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
                raise HTTPException(404, f"This image has no {'nuclei' if with_nuclei else 'tubules'}.")
            yield state

    @contextmanager
    def recording(self, reader: Reader, why: str) -> Iterator[Step]:
        """Yield a step of the audit trail. The study must be open."""
        try:
            with record(self._study, who=reader.who, why=why, blind=reader.blind, load=self.state) as step:
                yield step
        except BaseException:  # its changes are in memory, but were not stored
            self._states = {number: (None, state) for number, (_, state) in self._states.items()}
            raise

    def _read_cells(self, entry: Input) -> pd.DataFrame:
        cells = self._study.cells(entry)
        self._cells_read.pop(entry.id, None)
        while self._cells_read and sum(self._cells_read.values()) + len(cells) > CELLS_IN_MEMORY:
            del self._cells_read[oldest := next(iter(self._cells_read))]
            self._states.pop(oldest, None)
        self._cells_read[entry.id] = len(cells)
        return cells

    def close(self) -> None:
        """Stop a running task, and bring the tables and the report up to date."""
        if self.task:
            self.task.stop(wait=True)
        self.originals.close()
        self.catch_up()

    def catch_up(self, checkpoint: Callable[[], None] = lambda: None) -> None:
        with self.open() as study:
            study.checkpoint = checkpoint
            if study.db.files_lag:
                try:
                    publish(study)
                except FAILURES as error:
                    self.failure = on_page(error)
                    raise
            self.failure = ""

    def catch_up_in_a_pause(self) -> None:
        """Write the tables if the person has paused. A new request stops this until the next pause."""

        def give_way() -> None:
            if self.last_request is not None:
                raise Stop

        if self.last_request is not None and time.monotonic() - self.last_request > PAUSE_S:
            self.last_request = None
            with suppress(Stop, *FAILURES):  # the page shows a failure
                self.catch_up(give_way)
