"""What a study is told: its animals and groups, which image shows which, and what to compare."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from fastapi.concurrency import run_in_threadpool

from gonadia import api
from gonadia.errors import GonadiaError, OutputError, on_page
from gonadia.paths import TABLES
from gonadia.study.animals import animal_groups
from gonadia.study.removal import removed_rows
from gonadia.web import uploads
from gonadia.web.intake import Text
from gonadia.web.intake_analysis import check_date
from gonadia.web.reader import key_of
from gonadia.web.routes.context import SIGHTED, App, OpenStudy, Person, Words, reply

router = APIRouter(prefix="/api", dependencies=[SIGHTED])


def _run(app: OpenStudy, command: Callable[..., api.Outcome], *given: Any, **options: Any) -> Response:
    """Run a function of `gonadia.api` on the study, and say what it has changed."""
    with app.changing() as folder:
        outcome = command(folder, *given, **options)
    return reply({"changes": list(map(on_page, [*outcome.sheet_reading, *outcome.changes, *outcome.notes]))})


@router.get("/animals")
def animals(app: App) -> Response:
    with app.open() as study:
        images = Counter(sample.animal for sample in study.samples().values())
        groups = animal_groups(study)
    return reply([{"animal": name, "group": group, "images": images[name]} for name, group in groups.items()])


@router.post("/animals")
def set_animals(
    app: App,
    reader: Person,
    groups: Annotated[dict[Text, Text] | None, Body()] = None,
    drop: Annotated[list[Text] | None, Body()] = None,
) -> Response:
    return _run(app, api.set_animals, groups, drop=drop or (), who=reader.who)


@router.put("/animals")
async def read_sheet(app: App, reader: Person, request: Request, name: str) -> Response:
    """Read a sheet of animals. It is kept among the uploads, as the record of what was said."""
    sheet = await uploads.store(uploads.new_batch(app.folder), name, request)
    return await run_in_threadpool(_run, app, api.set_animals, sheet=sheet, who=reader.who)


@router.get("/inputs")
def inputs(app: App) -> Response:
    """The study's images, with the newest first, and those that were taken out or failed."""
    with app.open() as study:
        samples, duplicates, failures = study.samples(), study.duplicates(), study.failures()
        removed = [row for row in removed_rows(study) if row["kind"] != "score"]
    rows = [
        {"key": key_of(entry), "file": entry.file, "page": entry.noun, "run": entry.run}
        | {"um_per_px": entry.um_per_px, "duplicate_of": duplicates.get(entry.id)}
        | {name: getattr(samples.get(entry.id), name, None) for name in ("animal", "date")}
        for entry in sorted(app.entries.values(), key=lambda entry: -entry.id)
    ]
    failed = [{"file": row["file"], "path": str(row["path"]), "cause": row["cause"]} for row in failures]
    return reply({"images": rows, "removed": removed, "failed": failed})


@router.post("/inputs/describe")
def describe(app: App, reader: Person, file: Words, animal: Words, date: Words) -> Response:
    check_date(file, date)
    return _run(app, api.describe, {file: {"animal": animal, "date": date}}, who=reader.who)


@router.post("/inputs/remove")
def remove(app: App, reader: Person, file: Words, why: Words = "") -> Response:
    return _run(app, api.remove, [file], who=reader.who, why=why)


@router.post("/inputs/forget")
def forget_failure(app: App, path: Words) -> None:
    """Clear a file that failed from the report."""
    with app.open() as study:
        study.forget_failed_file(Path(path))


@router.post("/inputs/restore")
def restore(app: App, reader: Person, file: Words = "", animal: Words = "") -> Response:
    """Put back an image, or else an animal."""
    return _run(app, api.restore, [file] if file else [], animals=[] if file else [animal], who=reader.who)


@router.get("/results")
def results(app: App) -> Response:
    with suppress(OutputError):  # such as a table that is open in Excel
        app.catch_up()
    with app.open() as study:
        written = map(PurePosixPath, sorted(study.outputs.written()))
        about = {
            "control": study.setting("control"),
            "periods": study.setting("periods", []),
            "groups": list(dict.fromkeys(filter(None, animal_groups(study).values()))),
            "files": [str(path) for path in written if str(path.parent) == TABLES or path.suffix == ".xlsx"],
        }
    return reply(about | {"has_days": app.has_days, "failure": app.failure, "folder": str(app.folder)})


@router.post("/results")
def set_design(
    app: App,
    control: Annotated[Text | None, Body()] = None,
    periods: Annotated[list[tuple[Text, Text, Text]] | None, Body(max_length=50)] = None,
) -> Response:
    """Each period has a name, a first day and a last day. One of the days may be left open."""
    if not all(name.strip() and (first or last) for name, first, last in periods or ()):
        raise GonadiaError("Each period needs a name, and a first or a last day.")
    texts = None if periods is None else [f"{name}={first}..{last}" for name, first, last in periods]
    return _run(app, api.report, control=control, periods=texts)
