"""What every route is given, and how it answers."""

import getpass
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Query, Request, Response

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.study.store import Study
from gonadia.web.originals import Originals
from gonadia.web.outputs import Publisher
from gonadia.web.reader import Reader
from gonadia.web.session import StudySession, Unknown


class Launch:
    """One study under review. `reader` holds the defaults. If it is blind, no page can be anything else."""

    def __init__(
        self, folder: Path, publish: Callable[[Study], object], who: str | None, blind: bool
    ) -> None:
        self.session, self.originals = StudySession(folder), Originals()
        self.publisher = Publisher(self.session, publish)
        name = " ".join((who or "").split())
        self.reader = Reader(name or getpass.getuser(), blind)
        self.is_name_locked = blind and bool(name)
        with self.session.open() as study:  # a folder that is no study is refused here
            if self.session.entries:
                study.db.keep_upgrade()  # or else each request would make it anew

    def reader_called(self, name: str, blind: bool) -> Reader:
        """A blind launch keeps the first name that it is given, so nobody sees another reader's calls."""
        if self.reader.blind and name and not self.is_name_locked:
            self.reader, self.is_name_locked = Reader(name, blind=True), True
        return self.reader if self.reader.blind else Reader(name or self.reader.who, blind)

    def close(self) -> None:
        self.originals.close()
        self.publisher.catch_up()

    @contextmanager
    def slide(self, key: str, with_nuclei: bool = False) -> Iterator[CorrectedSlide]:
        with self.session.open():
            state = self.session.state(self.session.entry(key))
            if not isinstance(state, CorrectedSlide) or (with_nuclei and not state.entry.has_nuclei):
                raise Unknown(f"This image has no {'nuclei' if with_nuclei else 'tubules'}.")
            yield state

    def states(self, job: str) -> list[CorrectedImage]:
        """The study must be open."""
        return [self.session.state(entry) for entry in self.session.entries.values() if entry.job == job]


async def _launch(request: Request) -> Launch:
    launch: Launch = request.app.state.launch
    if not request.url.path.endswith("/status"):  # which a page asks for by itself
        launch.publisher.note_activity()
    return launch


async def _reader(
    request: Request, who: Annotated[str, Query(max_length=100)] = "", blind: bool = False
) -> Reader:
    request.state.reader = request.app.state.launch.reader_called(" ".join(who.split()), blind)
    return request.state.reader


App = Annotated[Launch, Depends(_launch)]
Person = Annotated[Reader, Depends(_reader)]


async def _sighted(reader: Person) -> Reader:
    reader.must_see()
    return reader


Sighted = Annotated[Reader, Depends(_sighted)]


def reply(content: object, status: int = 200) -> Response:
    return Response(
        json.dumps(content, separators=(",", ":"), allow_nan=False), status, media_type="application/json"
    )
