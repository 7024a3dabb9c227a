"""What the routes of an open study are given."""

from typing import Annotated

from fastapi import Depends, Response

from gonadia import api
from gonadia.errors import on_page
from gonadia.web.routes.context import App, Sighted, reply
from gonadia.web.workspace import OpenStudy


async def _open_study(launch: App, _: Sighted) -> OpenStudy:
    assert isinstance(launch, OpenStudy)
    return launch


Opened = Annotated[OpenStudy, Depends(_open_study)]


def reply_with_changes(outcome: api.Outcome) -> Response:
    """Say what a call has changed."""
    return reply({"changes": list(map(on_page, [*outcome.sheet_reading, *outcome.changes, *outcome.notes]))})
