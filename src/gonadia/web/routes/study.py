"""The study as a whole: its images and which of them count, its files, and finding images that have moved."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Response
from fastapi.responses import FileResponse

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.drawing.colours import colours_for
from gonadia.errors import GonadiaError, OutputError
from gonadia.report.quality_section import GLOSSARY
from gonadia.study.acceptance import set_accepted
from gonadia.study.animals import animal_groups
from gonadia.study.records import SlideInput
from gonadia.study.relink import relink_images
from gonadia.study.simulated import simulated_inputs
from gonadia.study.store import Input, Row
from gonadia.web.changes import Conflict
from gonadia.web.reader import Reader
from gonadia.web.routes.context import App, Launch, Person, Sighted, reply
from gonadia.web.session import Unknown, key_of

router = APIRouter()
_INERT = "sandbox allow-downloads; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@router.get("/api/study")
def overview(app: App, reader: Person) -> Response:
    with app.session.open() as study:
        runs, samples, groups = study.runs(), study.samples(), animal_groups(study)
        has_metestrus = any(run["settings"].get("stages") == 4 for run in runs)
        entries, images = list(app.session.entries.values()), []
        for entry in sorted(entries, key=key_of) if reader.blind else entries:
            images.append(_summary(app.session.state(entry), reader))
            if entry.id in samples and not reader.blind:
                sample = samples[entry.id]
                images[-1] |= {"animal": sample.animal, "date": sample.date, "group": groups[sample.animal]}
        newest = {entry.job: entry for entry in sorted(entries, key=lambda entry: entry.run)}
        return reply(
            {
                "name": "" if reader.blind else study.folder.resolve().name,
                "who": app.reader.who,
                "always_blind": app.reader.blind,
                "is_name_locked": app.is_name_locked,
                "simulated": bool(simulated_inputs(study)),
                "control": None if reader.blind else study.setting("control"),
                "jobs": [_scheme(newest[job], has_metestrus) for job in sorted(newest)],
                "images": images,
                "glossary": GLOSSARY["day"] | GLOSSARY["tubule"] | GLOSSARY["smear"] | GLOSSARY["type"],
            }
        )


def _summary(state: CorrectedImage, reader: Reader) -> Row:
    entry, calls = state.entry, [call for _, call in state.calls()]
    verdicts = [reader.verdict(call) for call in calls]
    counted = [verdict for verdict in verdicts if not verdict.get("excluded")]
    stages: dict[str, int] = {}
    for verdict in counted:
        if verdict["call"]:
            stages[verdict["call"]] = stages.get(verdict["call"], 0) + 1
    return {
        "key": key_of(entry),
        "label": reader.label(entry),
        "job": entry.job,
        "missing": not entry.path.exists(),
        "has_nuclei": entry.has_nuclei,
        "held_back": isinstance(entry, SlideInput) and entry.is_held_back and not reader.blind,
        "total": len(counted),
        "reviewed": sum(verdict["reviewed"] for verdict in counted),
        "flagged": sum(bool(verdict.get("flags")) and not verdict["reviewed"] for verdict in counted),
        "stages": stages,
    }


def _scheme(entry: Input, has_metestrus: bool) -> Row:
    stages = [stage for stage in entry.stages if has_metestrus or stage != "metestrus"]
    return {
        "title": entry.title,
        "scheme": entry.scheme,
        "job": entry.job,
        "stages": _coloured([*stages, entry.no_stage]),
        "types": _coloured(entry.cell_types),
    }


def _coloured(names: list[str]) -> list[tuple[str, str]]:
    return [(name, "#" + bytes(colour).hex()) for name, colour in colours_for(names).items()]


@router.post("/api/images/{key}/accepted")
def accept(
    app: App,
    reader: Sighted,
    key: str,
    accepted: Annotated[bool, Body()],
    run: Annotated[int, Body()],
    why: Annotated[str, Body(max_length=2000)] = "",
) -> Response:
    """`run` is the analysis that the page shows."""
    with app.session.open() as study:
        slide = app.session.entry(key)
        if slide.run != run:
            raise Conflict("This slide has been analysed anew. Nothing was saved: reload the page.")
        if not (isinstance(slide, SlideInput) and slide.doubts):
            raise GonadiaError("This image is not in doubt, so it counts already.")
        study.history.who, study.history.why = reader.who, why.strip()
        set_accepted(study, slide, accepted)
    _publish_now(app)
    return reply({"accepted_by": (slide.accepted_by or reader.who) if accepted else ""})


@router.post("/api/relink")
def relink(
    app: App, reader: Person, folder: Annotated[str, Body(embed=True, pattern=r"^[^\x00]+$")]
) -> Response:
    """Only a file with the very content that was analysed is taken, so this reveals no other."""
    try:
        place = Path(folder.strip().strip('"')).expanduser().absolute()
    except RuntimeError as error:
        raise GonadiaError(f"{folder}: no such file or folder") from error
    with app.session.open() as study:
        found = relink_images(study, place)
    if found.found:
        _publish_now(app)  # the report lacks the pictures of an image that was missing
    return reply({"relinked": len(found.relinked), "found": len(found.found), "missing": len(found.missing)})


def _publish_now(app: Launch) -> None:
    with suppress(OutputError):  # the page's header shows it
        app.publisher.catch_up()


@router.get("/files/{output:path}")
def output_file(app: App, reader: Sighted, output: str) -> Response:
    """A file that gonadia wrote, brought up to date first."""
    app.publisher.catch_up()
    with app.session.open() as study:
        is_ours = output in study.outputs.written()
    path = written_file(app.session.folder, output if is_ours else "")
    return FileResponse(path, headers={"content-security-policy": _INERT})


def written_file(folder: Path, output: str) -> Path:
    path = (folder / output).resolve()
    if not (path.is_relative_to(folder.resolve()) and path.is_file()):
        raise Unknown("The study has no such file.")
    return path
