"""Put files on the list of waiting images, with what their headers say."""

import secrets
from contextlib import suppress
from pathlib import Path

from gonadia.errors import GonadiaError, InputError, cause_of, on_page
from gonadia.images.files import files_of
from gonadia.images.sources import ALWAYS_READ_BYTES, Found, Source, content_hash, discover
from gonadia.study.animals import natural
from gonadia.study.job_settings import JobSettings, header_keys, job_settings
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Input, Row, Study
from gonadia.testis.channels import channel_called, channels_to_survey
from gonadia.testis.protocol import load_protocol, protocol_names
from gonadia.web.display import channel_names
from gonadia.web.intake import Intake, Waiting, delete_uploads, leave_out

MAX_WAITING = 2000


def job_titles() -> dict[str, str]:
    protocols = map(load_protocol, protocol_names())
    return {SMEAR_JOB: "Vaginal smears"} | {
        protocol.name: f"{protocol.species.capitalize()} testis, {protocol.stain}" for protocol in protocols
    }


def add_images(study: Study, intake: Intake, place: Path) -> Row:
    """List the images in `place` that the study lacks. A waiting one that was moved keeps its answers.

    Returns how many were added and relinked, the files that are no images, and the pictures that were known.
    """
    found = _find(intake.job, [place])
    entries, settings = study.all_inputs(), job_settings(study, intake.job)
    held = [entry for entry in entries if entry.job == intake.job]
    in_place = {entry.path: entry for entry in held if not entry.removal}
    known = {e.sha256: f"{'was taken out' if e.removal else 'is in the study'} as {e.file}" for e in held}
    listed = {study.folder / image.paths[0] for image in intake.images}
    result: Row = {"added": 0, "relinked": 0, "skipped": found.skipped, "known": []}
    sources = [
        source
        for source in sorted(found.sources, key=lambda source: natural(source.file))
        if source.path not in listed and not (source.path in in_place and in_place[source.path].is_intact())
    ]
    if len(intake.images) + len(sources) > MAX_WAITING:
        raise GonadiaError(f"At most {MAX_WAITING:,} images can wait at once; add them folder by folder.")
    lost = [image for image in intake.images if not (study.folder / image.paths[0]).exists()]
    known |= {image.sha256: f"is waiting as {image.name}" for image in intake.images}
    for image in (_described(study.folder, intake.job, source, settings) for source in sources):
        if len(same := [own for own in lost if _likeness(own) == _likeness(image)]) == 1:
            lost.remove(same[0])
            same[0].paths, same[0].problem = image.paths, ""
            result["relinked"] += 1
        elif image.sha256 and image.sha256 in known:
            result["known"].append(f"{image.name} {known[image.sha256]}.")
            delete_uploads(study.folder, [image], {entry.path for entry in entries})
        else:
            intake.images.append(image)
            known[image.sha256] = f"is waiting as {image.name}"
            result["added"] += 1
    return result


def change_job(study: Study, intake: Intake, job: str) -> None:
    """Give the list another job, and keep its answers. The headers are read again for that job."""
    if job not in job_titles():
        raise GonadiaError(f"There is no job called {job}.")
    settings = job_settings(study, job)
    before = {image.paths[0]: image for image in intake.images}
    sources = _find(job, [study.folder / path for image in intake.images for path in image.paths]).sources
    leave_out(study, intake, [])
    intake.job, intake.images = job, [_described(study.folder, job, source, settings) for source in sources]
    for image in intake.images:
        earlier = before.get(image.paths[0], image)
        image.name, image.animal, image.date = earlier.name, earlier.animal, earlier.date
        image.um_per_px, image.analysed_as = earlier.um_per_px or image.um_per_px, earlier.analysed_as


def add_analysed(study: Study, intake: Intake, entry: Input) -> None:
    """List a slide to be analysed again. Its animal stays, unless another is given."""
    if intake.images and intake.job != entry.job:
        raise GonadiaError("Images of another kind are waiting. Analyse them, or leave them out, first.")
    if not any(study.folder / image.paths[0] == entry.path for image in intake.images):
        source = Source(entry.path, channel_files=entry.channel_files)
        image = _described(study.folder, entry.job, source, JobSettings())
        image.um_per_px, image.nuclear_channel = entry.um_per_px, entry.nuclear_channel
        image.needs_channel, image.analysed_as = bool(image.channels), entry.job
        sample = None if entry.scene else study.samples().get(entry.id)
        image.animal = sample.animal if sample else ""
        intake.job, intake.images = entry.job, [*intake.images, image]


def _find(job: str, places: list[Path]) -> Found:
    return discover(places, "" if job != SMEAR_JOB and load_protocol(job).fluorescent else None)


def _likeness(image: Waiting) -> tuple[str, int]:
    return image.sha256 or Path(image.paths[0]).name, image.width_px


def _described(study: Path, job: str, source: Source, settings: JobSettings) -> Waiting:
    """Read an image's header. Answers that were given for similar files are filled in, to be checked."""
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
        size_bytes = sum(part.stat().st_size for part in files_of(source.path, source.channel_files))
        if size_bytes <= ALWAYS_READ_BYTES:
            image.sha256 = content_hash(source.path, source.channel_files)
    except Exception as error:  # image decoders raise every kind
        return image.model_copy(update={"problem": on_page(cause_of(error))})
    image.width_px, image.stated_um_per_px, image.scenes = info.width, info.um_per_px, info.scenes
    keys = header_keys(info)
    image.um_per_px = settings.um_per_px.get(keys["um_per_px"])
    if job != SMEAR_JOB and (protocol := load_protocol(job)).fluorescent and info.channels > 1:
        image.channels = channel_names(info)
        image.needs_channel = True
        with suppress(InputError):
            channels_to_survey(info, protocol, None)
            image.needs_channel = False
        if remembered := settings.nuclear_channel.get(keys["nuclear_channel"]):
            image.needs_channel, image.nuclear_channel = True, channel_called(info, remembered)
    return image
