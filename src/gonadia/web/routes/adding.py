"""Add images to a study: take them in, ask what their files do not say, and analyse them."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Header, Query, Request, Response

from gonadia.errors import GonadiaError
from gonadia.study.animals import animal_groups, stored_scores
from gonadia.study.database import StudyInUse
from gonadia.study.records import SMEAR_JOB
from gonadia.web import uploads
from gonadia.web.intake import (
    Answers,
    Text,
    changing_intake,
    leave_out,
    put_back,
    read_intake,
    source_of,
    still_waiting,
)
from gonadia.web.intake_analysis import analyse_waiting, hand_in
from gonadia.web.intake_files import add_analysed, add_images, change_job, job_titles
from gonadia.web.previews import MAX_FIELD_PX, preview
from gonadia.web.routes.context import App, reply
from gonadia.web.routes.folders import Folder, typed_path
from gonadia.web.routes.opened import Opened
from gonadia.web.session import Unknown
from gonadia.web.workspace import OpenStudy

router = APIRouter(prefix="/api")


@router.get("/intake")
def waiting(study: Opened) -> Response:
    with study.session.open() as opened:
        animals, intake, samples = animal_groups(opened), still_waiting(opened), opened.samples()
        done: dict[str, list[str]] = {}  # the animals that have an image of this job, by day
        for entry in study.session.entries.values():
            if entry.job == intake.job and (sample := samples.get(entry.id)):
                done.setdefault((sample.date or "") if entry.is_day_of_cycle else "", []).append(
                    sample.animal
                )
    limits = {"max_upload_bytes": uploads.MAX_UPLOAD_BYTES, "max_field_px": MAX_FIELD_PX}
    return reply(
        intake.model_dump()
        | limits
        | {"jobs": list(job_titles().items()), "animals": list(animals), "done": done}
    )


@router.post("/intake")
def answer(
    study: Opened,
    job: Annotated[str | None, Body()] = None,
    rack: Annotated[list[Text] | None, Body(max_length=5000)] = None,
    answers: Annotated[dict[str, Answers] | None, Body()] = None,
    discarded: Annotated[list[str] | None, Body()] = None,
    restored: Annotated[bool, Body()] = False,
) -> Response:
    """Change what is given. `answers` go by the id of an image."""
    with study.changing() as folder, changing_intake(folder) as intake:
        intake.rack = intake.rack if rack is None else rack
        intake.images = [
            image.model_copy(update=vars(answers[image.id])) if answers and image.id in answers else image
            for image in intake.images
        ]
        if discarded:
            leave_out(folder, intake, discarded)
        if restored:
            put_back(intake)
        if job and job != intake.job:
            change_job(folder, intake, job)
    return reply({})


@router.post("/uploads")
def begin_upload(study: Opened) -> Response:
    with study.changing() as folder:
        return reply({"batch": uploads.new_batch(folder).name})


@router.put("/uploads/{batch}")
async def upload(
    study: Opened, request: Request, batch: str, name: str, content_length: Annotated[int, Header()] = 0
) -> Response:
    await uploads.store(uploads.batch_folder(study.folder, batch), name, content_length, request.stream())
    return reply({})


@router.post("/uploads/{batch}")
def finish_upload(study: Opened, batch: str) -> Response:
    return _add(study, uploads.batch_folder(study.folder, batch))


@router.post("/intake/folder")
def add_folder(study: Opened, folder: Folder) -> Response:
    """These images stay where they are."""
    if not (place := typed_path(folder)).exists():
        raise GonadiaError(f"{place}: no such file or folder")
    return _add(study, place)


@router.post("/intake/again")
def add_again(study: Opened, image: Annotated[str, Body(embed=True)]) -> Response:
    """Put an analysed slide on the list, to be given another pixel size or channel."""
    with study.changing() as folder, changing_intake(folder) as intake:
        add_analysed(folder, intake, study.session.entry(image))
    return reply({})


@router.get("/intake/{image}/preview")
def picture(
    study: Opened,
    image: str,
    size: Annotated[int, Query(ge=16, le=1024)],
    channel: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    intake = read_intake(study.folder)
    for listed in (listed for listed in intake.images if listed.id == image):
        jpeg = preview(source_of(study.folder, listed), size, intake.job != SMEAR_JOB, channel)
        return Response(jpeg, media_type="image/jpeg", headers={"cache-control": "private, max-age=3600"})
    raise Unknown("No such image is waiting.")


@router.post("/analyse")
def analyse(study: Opened) -> Response:
    with study.changing() as folder, changing_intake(folder) as intake:
        hand_in(folder, intake)
    study.start("Analysing", "add", partial(analyse_waiting, study.folder))
    return reply({})


@router.get("/task")
def task(study: App) -> Response:
    """The study's name, and its running or last task. This answers while the study is in use."""
    assert isinstance(study, OpenStudy)
    with suppress(StudyInUse), study.session.open() as opened:
        study.has_days = not opened.slides() or bool(opened.smears() or stored_scores(opened))
    return reply(
        {"name": study.folder.name, "has_days": study.has_days, "task": study.task and study.task.status()}
    )


@router.post("/task")
def end_task(study: Opened) -> Response:
    """Stop a task that is running, or else put away its summary."""
    if study.task and study.task.is_running:
        study.task.stop()
    else:
        study.task = None
    return reply({})


def _add(study: OpenStudy, place: Path) -> Response:
    with study.changing() as folder, changing_intake(folder) as intake:
        added = add_images(folder, intake, [place])
    return reply(added.model_dump())
