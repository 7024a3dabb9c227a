"""The study as a whole: its images and which of them count, its files, and finding images that have moved."""

from collections import Counter
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Response
from fastapi.responses import FileResponse

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.drawing.colours import as_hex, colours_for
from gonadia.report.quality_section import GLOSSARY
from gonadia.study.acceptance import set_accepted
from gonadia.study.animals import animal_groups, stored_scores
from gonadia.study.database import StudyInUse
from gonadia.study.identity.relink import relink_images
from gonadia.study.records import SlideInput
from gonadia.study.store import Input, Row
from gonadia.testis.protocol import TYPE_NAMES
from gonadia.web.reader import Reader, key_of
from gonadia.web.routes.context import App, Person, Sighted, Words, reply
from gonadia.web.routes.folders import Folder, typed_path
from gonadia.web.routes.smears import HEAT_MAP

router = APIRouter()
_INERT = "sandbox allow-downloads; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@router.get("/api/study")
def overview(app: App, reader: Person) -> Response:
    with app.open() as study:
        runs, samples, groups = study.runs(), study.samples(), animal_groups(study)
        has_metestrus = any(run["settings"].get("stages") == 4 for run in runs)
        entries, images = list(app.entries.values()), []
        for entry in sorted(entries, key=key_of) if reader.blind else entries:
            images.append(_summary(app.state(entry), reader))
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
                "simulated": bool(study.simulated_inputs()),
                "control": None if reader.blind else study.setting("control"),
                "jobs": [_scheme(newest[job], has_metestrus) for job in sorted(newest)],
                "images": images,
                "glossary": GLOSSARY["day"] | GLOSSARY["tubule"] | GLOSSARY["smear"] | TYPE_NAMES,
            }
        )


def _summary(state: CorrectedImage, reader: Reader) -> Row:
    entry, calls = state.entry, [call for _, call in state.calls()]
    verdicts = [reader.verdict(call) for call in calls]
    counted = [verdict for verdict in verdicts if not verdict.get("excluded")]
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
        "stages": Counter(verdict["call"] for verdict in counted if verdict["call"]),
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
    return [(name, as_hex(colour)) for name, colour in colours_for(names).items()]


@router.post("/api/images/{key}/accepted")
def accept(
    app: App,
    reader: Sighted,
    key: str,
    accepted: Annotated[bool, Body()],
    run: Annotated[int, Body()],
    why: Words = "",
) -> Response:
    """Accept a slide that is in doubt, or hold it back. `run` is the analysis that the page shows."""
    with app.open() as study:
        slide = app.entry(key)
        if slide.run != run:
            raise HTTPException(409, "This slide has been analysed anew. Nothing was saved: reload the page.")
        study.history.who, study.history.why = reader.who, why.strip()
        set_accepted(study, slide.file, accepted)
        return reply({"accepted_by": next(own.accepted_by for own in study.slides() if own.id == slide.id)})


@router.post("/api/relink")
def relink(app: App, reader: Person, folder: Folder) -> Response:
    """Find moved images by their content. The answer has only counts, so a blind reader may ask too."""
    with app.open() as study:
        found = relink_images(study, typed_path(folder))
    return reply({"relinked": len(found.relinked), "found": len(found.found), "missing": len(found.missing)})


@router.get("/files/{output:path}")
def output_file(app: App, reader: Sighted, output: str) -> Response:
    """A file that gonadia wrote. It is brought up to date first, but a heat map never needs that."""
    if not output.endswith(HEAT_MAP):
        app.catch_up()
    with app.open() as study:
        is_ours, path = output in study.outputs.written(output), (app.folder / output).resolve()
    if not (is_ours and path.is_relative_to(app.folder.resolve()) and path.is_file()):
        raise HTTPException(404, "The study has no such file.")
    return FileResponse(path, headers={"content-security-policy": _INERT})


@router.get("/api/task")
def task(app: App, reader: Person) -> Response:
    """The study's name, and its running or last task. This answers even while the study is in use."""
    with suppress(StudyInUse), app.open() as study:
        app.has_days = not study.slides() or bool(study.smears() or stored_scores(study))
    status = app.task and app.task.status()
    if status and reader.blind:
        status |= {"lines": [], "summary": [], "error": ""}  # these name files
    return reply({"name": "" if reader.blind else app.folder.name, "has_days": app.has_days, "task": status})
