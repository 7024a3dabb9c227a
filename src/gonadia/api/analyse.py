"""The commands that read images."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gonadia.api.publishing import publish
from gonadia.errors import GonadiaError, Remedy, input_errors
from gonadia.images.base import ImageInfo
from gonadia.images.files import open_image
from gonadia.images.sources import Found, discover
from gonadia.models.folder import read_card
from gonadia.options import PathLike, as_list, cores_for, optional_path
from gonadia.paths import is_output
from gonadia.pipeline.batch import Batch, Outcome
from gonadia.pipeline.job import Options, smear_job, testis_job
from gonadia.pipeline.progress import Progress
from gonadia.sheets.headings import ColumnChoices
from gonadia.study.animals import animal_groups
from gonadia.study.identity.picture import Picture
from gonadia.study.identity.relink import Relinked, relink_images
from gonadia.study.identity.told import Told, read_told
from gonadia.study.job_settings import jobs_of
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Study, open_study
from gonadia.testis.markers import parse_markers

Described = Mapping[PathLike, Mapping[str, str]]


def smear(
    images: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    columns: Sequence[str] = (),
    samples: Described | None = None,
    stages: int | None = None,
    model: PathLike | None = None,
    reset: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Outcome:
    """Stage vaginal smears, and add them to a study. An option that is left out takes the study's value.

    Args:
        images: Photographs, or folders of them.
        out: The study's folder, which is made if it is new.
        sheet: A CSV or Excel sheet of file, animal, date and group.
        pattern: Reads the same from file names, as in `"{date}_{animal}"`.
        columns: What a column of the sheet is, as in `["animal=ID"]`.
        samples: The same by path and without a sheet, as in `{"a.jpg": {"animal": "M1"}}`.
        stages: 3, or 4 to add metestrus.
        model: A model folder to use in place of the shipped one. The study keeps a copy.
        reset: Options that go back to their defaults, as in `["model"]`.
        workers: How many cores to use; all by default.
        scheduler: The address of a dask cluster to share the images out over.
        device: `"cpu"`, `"gpu"`, `"cuda[:N]"`, `"directml[:N]"` or `"coreml"`.
        progress: Is told how the work goes, and can stop it.

    Returns:
        What became of each file, and the study's `tables` by name. A bad file is in `failed`.

    Examples:
        >>> api.smear("photos/", "study", pattern="{date}_{animal}").tables["today"]
    """
    options = Options(model=optional_path(model), stages=stages, pattern=pattern, reset=as_list(reset))
    found = _find(images)
    with Study(Path(out)) as study:
        job = smear_job(study, options, threads=max(1, cores_for(workers) // len(found.sources)))
        outcome = Outcome(folder=study.folder, skipped=found.skipped)
        batch = Batch(study, job, outcome, workers, scheduler, device, progress or Progress())
        return publish(study, outcome, _add(batch, found, sheet, columns, samples))


def testis(
    slides: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    protocol: PathLike | None = None,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    columns: Sequence[str] = (),
    samples: Described | None = None,
    um_per_px: float | None = None,
    nuclear_channel: str | None = None,
    join: str | None = None,
    markers: Sequence[str] = (),
    ring_markers: Sequence[str] = (),
    model: PathLike | None = None,
    reset: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Outcome:
    """Outline and stage the tubules of slides, type their nuclei, and add them to a study.

    An option that is left out takes the study's value.

    Args:
        slides: Slides or fields, or folders of them.
        out: The study's folder, which is made if it is new.
        protocol: A shipped protocol's name, a TOML file, or the name of the one in `model`.
        sheet: A CSV or Excel sheet of file, animal, group and side.
        pattern: Reads the same from file names, as in `"{animal}_{side}"`.
        columns: What a column of the sheet is, as in `["animal=ID"]`.
        samples: The same by path and without a sheet, as in `{"a.svs": {"animal": "D1"}}`.
        um_per_px: The pixel size, in place of the file's.
        nuclear_channel: The name of the DAPI channel, or its number from 1.
        join: With a file per channel, what marks each one's files, as in `"DAPI=_a,SOX9=_b"`; or `"none"`.
        markers: The channels of nuclear antibodies, each as `"NAME"` or `"NAME=THRESHOLD"`.
        ring_markers: The same for acrosomal or cytoplasmic ones.
        model: A model folder to use in place of the shipped one. The study keeps a copy.
        reset: Options that go back to their defaults, as in `["um-per-px"]`.
        workers: How many cores to use; all by default.
        scheduler: The address of a dask cluster to share the images out over.
        device: `"cpu"`, `"gpu"`, `"cuda[:N]"`, `"directml[:N]"` or `"coreml"`.
        progress: Is told how the work goes, and can stop it.

    Returns:
        What became of each file, and the study's `tables` by name. A bad file is in `failed`.

    Examples:
        >>> api.testis("slides/", "study", protocol="dog-he").tables["stage_frequencies"]
    """
    options = Options(
        model=optional_path(model),
        pattern=pattern,
        um_per_px=um_per_px,
        nuclear_channel=nuclear_channel,
        join=join,
        markers=parse_markers(as_list(markers), as_list(ring_markers)),
        reset=as_list(reset),
    )
    with Study(Path(out)) as study:
        job = testis_job(study, None if protocol is None else os.fspath(protocol), options)
        found = _find(slides, job.settings.join if job.is_fluorescent else None)
        outcome = Outcome(folder=study.folder, skipped=found.skipped, joined=found.joined)
        batch = Batch(study, job, outcome, workers, scheduler, device, progress or Progress())
        return publish(study, outcome, _add(batch, found, sheet, columns, samples))


def redo(
    study: PathLike,
    *,
    job: str | None = None,
    model: PathLike | None = None,
    stages: int | None = None,
    reset: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Outcome:
    """Analyse again each image that another version, model or scheme has analysed. Corrections are kept.

    Args:
        study: The study's folder.
        job: `"smear"` or a protocol's name; by default all, or the one that `model` is for.
        model: A model folder, which becomes the study's.
        stages: 3 or 4, which becomes the study's.
        reset: `["model"]` goes back to the shipped model.
        workers: How many cores to use; all by default.
        scheduler: The address of a dask cluster to share the images out over.
        device: `"cpu"`, `"gpu"`, `"cuda[:N]"`, `"directml[:N]"` or `"coreml"`.
        progress: Is told how the work goes, and can stop it.

    Returns:
        What became of each file, and the study's `tables` by name. A bad file is in `failed`.

    Examples:
        >>> api.redo("study", model="my-model").analysed
    """
    if others := set(as_list(reset)) - {"model", "stages"}:
        raise GonadiaError(f"--reset {min(others)}: redo takes model or stages")
    options = Options(model=optional_path(model), stages=stages, reset=as_list(reset))
    with open_study(Path(study)) as opened:
        jobs = [
            smear_job(opened, options)
            if name == SMEAR_JOB
            else testis_job(opened, name, replace(options, stages=None))
            for name in _jobs_to_redo(opened, job, options)
        ]
        outcome = Outcome(folder=opened.folder)
        for own in jobs:
            if not outcome.stopped:
                Batch(opened, own, outcome, workers, scheduler, device, progress or Progress()).redo()
        return publish(opened, outcome)


def info(file: PathLike) -> ImageInfo:
    """Read an image's header, without its pixels.

    Args:
        file: An image or a slide.

    Returns:
        Its `width`, `height`, `um_per_px`, `channel_names` and more.

    Examples:
        >>> api.info("slide.svs").um_per_px
    """
    with input_errors(file), open_image(Path(file)) as image:
        return image.info


def relink(study: PathLike, folder: PathLike) -> Relinked:
    """Find a study's images again by their content, after they were moved or renamed.

    Args:
        study: The study's folder.
        folder: Where the images are now, or any folder above that.

    Returns:
        The images that were `relinked`, and those that are still `missing`.

    Examples:
        >>> api.relink("study", "E:/slides").missing
    """
    with open_study(Path(study)) as opened:
        result = relink_images(opened, Path(folder))
        if result.found:
            publish(opened)
        return result


def _add(
    batch: Batch, found: Found, sheet: PathLike | None, columns: Sequence[str], samples: Described | None
) -> Told:
    study, job, outcome, choices = batch.study, batch.job, batch.outcome, ColumnChoices(columns)
    pictures = [Picture(scene, is_day=not job.protocol) for own in found.sources for scene in own.scenes()]
    # The pattern that the study remembers need not fit today's images.
    has_animals, must_fit = bool(animal_groups(study)), bool(job.options.pattern)
    told = read_told(pictures, sheet, job.settings.pattern, choices, has_animals, must_fit, samples)
    batch.add(told)
    if not (sheet or job.settings.pattern or animal_groups(study)):
        outcome.files_without_row.clear()  # nobody has begun to name animals
    if outcome.analysed and (inherited := job.inherited()):
        options = Remedy(", ".join(inherited), ", ".join(own.removeprefix("--") for own in inherited))
        outcome.notes.append("As the study has it: " + options + ".")
    return told


def _jobs_to_redo(study: Study, job: str | None, options: Options) -> list[str]:
    jobs = jobs_of(study)
    if options.model and not job:
        card = read_card(options.model)
        job = card.protocol or card.task
    if job and job not in jobs:
        raise GonadiaError(
            f"{study.folder}: it has no images of {job}; its jobs are {', '.join(jobs) or 'none'}"
        )
    if options.stages and SMEAR_JOB not in ([job] if job else jobs):
        raise GonadiaError("--stages is for smears")
    return [job] if job else jobs


def _find(given: PathLike | Iterable[PathLike], join: str | None = None) -> Found:
    names = as_list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise GonadiaError(
            "a study takes paths; give an array to gonadia.analyse_smear or gonadia.analyse_testis"
        )
    paths = list(map(Path, names))
    found = discover(paths, join)
    if not any(os.path.lexists(source.path) for source in found.sources):
        cause = "no images found there" if any(map(os.path.lexists, paths)) else "no such file or folder"
        raise GonadiaError(f"{', '.join(map(str, paths))}: {cause}")
    for source in found.sources:
        if any(map(is_output, Path(os.path.realpath(source.path)).parents)):
            raise GonadiaError(f"{source.path}: it lies among the outputs of a study, and is no input")
    return found
