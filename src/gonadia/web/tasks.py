"""Run one long job of a study, such as an analysis, in the background."""

import logging
import threading
from collections.abc import Callable

from gonadia import api
from gonadia.errors import on_page
from gonadia.outputs.record_tables import held_back_slides
from gonadia.pipeline.progress import Stop, check_stop
from gonadia.study.store import Row, open_study
from gonadia.web.errors import message_and_status

LINES_SHOWN = 8


class Task(api.Progress):
    """`work` is given the task as its progress, and returns sentences that say what it did.

    The study's pages wait meanwhile. `page` is the one to show afterwards.
    """

    def __init__(self, title: str, page: str, work: Callable[["Task"], list[str]]) -> None:
        self.title, self.page = title, page
        self._state: Row = {"done": 0, "total": 0, "step": "", "lines": [], "summary": [], "error": ""}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def status(self) -> Row:
        running = {"is_running": self.is_running, "is_stopping": self._stopping.is_set()}
        return {"title": self.title, "page": self.page} | running | self._state

    def stop(self, wait: bool = False) -> None:
        self._stopping.set()
        if wait:
            self._thread.join()

    def should_stop(self) -> bool:
        return self._stopping.is_set()

    def begin(self, job: str, inputs: int) -> None:
        self._state |= {"done": 0, "total": inputs}

    def tiles(self, step: str, done: int, total: int) -> None:
        self._state["step"] = f"{step}: {done:,} of {total:,} tiles"

    def finished(self, file: str, summary: str) -> None:
        self._state |= {"done": self._state["done"] + 1, "step": ""}
        self.note(f"{file}: " + summary)

    def unchanged(self, file: str) -> None:
        self.finished(file, "analysed already")

    def failed(self, file: str, cause: str) -> None:
        self.finished(file, cause)

    def note(self, text: str) -> None:
        self._state["lines"] = [*self._state["lines"], on_page(text)][-LINES_SHOWN:]

    def say(self, text: str) -> None:
        """Training reports through this, and can be stopped only here."""
        self.note(text)
        check_stop(self)

    def _run(self, work: Callable[["Task"], list[str]]) -> None:
        try:
            self._state["summary"] = [on_page(line) for line in work(self)]
        except Stop:
            self._state["summary"] = ["Stopped."]
        except Exception as error:
            self._state["error"], status = message_and_status(error)
            if status == 500:
                logging.getLogger(__name__).exception("%s failed", self.title)


def summary_of(outcome: api.Outcome) -> list[str]:
    """What an analysis did, in sentences."""
    given = {*outcome.analysed, *outcome.unchanged}
    with open_study(outcome.folder) as study:
        firsts = study.duplicates()
        twice = {own.file: firsts[own.id] for own in study.inputs() if own.id in firsts and own.file in given}
        notes = [f"{own.file}: {note}" for own in study.slides() if own.file in given for note in own.notes]
    copies = outcome.copies | twice
    counts = {
        "Analysed": [file for file in outcome.analysed if file not in twice],
        "Analysed already": outcome.unchanged,
    }
    return [
        *(["Stopped. What was finished is kept."] if outcome.stopped else []),
        *(f"{what}: {len(own):,}." for what, own in counts.items() if own),
        *(f"{file} was not analysed: {on_page(cause)}." for file, cause in outcome.failed.items()),
        *(f"{file} is the same picture as {first}, which counts instead." for file, first in copies.items()),
        *notes,
        *(f"{file} was taken out of the study. Put it back in the image list." for file in outcome.removed),
        *(f"{file} replaces an earlier result." for file in outcome.replaced),
        *(
            f"{file} is held back from the group results. Open it under Review to see why, and to accept it."
            for file in held_back_slides(outcome.tables).file
            if file in outcome.analysed
        ),
        *outcome.joined,
        *outcome.notes,
    ]
