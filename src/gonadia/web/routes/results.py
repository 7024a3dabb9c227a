"""Today's animals, the study's control and periods, and its report and tables."""

from contextlib import suppress
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Body, Response

from gonadia import api
from gonadia.errors import GonadiaError, OutputError
from gonadia.paths import TABLES
from gonadia.study.animals import animal_groups
from gonadia.web.days import Days
from gonadia.web.intake import Text
from gonadia.web.routes.context import reply
from gonadia.web.routes.opened import Opened, reply_with_changes
from gonadia.web.session import key_of

router = APIRouter(prefix="/api")


@router.get("/today")
def today(study: Opened) -> Response:
    with study.session.open() as opened:
        rows = Days.of(study.session, opened).today(opened)
    return reply([row | {"fields": [key_of(field.entry) for field in row["fields"]]} for row in rows])


@router.get("/results")
def results(study: Opened) -> Response:
    with suppress(OutputError):  # such as a table that is open in Excel
        study.publisher.catch_up()
    with study.changing() as folder:
        settings = api.settings(folder)
    with study.session.open() as opened:
        groups = list(dict.fromkeys(filter(None, animal_groups(opened).values())))
        held_back = [
            {"key": key_of(slide), "label": slide.file, "held_back": True}
            for slide in opened.slides()
            if slide.is_held_back
        ]
        written = [PurePosixPath(output) for output in sorted(opened.outputs.written())]
    files = [str(path) for path in written if str(path.parent) == TABLES or path.suffix == ".xlsx"]
    return reply(
        {
            "control": settings["control"],
            "periods": settings["periods"] or [],
            "has_days": study.has_days,
            "failure": study.publisher.failure,
        }
        | {"groups": groups, "held_back": held_back, "files": files, "folder": str(study.folder)}
    )


@router.post("/results")
def set_design(
    study: Opened,
    control: Annotated[Text | None, Body()] = None,
    periods: Annotated[list[tuple[Text, Text, Text]] | None, Body(max_length=50)] = None,
) -> Response:
    """Each period has a name, a first day and a last day. One of the days may be left open."""
    for name, first, last in periods or ():
        if not name.strip() or not (first or last):
            raise GonadiaError("Each period needs a name, and a first or a last day.")
    texts = None if periods is None else [f"{name}={first}..{last}" for name, first, last in periods]
    with study.changing() as folder:
        return reply_with_changes(api.report(folder, control=control, periods=texts))
