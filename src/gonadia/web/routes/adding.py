"""Add images to a study: take them in, ask what their files do not say, and analyse them."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Query, Request, Response

from gonadia.errors import GonadiaError
from gonadia.study.animals import animal_groups, natural
from gonadia.study.records import SMEAR_JOB
from gonadia.web import uploads
from gonadia.web.display import MAX_FIELD_PX, preview
from gonadia.web.intake import Answers, Text, changing_intake, leave_out, read_intake, still_waiting
from gonadia.web.intake_analysis import analyse_waiting, hand_in
from gonadia.web.intake_files import add_analysed, add_images, change_job, job_titles
from gonadia.web.routes.context import SIGHTED, App, Words, reply, reply_with_picture
from gonadia.web.routes.folders import Folder, typed_path

router = APIRouter(prefix="/api", dependencies=[SIGHTED])


@router.get("/intake")
def waiting(app: App) -> Response:
    with app.open() as study:
        animals, intake, samples = animal_groups(study), still_waiting(study), study.samples()
        done: dict[str, list[str]] = {}  # the animals that have an image of this job, by day
        for entry in app.entries.values():
            if entry.job == intake.job and (sample := samples.get(entry.id)):
                day = sample.date if entry.is_day_of_cycle else None
                done.setdefault(day or "", []).append(sample.animal)
    limits = {"max_upload_bytes": uploads.MAX_UPLOAD_BYTES, "max_field_px": MAX_FIELD_PX}
    about = {"jobs": list(job_titles().items()), "animals": list(animals), "done": done}
    return reply(intake.model_dump() | limits | about)


@router.post("/intake")
def answer(
    app: App,
    job: Annotated[str | None, Body()] = None,
    rack: Annotated[list[Text] | None, Body(max_length=5000)] = None,
    answers: Annotated[dict[str, Answers] | None, Body()] = None,
    discarded: Annotated[list[str] | None, Body()] = None,
    restored: Annotated[bool, Body()] = False,
) -> None:
    """Change what is given. `answers` go by the id of an image."""
    with app.open() as study, changing_intake(study) as intake:
        intake.rack = intake.rack if rack is None else rack
        intake.images = [
            image.model_copy(update=vars(answers[image.id])) if answers and image.id in answers else image
            for image in intake.images
        ]
        if discarded:
            leave_out(study, intake, discarded)
        if restored:
            images = {image.paths[0]: image for image in intake.left_out + intake.images}
            intake.images, intake.left_out = [images[path] for path in sorted(images, key=natural)], []
        if job and job != intake.job:
            change_job(study, intake, job)


@router.post("/uploads")
def begin_upload(app: App) -> Response:
    """Make a folder for the files of one drop. When they are all there, the page asks for `add_folder`."""
    folder = uploads.new_batch(app.folder)
    return reply({"batch": folder.name, "folder": str(folder)})


@router.put("/uploads/{batch}")
async def upload(app: App, request: Request, batch: str, name: str) -> None:
    await uploads.store(uploads.batch_folder(app.folder, batch), name, request)


@router.post("/intake/folder")
def add_folder(app: App, folder: Folder) -> Response:
    """List a folder's images without copying them."""
    if not (place := typed_path(folder)).exists():
        raise GonadiaError(f"{place}: no such file or folder")
    with app.open() as study, changing_intake(study) as intake:
        return reply(add_images(study, intake, place))


@router.post("/intake/again")
def add_again(app: App, image: Words) -> None:
    """Put an analysed slide on the list, to be given another pixel size or channel."""
    with app.open() as study, changing_intake(study) as intake:
        add_analysed(study, intake, app.entry(image))


@router.get("/intake/{image}/preview")
def picture(
    app: App,
    image: str,
    size: Annotated[int, Query(ge=16, le=1024)],
    channel: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    intake = read_intake(app.folder)
    for listed in (listed for listed in intake.images if listed.id == image):
        return reply_with_picture(preview(listed.source(app.folder), size, intake.job != SMEAR_JOB, channel))
    raise HTTPException(404, "No such image is waiting.")


@router.post("/analyse")
def analyse(app: App) -> None:
    with app.open() as study, changing_intake(study) as intake:
        hand_in(study, intake)
    app.start("Analysing", "add", partial(analyse_waiting, app.folder))


@router.post("/task")
def end_task(app: App) -> None:
    """Stop a task that is running, or else put away its summary."""
    if app.task and app.task.is_running:
        app.task.stop()
    else:
        app.task = None
