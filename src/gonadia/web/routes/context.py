"""What every route is given, and how it answers."""

import json
import time
from typing import Annotated

from fastapi import Body, Depends, Query, Request, Response

from gonadia.web.open_study import OpenStudy
from gonadia.web.reader import Reader

Offset = Annotated[int, Query(ge=0)]
Words = Annotated[str, Body(embed=True, max_length=2000)]  # a text in the body of a request


async def _study(request: Request) -> OpenStudy:
    if not request.url.path.endswith("/status"):  # a page asks for that by itself
        request.app.state.study.last_request = time.monotonic()
    return request.app.state.study


async def _reader(
    request: Request, who: Annotated[str, Query(max_length=100)] = "", blind: bool = False
) -> Reader:
    request.state.reader = request.app.state.study.reader_called(" ".join(who.split()), blind)
    return request.state.reader


App = Annotated[OpenStudy, Depends(_study)]
Person = Annotated[Reader, Depends(_reader)]


async def _sighted(reader: Person) -> Reader:
    reader.must_see()
    return reader


SIGHTED = Depends(_sighted)  # a route or a router that has it refuses a blind reader
Sighted = Annotated[Reader, SIGHTED]


def reply(content: object) -> Response:
    """Answer in JSON. FastAPI's own encoder is too slow for outlines, and fails on some file names."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return Response(text, media_type="application/json")


def reply_with_picture(jpeg: bytes) -> Response:
    """The browser may keep it, because a picture's address changes whenever the picture does."""
    return Response(jpeg, media_type="image/jpeg", headers={"cache-control": "private, max-age=3600"})
