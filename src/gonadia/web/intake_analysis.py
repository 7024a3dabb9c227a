"""Check the answers about the waiting images, and analyse them."""

from contextlib import suppress
from datetime import date, timedelta
from itertools import groupby
from pathlib import Path

from gonadia import api
from gonadia.analysis.calendar import calendar_of
from gonadia.errors import GonadiaError, Remedy, on_page
from gonadia.sheets.spellings import lookalikes, one_animal_or_two, same_animals
from gonadia.study.animals import animal_groups
from gonadia.study.identity.told import typed_values
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Study, open_study
from gonadia.web.intake import Intake, Waiting, changing_intake, leave_out, read_intake
from gonadia.web.tasks import Task, summary_of


def hand_in(study: Study, intake: Intake) -> None:
    """Check the answers before an analysis, and note the study's last run on each image."""
    if not intake.images:
        raise GonadiaError("Add images first.")
    last_run = max((run["id"] for run in study.runs()), default=0)
    known = {*animal_groups(study), *study.removed_animals()}
    names = {image.animal.strip() for image in intake.images} - {""}
    if pairs := lookalikes(known | (names - same_animals(names, known).keys()), known):
        raise GonadiaError(one_animal_or_two(pairs))
    for image in intake.images:
        image.after_run = last_run
        if intake.job == SMEAR_JOB and image.animal.strip():
            if not image.date:
                raise GonadiaError(f"{image.name}: give the date of this smear.")
            check_date(image.name, image.date)
        if intake.job != SMEAR_JOB and image.width_px and not (image.um_per_px or image.stated_um_per_px):
            raise GonadiaError(f"{image.name}: its file records no pixel size, so give one.")
        if image.needs_channel and image.nuclear_channel is None:
            raise GonadiaError(f"{image.name}: choose the channel that shows the nuclei.")
        if not (study.folder / image.paths[0]).exists():
            raise GonadiaError(f"{image.name} has been moved. Add its new folder, or leave it out.")
    leave_out(study, intake, [])


def check_date(name: str, text: str) -> None:
    """Refuse a date in the future."""
    day = typed_values(name, {"date": text})["date"]
    if day and calendar_of(day) == "dates" and day > str(date.today() + timedelta(1)):
        raise GonadiaError(f"{name}: {day} is in the future. Check the year.")


def analyse_waiting(study: Path, task: Task) -> list[str]:
    """Analyse the waiting images, and say what was done. One that fails stays listed, with the cause."""
    intake, summary = read_intake(study), []

    def options(image: Waiting) -> tuple[float, int]:
        return image.um_per_px or 0, -1 if image.nuclear_channel is None else image.nuclear_channel

    for _, alike in groupby(sorted(intake.images, key=options), options):
        images = list(alike)
        try:
            outcome = _analyse(study, intake.job, images, task)
        except api.FilesInUse as error:  # the images are analysed, and only a table lags
            outcome = error.outcome
            outcome.notes.append(str(error))
        summary += summary_of(outcome) + _strike_off(study, intake.job, images, outcome)
        if outcome.stopped:
            break
    if not read_intake(study).images:
        task.page = "today" if intake.job == SMEAR_JOB else "images"
    return summary


def _analyse(study: Path, job: str, images: list[Waiting], task: Task) -> api.Outcome:
    files = [study / path for image in images for path in image.paths]
    samples: dict = {
        study / image.paths[0]: {"animal": image.animal} | ({"date": image.date} if job == SMEAR_JOB else {})
        for image in images
        if image.animal.strip()
    }
    if job == SMEAR_JOB:
        return api.smear(files, study, samples=samples, progress=task)
    channel = images[0].nuclear_channel
    return api.testis(
        files,
        study,
        protocol=job,
        samples=samples,
        um_per_px=images[0].um_per_px,
        nuclear_channel=None if channel is None else str(channel + 1),
        progress=task,
    )


def _strike_off(folder: Path, job: str, images: list[Waiting], outcome: api.Outcome) -> list[str]:
    """Bring the list up to date. A slide that now has another protocol loses its earlier result."""
    with open_study(folder) as study:
        failed = {row["path"]: outcome.failed.get(row["file"], "") for row in study.failures()}
        causes = {image.id: failed.get(folder / image.paths[0], "") for image in images}
        done = {own.id: own for own in images if not causes[own.id] and not outcome.stopped}
        earlier = {(folder / own.paths[0], own.analysed_as) for own in done.values()}
        outdated = [own.file for own in study.slides() if own.job != job and (own.path, own.job) in earlier]
    if outdated:
        with suppress(api.FilesInUse):  # the summary names the table already
            api.remove(folder, outdated, why=f"analysed as {job} instead")
    with open_study(folder) as study, changing_intake(study) as intake:
        intake.images = [image for image in intake.images if image.id not in done]
        for image in (image for image in intake.images if image.id in causes):
            image.problem = on_page(cause := causes[image.id])
            image.needs_channel |= isinstance(cause, Remedy) and cause.needs == "nuclear_channel"
    return [f"{file}: its result by the earlier protocol is taken out." for file in outdated]
