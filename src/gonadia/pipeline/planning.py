"""Work out what a command must analyse, and record all that it says of what the study already has."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache

from gonadia.errors import InputError, cause_of
from gonadia.images.joined import channel_paths
from gonadia.images.sources import Source, content_hash, pixel_hash
from gonadia.pipeline.image_analyser import Job, Result
from gonadia.pipeline.input_index import InputIndex, is_named_after
from gonadia.pipeline.job_setup import JobSetup
from gonadia.pipeline.matching import Match, Picture, match_pictures
from gonadia.pipeline.progress import Progress, check_stop
from gonadia.sheets.pixel_size import read_pixel_size
from gonadia.study.animal_changes import AnimalChanges
from gonadia.study.database import Row
from gonadia.study.descriptions import Description, merged
from gonadia.study.input_files import forget_drawings, shelve_overlays
from gonadia.study.input_names import source_of
from gonadia.study.job_settings import run_method
from gonadia.study.originals import RELINKING, is_intact
from gonadia.study.records import input_type
from gonadia.study.sample_metadata import ToldImage, describe_images, remember_unmatched
from gonadia.study.store import Input, Study
from gonadia.study.told import Told
from gonadia.testis.markers import located


@dataclass(frozen=True)
class Tally:
    """What became of each file, by its name in the tables."""

    analysed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # with the cause
    removed: list[str] = field(default_factory=list)  # left out, since they were removed from the study
    replaced: list[str] = field(default_factory=list)  # analysed, in place of an earlier result
    copies: dict[str, str] = field(default_factory=dict)  # each with the input that it is a copy of
    files_without_row: list[str] = field(default_factory=list)  # that neither the sheet nor the pattern fits
    joined: list[str] = field(default_factory=list)  # a line for each image that is in a file per channel
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Task:
    """One picture to analyse, which may be the input `earlier`. See `Match` for `replaces` and `follows`."""

    source: Source
    sha256: str
    pixels: str
    job: Job
    written_on: str
    earlier: Input | None = None
    replaces: Input | None = None
    follows: Input | None = None
    description: Description = field(default_factory=Description)
    outcome: Result | InputError | None = None


@dataclass(frozen=True)
class Plan:
    due: list[Task] = field(default_factory=list)
    standing: list[tuple[Input, Job]] = field(default_factory=list)  # whose results stay as they are
    failed: dict[Source, str] = field(default_factory=dict)


def plan_sources(
    study: Study,
    setup: JobSetup,
    sources: Sequence[Source],
    told: Told[Source],
    progress: Progress,
    tally: Tally,
) -> Plan:
    """Nothing is stored if what is `told` is refused."""
    plan, runs = Plan(), {run["id"]: run for run in study.runs()}
    pictures = _read(study, setup, sources, told, progress, plan)
    with study.db.transaction():
        _learn_pixels(study, setup.name, pictures)
        matches = match_pictures(study, setup.name, pictures)
        tally.copies.update(
            (Source(match.picture.source.path, 2, match.entry.scene).file, match.entry.file)
            for match in matches
            if match.is_copy and match.entry and not match.entry.removal
        )
        speaking = _one_per_input(matches)
        tally.notes.extend(_warnings([match.picture for match in speaking]))
        moved = _follow_moves(study, speaking)
        images = [_told_image(setup.name, match, moved) for match in speaking]
        described = describe_images(study, images, told, AnimalChanges(study, tally.notes), tally.notes)
        for match, image, description in zip(speaking, images, described, strict=True):
            picture, entry = match.picture, image.entry if image.is_stored else None
            if entry and entry.removal:
                tally.removed.append(entry.file)
                continue
            if not description.animal:
                tally.files_without_row.append(image.file)
            before = entry or match.replaces
            said = told.sheet.by_animal.get(description.animal, {}) | merged(picture.statements)
            um_per_px = read_pixel_size(image.file, said) if setup.protocol else None
            job = setup.job(picture.info, runs[before.run] if before else None, um_per_px)
            if entry:
                source = source_of(entry) if match.is_copy else picture.source
                task = Task(source, entry.sha256, entry.pixels, job, entry.written_on, entry)
            else:
                task = Task(picture.source, picture.sha256, picture.pixels, job, picture.written_on)
                task = replace(task, replaces=match.replaces, follows=match.follows)
            if not entry or _is_due(study, setup, task, runs[entry.run]):
                plan.due.append(replace(task, description=description))
            else:
                plan.standing.append((entry, job))
        setup.store(study)
        remember_unmatched(study, setup.name, told)
    return plan


def plan_redo(study: Study, setup: JobSetup, progress: Progress, tally: Tally) -> Plan:
    """The job's inputs that another version, model or scheme has analysed."""
    plan, runs = Plan(), {run["id"]: run for run in study.runs()}
    for entry in (entry for entry in study.inputs() if entry.job == setup.name):
        check_stop(progress)
        if run_method(runs[entry.run]) == setup.method:
            tally.unchanged.append(entry.file)
        elif not is_intact(entry):
            tally.failed[entry.file] = cause = (
                f"the picture is no longer at {entry.path}" + RELINKING + ". Its result is kept"
            )
            progress.failed(entry.file, cause)
        else:
            try:
                with entry.open() as image:
                    job = setup.job(image.info, runs[entry.run])
                plan.due.append(
                    Task(source_of(entry), entry.sha256, entry.pixels, job, entry.written_on, entry)
                )
            except Exception as error:  # image decoders raise every kind
                plan.failed[source_of(entry)] = cause_of(error)
    with study.db.transaction():
        setup.store(study)
    return plan


def _read(
    study: Study,
    setup: JobSetup,
    sources: Sequence[Source],
    told: Told[Source],
    progress: Progress,
    plan: Plan,
) -> list[Picture]:
    """Hash each file and read its header. Those that fail go into `plan`."""
    digest, pictures = lru_cache(1)(content_hash), []  # a file's scenes follow each other
    joined = {
        path: entry
        for entry in study.inputs()
        if entry.job == setup.name and setup.options.join is None and "join" not in setup.options.reset
        for path in channel_paths(entry.path, entry.channel_files)
    }
    seen, stored = set(), (entry for entry in study.all_inputs() if entry.job == setup.name)
    known = {(e.sha256, e.scene, *dict(e.channel_files)): e.pixels for e in stored if e.pixels != e.sha256}
    for done, given in enumerate(sources, 1):
        check_stop(progress)
        source, whole = given, joined.get(given.path)
        if whole and set(given.channel_files or ()) < set(whole.channel_files) and is_intact(whole):
            source = source_of(whole)  # one channel's file stands for all, and does not take their place
        try:
            if (place := (source.path, source.scene)) not in seen:
                seen.add(place)
                with source.open(not setup.is_fluorescent) as image:
                    located(image, setup.options.markers)
                    sha256, info = digest(source.path, source.channel_files), image.info
                    pixels = (
                        known.get((sha256, source.scene, *dict(source.channel_files)))
                        or pixel_hash(image)
                        or sha256
                    )
                written_on = date.fromtimestamp(source.path.stat().st_mtime).isoformat()
                statements = told.by_image.get(given, {})
                pictures.append(Picture(source, sha256, pixels, info, written_on, statements))
        except Exception as error:  # image decoders raise every kind
            plan.failed[source] = cause_of(error)
        progress.tiles("checking files", done, len(sources))
    return pictures


def _learn_pixels(study: Study, job: str, pictures: Sequence[Picture]) -> None:
    """An input may be known only by its file so far, or have been read with other names for its channels."""
    met = {(picture.sha256, picture.source.scene): picture.pixels for picture in pictures}
    for entry in (entry for entry in study.all_inputs() if entry.job == job):
        if (pixels := met.get((entry.sha256, entry.scene), entry.pixels)) != entry.pixels:
            study.update(replace(entry, pixels=pixels))


def _warnings(pictures: Sequence[Picture]) -> list[str]:
    """A line for each warning of the readers, since the files of one microscope all have the same."""
    files: dict[str, list[str]] = {}
    for picture in pictures:
        files.setdefault(picture.info.warning, []).append(picture.source.file)
    return [
        f"Warning: {first}{f' and {len(others)} more' * bool(others)}: {warning}."
        for warning, (first, *others) in files.items()
        if warning
    ]


def _one_per_input(matches: Sequence[Match]) -> list[Match]:
    """One file speaks for each input: its own, or else its first copy."""
    given, chosen = {match.entry.id for match in matches if match.entry and not match.is_copy}, []
    for match in matches:
        if not (match.is_copy and match.entry):
            chosen.append(match)
        elif match.entry.id not in given:
            chosen.append(match)
            given.add(match.entry.id)
    return chosen


def _follow_moves(study: Study, matches: Sequence[Match]) -> dict[int, Input]:
    """Store the inputs whose files have new paths, names or tags, and return them by id."""
    found = [(m.entry, m.picture.source) for m in matches if m.entry and not m.is_copy]
    to_rename = [
        (entry, source) for entry, source in found if not (entry.removal or is_named_after(entry, source))
    ]
    for entry, _ in to_rename:
        shelve_overlays(study, entry)
        study.update(replace(entry, file=f"/{entry.id}", name=f"/{entry.id}"))  # two may swap their names
    new_names = {entry.id: entry for entry in InputIndex(study).rename(to_rename)} if to_rename else {}
    moved, sha256 = {}, {match.picture.source: match.picture.sha256 for match in matches}
    for entry, source in found:
        now = replace(new_names.get(entry.id, entry), path=source.path)
        if sha256[source] != entry.sha256:
            now = replace(now, sha256=sha256[source], earlier_sha256=[*entry.earlier_sha256, entry.sha256])
        if _has_channels_of(entry, source):
            now = replace(now, channel_files=source.channel_files)
        if now != entry or entry.id in new_names:
            study.update(now)
            forget_drawings(study, now)
            study.history.changed(now.file, "checksum", entry.sha256[:8], now.sha256[:8])
            study.history.changed(now.file, "file", entry.file, now.file)
            moved[entry.id] = now
    return moved


def _has_channels_of(entry: Input, source: Source) -> bool:
    """Whether their channels have the same names, whatever their files are called."""
    return list(dict(entry.channel_files)) == list(dict(source.channel_files))


def _told_image(job: str, match: Match, moved: dict[int, Input]) -> ToldImage:
    is_day, picture = input_type(job).is_day_of_cycle, match.picture
    if not match.entry:
        return ToldImage(picture.source.file, is_day, picture.statements, match.replaces)
    entry = moved.get(match.entry.id, match.entry)
    return ToldImage(entry.file, is_day, picture.statements, entry, True, entry.file != match.entry.file)


def _is_due(study: Study, setup: JobSetup, task: Task, run: Row) -> bool:
    """A result stands until the lab chooses other options.

    An analysis for the sake of a lost overlay is made only if it gives the same calls.
    """
    entry = task.earlier
    assert entry
    is_lost = not all((study.folder / output).exists() for output in entry.outputs)
    is_lost = is_lost and not study.db.get("SELECT 1 FROM shelved WHERE input = ?", entry.id)
    return (
        setup.has_other_options(task.job, run)
        or not _has_channels_of(entry, task.source)
        or (is_lost and entry.fingerprint == task.job.fingerprint)
    )
