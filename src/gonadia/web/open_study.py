"""A study that the app serves.

A correction is stored at once. The tables and the report follow when the person pauses.
"""

import getpass
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gonadia.api.publishing import publish
from gonadia.errors import GonadiaError, on_page
from gonadia.pipeline.progress import Stop
from gonadia.web.display import Channel
from gonadia.web.originals import Originals
from gonadia.web.reader import Reader
from gonadia.web.session import StudySession

PAUSE_S = 10
FAILURES = GonadiaError, OSError, sqlite3.Error  # such as a table that is open in Excel


class OpenStudy(StudySession):
    """`reader` is the default person. If that reader is blind, every page is blind."""

    def __init__(self, folder: Path, who: str | None, blind: bool = False) -> None:
        super().__init__(folder)
        self.originals = Originals()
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
        """A blind launch keeps the first name that it is given, so nobody sees another reader's calls."""
        if self.reader.blind and name and not self.is_name_locked:
            self.reader, self.is_name_locked = Reader(name, blind=True), True
        return self.reader if self.reader.blind else Reader(name or self.reader.who, blind)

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
        """The next request breaks off the writing, which begins again in the next pause."""

        def give_way() -> None:
            if self.last_request is not None:
                raise Stop

        if self.last_request is not None and time.monotonic() - self.last_request > PAUSE_S:
            self.last_request = None
            with suppress(Stop, *FAILURES):  # the page shows a failure
                self.catch_up(give_way)
