"""The images that wait for their analysis, and what has been said about each.

The list lies in the study's folder, so it outlasts a stop, a reload and the app itself.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from itertools import groupby
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from gonadia import api
from gonadia.analysis.calendar import calendar_of
from gonadia.errors import GonadiaError, InputError, Remedy, cause_of, on_page
from gonadia.images.base import COLOURS
from gonadia.images.files import files_of
from gonadia.images.sources import Found, Source, content_hash, discover
from gonadia.paths import replacing
from gonadia.pipeline.job_setup import header_keys
from gonadia.sheets.spellings import one_animal_or_two
from gonadia.study.animal_names import lookalikes, same_animals
from gonadia.study.animals import animal_groups, natural
from gonadia.study.job_settings import JobSettings, job_settings
from gonadia.study.originals import ALWAYS_READ_BYTES, is_intact
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Input, Study, open_study
from gonadia.study.told import typed_values
from gonadia.testis.channels import channel_called, channels_to_survey
from gonadia.testis.protocol import load_protocol, protocol_names
from gonadia.web.tasks import Task, summary_of
from gonadia.web.uploads import UPLOADS

LIST = f"{UPLOADS}/waiting.json"
MAX_WAITING = 2000
Text = Annotated[str, Field(max_length=200)]


class Answers(BaseModel):
    """What a person says about one image."""

    animal: Text = ""
    date: Text = ""
    um_per_px: float | None = Field(default=None, gt=0, le=100)
    nuclear_channel: int | None = Field(default=None, ge=0)  # from 0
    follows: dict[Text, Text] = {}  # by the name of an answer, the id of the image from which it was taken


class Waiting(Answers):
    """One image, with what its header says. `paths` are its files, from the study's folder if within it."""

    id: str
    name: str
    paths: list[str]
    channel_files: list[tuple[str, str]] = []
    width_px: int = 0
    scenes: int = 1
    stated_um_per_px: float | None = None
    channels: list[str] = []  # by name, where one of them may have to be chosen
    needs_channel: bool = False
    problem: str = ""  # why it could not be read or analysed
    sha256: str = ""  # unless it is too large to be read at once
    analysed_as: str = ""  # the job by which the study has analysed it already
    after_run: int | None = None  # the study's last run when the analysis of this image was asked for


class Intake(BaseModel):
    job: str = SMEAR_JOB
    rack: list[Text] = []  # the animals in the order in which they are photographed
    images: list[Waiting] = []
    left_out: list[Waiting] = []  # those that were last taken off the list, and can be put back


class Added(BaseModel):
    """What became of the files of a drop or a folder."""

    added: int = 0
    relinked: int = 0  # waiting images that had been moved
    skipped: list[str] = []  # no images
    known: list[str] = []  # a sentence for each picture that the study or the list has already


def job_titles() -> dict[str, str]:
    protocols = map(load_protocol, protocol_names())
    return {SMEAR_JOB: "Vaginal smears"} | {
        protocol.name: f"{protocol.species.capitalize()} testis, {protocol.stain}" for protocol in protocols
    }


def read_intake(study: Path) -> Intake:
    try:
        return Intake.model_validate_json((study / LIST).read_bytes())
    except FileNotFoundError:
        return Intake()
    except ValidationError as error:
        raise GonadiaError(
            f"{study / LIST}: this list is damaged; delete it, and add the images again"
        ) from error


def still_waiting(study: Study) -> Intake:
    """The list without the images that are analysed. The study says which, so a kill cannot outdate it."""
    intake, runs = read_intake(study.folder), defaultdict(list)
    for entry in study.all_inputs():
        runs[entry.path].append(entry.run)
    intake.images = [
        image
        for image in intake.images
        if image.after_run is None
        or _is_changing_job(intake, image)
        or sum(run > image.after_run for run in runs[study.folder / image.paths[0]]) < image.scenes
    ]
    return intake


@contextmanager
def changing_intake(study: Path) -> Iterator[Intake]:
    with open_study(study) as opened:
        intake = still_waiting(opened)
    yield intake
    with replacing(study / LIST) as scratch:
        scratch.write_text(intake.model_dump_json(indent=1), encoding="utf-8")


def add_images(study: Path, intake: Intake, places: list[Path]) -> Added:
    """List the images in `places` that the study lacks. A waiting one that was moved keeps its answers."""
    found = _find(intake.job, places)
    with open_study(study) as opened:
        entries, settings = opened.all_inputs(), job_settings(opened, intake.job)
    held, analysed = (
        [entry for entry in entries if entry.job == intake.job],
        {entry.path for entry in entries},
    )
    in_place = {entry.path: entry for entry in held if not entry.removal}
    known = {e.sha256: f"{'was taken out' if e.removal else 'is in the study'} as {e.file}" for e in held}
    listed, result = {study / image.paths[0] for image in intake.images}, Added(skipped=found.skipped)
    sources = [
        source
        for source in sorted(found.sources, key=lambda source: natural(source.file))
        if source.path not in listed and not (source.path in in_place and is_intact(in_place[source.path]))
    ]
    if len(intake.images) + len(sources) > MAX_WAITING:
        raise GonadiaError(f"At most {MAX_WAITING:,} images can wait at once; add them folder by folder.")
    lost = [image for image in intake.images if not (study / image.paths[0]).exists()]
    known |= {image.sha256: f"is waiting as {image.name}" for image in intake.images}
    for image in (_described(study, intake.job, source, settings) for source in sources):
        if len(same := [own for own in lost if _likeness(own) == _likeness(image)]) == 1:
            lost.remove(same[0])
            same[0].paths, same[0].problem = image.paths, ""
            result.relinked += 1
        elif image.sha256 and image.sha256 in known:
            result.known.append(f"{image.name} {known[image.sha256]}.")
            _delete_uploads(study, [image], analysed)
        else:
            intake.images.append(image)
            known[image.sha256] = f"is waiting as {image.name}"
            result.added += 1
    return result


def change_job(study: Path, intake: Intake, job: str) -> None:
    """The files are looked at again, since another job asks other things of them. The answers stay."""
    if job not in job_titles():
        raise GonadiaError(f"There is no job called {job}.")
    with open_study(study) as opened:
        settings = job_settings(opened, job)
    before = {image.paths[0]: image for image in intake.images}
    sources = _find(job, [study / path for image in intake.images for path in image.paths]).sources
    leave_out(study, intake, [])
    intake.job, intake.images = job, [_described(study, job, source, settings) for source in sources]
    for image in intake.images:
        earlier = before.get(image.paths[0], image)
        image.name, image.animal, image.date = earlier.name, earlier.animal, earlier.date
        image.um_per_px, image.analysed_as = earlier.um_per_px or image.um_per_px, earlier.analysed_as


def add_analysed(study: Path, intake: Intake, entry: Input) -> None:
    """Its animal and date stay as the study has them, unless others are given."""
    if intake.images and intake.job != entry.job:
        raise GonadiaError("Images of another kind are waiting. Analyse them, or leave them out, first.")
    if not any(study / image.paths[0] == entry.path for image in intake.images):
        source = Source(entry.path, channel_files=entry.channel_files)
        image = _described(study, entry.job, source, JobSettings())
        image.um_per_px, image.nuclear_channel = entry.um_per_px, entry.nuclear_channel
        image.needs_channel, image.analysed_as = bool(image.channels), entry.job
        with open_study(study) as opened:
            sample = None if entry.scene else opened.samples().get(entry.id)
        image.animal = sample.animal if sample else ""
        intake.job, intake.images = entry.job, [*intake.images, image]


def source_of(study: Path, image: Waiting) -> Source:
    return Source(study / image.paths[0], channel_files=tuple(image.channel_files))


def leave_out(study: Path, intake: Intake, ids: list[str]) -> None:
    """Take images off the list. Those that were left out before go for good, with their uploaded copies."""
    with open_study(study) as opened:
        held = {entry.path for entry in opened.all_inputs()}
        held |= {study / image.paths[0] for image in intake.images}
        _delete_uploads(study, intake.left_out, held)
        intake.left_out = [image for image in intake.images if image.id in ids]
        for image in intake.left_out:
            opened.forget_failed_file(study / image.paths[0])
    intake.images = [image for image in intake.images if image.id not in ids]


def put_back(intake: Intake) -> None:
    listed = {image.paths[0] for image in intake.images}
    images = intake.images + [image for image in intake.left_out if image.paths[0] not in listed]
    intake.images, intake.left_out = sorted(images, key=lambda image: natural(image.paths[0])), []


def hand_in(study: Path, intake: Intake) -> None:
    """Check the answers before an analysis."""
    if not intake.images:
        raise GonadiaError("Add images first.")
    with open_study(study) as opened:
        last_run = max((run["id"] for run in opened.runs()), default=0)
        known = {*animal_groups(opened), *opened.removed_animals()}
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
    if lost := [image for image in intake.images if not (study / image.paths[0]).exists()]:
        raise GonadiaError(f"{lost[0].name} has been moved. Add its new folder, or leave it out.")
    leave_out(study, intake, [])


def check_date(name: str, text: str) -> None:
    """No picture is of a day to come."""
    day = typed_values(name, {"date": text})["date"]
    if day and calendar_of(day) == "dates" and day > str(date.today() + timedelta(1)):
        raise GonadiaError(f"{name}: {day} is in the future. Check the year.")


def analyse_waiting(study: Path, task: Task) -> list[str]:
    """Images leave the list as they are done. Those that failed stay, with the cause."""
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
        summary += summary_of(outcome) + _strike_off(study, {image.id for image in images}, outcome)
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


def _strike_off(study: Path, ids: set[str], outcome: api.Outcome) -> list[str]:
    """A slide that has been given another protocol loses its earlier result, which the sentences say."""
    with open_study(study) as opened:
        causes = {row["path"]: outcome.failed.get(row["file"], "") for row in opened.failures()}
        slides = opened.slides()
    with changing_intake(study) as intake:
        outdated: list[str] = []
        for image in [image for image in intake.images if image.id in ids]:
            cause = causes.get(study / image.paths[0], "")
            image.problem = on_page(cause)
            image.needs_channel |= isinstance(cause, Remedy) and cause.needs == "nuclear_channel"
            if not image.problem and not outcome.stopped:
                intake.images.remove(image)
                if _is_changing_job(intake, image):
                    place = study / image.paths[0], image.analysed_as
                    outdated += [slide.file for slide in slides if (slide.path, slide.job) == place]
        if outdated:
            with suppress(api.FilesInUse):  # the summary names the table already
                api.remove(study, outdated, why=f"analysed as {intake.job} instead")
    return [f"{file}: its result by the earlier protocol is taken out." for file in outdated]


def _is_changing_job(intake: Intake, image: Waiting) -> bool:
    return image.analysed_as not in ("", intake.job)


def _find(job: str, places: list[Path]) -> Found:
    return discover(places, "" if job != SMEAR_JOB and load_protocol(job).fluorescent else None)


def _likeness(image: Waiting) -> tuple[str, int]:
    return image.sha256 or Path(image.paths[0]).name, image.width_px


def _delete_uploads(study: Path, images: list[Waiting], held: set[Path]) -> None:
    for source in (source_of(study, image) for image in images):
        if source.path.is_relative_to(study / UPLOADS) and source.path.exists():
            parts = files_of(source.path, source.channel_files)
            for path in parts if held.isdisjoint(parts) else ():
                if path.resolve().is_relative_to((study / UPLOADS).resolve()) and path.is_file():
                    path.unlink()


def _described(study: Path, job: str, source: Source, settings: JobSettings) -> Waiting:
    """What the study remembers of files like this one is filled in, so that it is seen before it is used."""
    files = dict.fromkeys([source.path, *(source.path.parent / name for _, name in source.channel_files)])
    image = Waiting(
        id=secrets.token_hex(6),
        name=source.file,
        paths=[str(path.relative_to(study) if path.is_relative_to(study) else path) for path in files],
        channel_files=list(source.channel_files),
    )
    try:
        with source.open() as opened:
            info = opened.info
        if (
            sum(part.stat().st_size for part in files_of(source.path, source.channel_files))
            <= ALWAYS_READ_BYTES
        ):
            image.sha256 = content_hash(source.path, source.channel_files)
    except Exception as error:  # image decoders raise every kind
        return image.model_copy(update={"problem": on_page(cause_of(error))})
    image.width_px, image.stated_um_per_px, image.scenes = info.width, info.um_per_px, info.scenes
    keys = header_keys(info)
    image.um_per_px = settings.um_per_px.get(keys["um_per_px"])
    if job != SMEAR_JOB and (protocol := load_protocol(job)).fluorescent and info.channels > 1:
        names = info.channel_names
        if len(names) != info.channels or len(set(names)) == 1:
            names = COLOURS if info.is_rgb else ("",) * info.channels
        image.channels = [name or f"Channel {number}" for number, name in enumerate(names, 1)]
        image.needs_channel = True
        with suppress(InputError):
            channels_to_survey(info, protocol, None)
            image.needs_channel = False
        if remembered := settings.nuclear_channel.get(keys["nuclear_channel"]):
            image.needs_channel, image.nuclear_channel = True, channel_called(info, remembered)
    return image
