"""Keep the tables and the report in step with the corrections, without making anybody wait for them."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.errors import GonadiaError
from gonadia.study.store import Study
from gonadia.web.session import StudySession

PAUSE_S = 10
CELLS_PER_S = 5000  # a large slide takes long to write, so the pause before it is longer


class _Wanted(BaseException):
    """The person is back. It is no `Exception`, which the readers of images would take for a bad file."""


class Publisher:
    """A correction is stored at once. The files that follow from it are written when the person pauses."""

    def __init__(self, session: StudySession, publish: Callable[[Study], object]) -> None:
        self._session, self._publish = session, publish
        self.failure = ""
        self._pause_s: float | None = PAUSE_S  # None while there is nothing to write
        self._last_seen = time.monotonic()

    def note_activity(self) -> None:
        self._last_seen = time.monotonic()

    def note_change(self, state: CorrectedImage) -> None:
        self._pause_s = max(self._pause_s or 0, PAUSE_S + state.cell_count / CELLS_PER_S)

    def catch_up(self, checkpoint: Callable[[], None] = lambda: None) -> None:
        with self._session.open() as study:
            self._pause_s, study.checkpoint = None, checkpoint
            if study.db.files_lag:
                try:
                    self._publish(study)
                except (GonadiaError, OSError, sqlite3.Error) as error:
                    self.failure = str(error)
                    raise
            self.failure = ""

    def catch_up_in_a_pause(self) -> None:
        """It gives way to the next request, and goes on in the next pause."""
        if self._pause_s is None or time.monotonic() - self._last_seen <= self._pause_s:
            return
        self.note_activity()
        pause_s, last_seen = self._pause_s, self._last_seen

        def give_way() -> None:
            if self._last_seen != last_seen:
                self._pause_s = pause_s
                raise _Wanted

        with suppress(_Wanted, GonadiaError, OSError, sqlite3.Error):  # the page shows a failure
            self.catch_up(give_way)
