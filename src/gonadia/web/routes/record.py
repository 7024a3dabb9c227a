"""What a study has been told: its animals and groups, and which image shows which animal on which day."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Header, Request, Response
from fastapi.concurrency import run_in_threadpool

from gonadia import api
from gonadia.study.animals import animal_groups
from gonadia.study.removal import removed_rows
from gonadia.web import uploads
from gonadia.web.intake import Text
from gonadia.web.intake_analysis import check_date
from gonadia.web.routes.context import Person, reply
from gonadia.web.routes.opened import Opened, reply_with_changes
from gonadia.web.session import key_of

router = APIRouter(prefix="/api")


@router.get("/animals")
def animals(study: Opened) -> Response:
    with study.session.open() as opened:
        images = Counter(sample.animal for sample in opened.samples().values())
        groups = animal_groups(opened)
    return reply([{"animal": name, "group": group, "images": images[name]} for name, group in groups.items()])


@router.post("/animals")
def set_animals(
    study: Opened,
    reader: Person,
    groups: Annotated[dict[Text, Text] | None, Body()] = None,
    drop: Annotated[list[Text] | None, Body()] = None,
) -> Response:
    with study.changing() as folder:
        return reply_with_changes(api.set_animals(folder, groups, drop=drop or (), who=reader.who))


@router.put("/animals")
async def read_sheet(
    study: Opened, reader: Person, request: Request, name: str, content_length: Annotated[int, Header()] = 0
) -> Response:
    """The sheet is kept among the uploads, as the record of what was said."""
    sheet = await uploads.store(uploads.new_batch(study.folder), name, content_length, request.stream())

    def read() -> api.Outcome:
        with study.changing() as folder:
            return api.set_animals(folder, sheet=sheet, who=reader.who)

    return reply_with_changes(await run_in_threadpool(read))


@router.get("/inputs")
def inputs(study: Opened) -> Response:
    """The newest first, and those that were taken out."""
    with study.session.open() as opened:
        samples, entries = (
            opened.samples(),
            sorted(study.session.entries.values(), key=lambda entry: -entry.id),
        )
        duplicates, failures = opened.duplicates(), opened.failures()
        removed = [row for row in removed_rows(opened) if row["kind"] != "score"]
    rows = [
        {"key": key_of(entry), "file": entry.file, "page": entry.noun, "run": entry.run}
        | {"um_per_px": entry.um_per_px, "duplicate_of": duplicates.get(entry.id)}
        | {name: getattr(samples.get(entry.id), name, None) for name in ("animal", "date")}
        for entry in entries
    ]
    failed = [{"file": row["file"], "path": str(row["path"]), "cause": row["cause"]} for row in failures]
    return reply({"images": rows, "removed": removed, "failed": failed})


@router.post("/inputs/describe")
def describe(
    study: Opened,
    reader: Person,
    file: Annotated[str, Body()],
    animal: Annotated[Text, Body()],
    date: Annotated[Text, Body()],
) -> Response:
    check_date(file, date)
    with study.changing() as folder:
        return reply_with_changes(
            api.describe(folder, {file: {"animal": animal, "date": date}}, who=reader.who)
        )


@router.post("/inputs/remove")
def remove(
    study: Opened, reader: Person, file: Annotated[str, Body()], why: Annotated[Text, Body()] = ""
) -> Response:
    with study.changing() as folder:
        return reply_with_changes(api.remove(folder, [file], who=reader.who, why=why))


@router.post("/inputs/forget")
def forget_failure(study: Opened, path: Annotated[str, Body(embed=True)]) -> Response:
    """Clear a file that failed from the report."""
    with study.session.open() as opened:
        opened.forget_failed_file(Path(path))
    return reply({"changes": []})


@router.post("/inputs/restore")
def restore(
    study: Opened, reader: Person, file: Annotated[str, Body()] = "", animal: Annotated[str, Body()] = ""
) -> Response:
    """An image, or else an animal."""
    with study.changing() as folder:
        return reply_with_changes(
            api.restore(folder, [file] if file else [], animals=[] if file else [animal], who=reader.who)
        )
