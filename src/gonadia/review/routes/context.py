"""What every route is given, and how it answers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request, Response

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.review.originals import Originals
from gonadia.review.outputs import Publisher
from gonadia.review.reader import Reader
from gonadia.review.session import StudySession, Unknown


@dataclass(frozen=True)
class Launch:
    """`reader` holds the defaults. If it is blind, no page can be anything else."""

    desk: StudySession
    originals: Originals
    publisher: Publisher
    reader: Reader

    @contextmanager
    def slide(self, key: str, with_nuclei: bool = False) -> Iterator[CorrectedSlide]:
        with self.desk.open():
            state = self.desk.state(self.desk.entry(key))
            if not isinstance(state, CorrectedSlide) or (with_nuclei and not state.entry.has_nuclei):
                raise Unknown(f"This image has no {'nuclei' if with_nuclei else 'tubules'}.")
            yield state

    def states(self, job: str) -> list[CorrectedImage]:
        """The study must be open."""
        return [self.desk.state(entry) for entry in self.desk.entries.values() if entry.job == job]


async def _launch(request: Request) -> Launch:
    launch: Launch = request.app.state.launch
    if not request.url.path.endswith("/status"):  # which a page asks for by itself
        launch.publisher.note_activity()
    return launch


async def _reader(
    request: Request, who: Annotated[str, Query(max_length=100)] = "", blind: bool = False
) -> Reader:
    usual: Reader = request.app.state.launch.reader
    request.state.reader = Reader(" ".join(who.split()) or usual.who, blind or usual.blind)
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
