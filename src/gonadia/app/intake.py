"""The images that wait for their analysis, and what has been said about each.

The list lies in the study's folder, so it outlasts a stop, a reload and the app itself.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from gonadia import api
from gonadia.app.tasks import Task, summary_of
from gonadia.app.uploads import UPLOADS
from gonadia.app.wording import without_options
from gonadia.errors import GonadiaError, InputError, cause_of
from gonadia.images.base import COLOURS
from gonadia.images.files import files_of
from gonadia.images.sources import Source, discover
from gonadia.paths import replacing
from gonadia.pipeline.job_setup import header_keys
from gonadia.study.animals import natural
from gonadia.study.job_settings import JobSettings, job_settings
from gonadia.study.originals import is_intact
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Input, Study, open_study
from gonadia.testis.channels import channel_called, channels_to_survey
from gonadia.testis.protocol import load_protocol

LIST = f"{UPLOADS}/waiting.json"
MAX_WAITING = 2000
Text = Annotated[str, Field(max_length=200)]


class Answers(BaseModel):
    """What a person says about one image."""

    animal: Text = ""
    date: Text = ""
    um_per_px: float | None = Field(default=None, gt=0, le=100)
    nuclear_channel: int | None = Field(default=None, ge=0)  # from 0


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
    after_run: int | None = None  # the study's last run when the analysis of this image was asked for


class Intake(BaseModel):
    job: str = SMEAR_JOB
    rack: list[Text] = []  # the animals in the order in which they are photographed
    images: list[Waiting] = []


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


def add_images(study: Path, intake: Intake, places: list[Path]) -> tuple[int, list[str]]:
    """List the images in `places` that are new to the study. Returns how many, and what is no image."""
    protocol = None if intake.job == SMEAR_JOB else load_protocol(intake.job)
    found = discover(places, "" if protocol and protocol.fluorescent else None)
    with open_study(study) as opened:
        held, settings = {entry.path: entry for entry in opened.inputs()}, job_settings(opened, intake.job)
    listed = {study / image.paths[0] for image in intake.images}
    sources = [
        source
        for source in sorted(found.sources, key=lambda source: natural(source.file))
        if source.path not in listed and not (source.path in held and is_intact(held[source.path]))
    ]
    if len(intake.images) + len(sources) > MAX_WAITING:
        raise GonadiaError(f"At most {MAX_WAITING:,} images can wait at once; add them folder by folder.")
    intake.images += [_described(study, intake.job, source, settings) for source in sources]
    return len(sources), found.skipped


def add_analysed(study: Path, intake: Intake, entry: Input) -> None:
    """Its animal and date stay as the study has them, unless others are given."""
    if intake.images and intake.job != entry.job:
        raise GonadiaError("Images of another kind are waiting. Analyse them, or leave them out, first.")
    if not any(study / image.paths[0] == entry.path for image in intake.images):
        source = Source(entry.path, channel_files=entry.channel_files)
        image = _described(study, entry.job, source, JobSettings())
        image.um_per_px, image.nuclear_channel = entry.um_per_px, entry.nuclear_channel
        image.needs_channel = bool(image.channels)
        with open_study(study) as opened:
            sample = None if entry.scene else opened.samples().get(entry.id)
        image.animal = sample.animal if sample else ""
        intake.job, intake.images = entry.job, [*intake.images, image]


def source_of(study: Path, image: Waiting) -> Source:
    return Source(study / image.paths[0], channel_files=tuple(image.channel_files))


def discard(study: Path, intake: Intake, ids: list[str]) -> None:
    """Take images off the list. The uploaded copy of one that was never analysed goes too."""
    with open_study(study) as opened:
        held = {entry.path for entry in opened.all_inputs()}
    for image in (image for image in intake.images if image.id in ids):
        source = source_of(study, image)
        if source.path.is_relative_to(study / UPLOADS) and source.path.exists():
            parts = files_of(source.path, source.channel_files)
            for path in parts if held.isdisjoint(parts) else ():
                if path.resolve().is_relative_to((study / UPLOADS).resolve()) and path.is_file():
                    path.unlink()
    intake.images = [image for image in intake.images if image.id not in ids]


def hand_in(study: Path, intake: Intake) -> None:
    """Check the answers before an analysis."""
    with open_study(study) as opened:
        last_run = max((run["id"] for run in opened.runs()), default=0)
    if not intake.images:
        raise GonadiaError("Add images first.")
    for image in intake.images:
        image.after_run = last_run
        if intake.job == SMEAR_JOB and image.animal.strip() and not image.date:
            raise GonadiaError(f"{image.name}: give the date of this smear.")
        if intake.job != SMEAR_JOB and image.width_px and not (image.um_per_px or image.stated_um_per_px):
            raise GonadiaError(f"{image.name}: its file records no pixel size, so give one.")
        if image.needs_channel and image.nuclear_channel is None:
            raise GonadiaError(f"{image.name}: choose the channel that shows the nuclei.")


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
        _strike_off(study, {image.id for image in images}, outcome)
        summary += summary_of(outcome)
        if outcome.stopped:
            break
    if not read_intake(study).images:
        task.page = "today" if intake.job == SMEAR_JOB else "images"
    return summary


def _analyse(study: Path, job: str, images: list[Waiting], task: Task) -> api.Outcome:
    files = [study / path for image in images for path in image.paths]
    samples: dict = {
        study / image.paths[0]: {"animal": image.animal} | ({"date": image.date} if image.date else {})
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


def _strike_off(study: Path, ids: set[str], outcome: api.Outcome) -> None:
    with open_study(study) as opened:
        causes = {failure["path"]: failure["cause"] for failure in opened.failures()}
    with changing_intake(study) as intake:
        for image in [image for image in intake.images if image.id in ids]:
            cause = causes.get(study / image.paths[0], "")
            image.problem = without_options(cause)
            image.needs_channel |= "--nuclear-channel" in cause
            if not image.problem and not outcome.stopped:
                intake.images.remove(image)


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
    except Exception as error:  # image decoders raise every kind
        return image.model_copy(update={"problem": cause_of(error)})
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
