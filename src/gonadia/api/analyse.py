"""The commands that read images."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from gonadia.api.results import Outcome, publish
from gonadia.errors import GonadiaError, input_errors
from gonadia.images.base import ImageInfo
from gonadia.images.files import open_image
from gonadia.images.sources import Found, discover
from gonadia.models.device import parse_device
from gonadia.models.folder import load_model
from gonadia.options import PathLike, check_stages, check_um_per_px, cores_for, optional_path
from gonadia.pipeline.batch import Progress, run_batch
from gonadia.pipeline.image_analyser import Job
from gonadia.pipeline.jobs import smear_job, testis_job
from gonadia.pipeline.markers import apply_markers, located
from gonadia.pipeline.output_names import keep_apart
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.samples import Samples, read_samples
from gonadia.study.records import SMEAR_JOB
from gonadia.study.relink import Relinked, relink_images
from gonadia.study.sample_metadata import recording_samples
from gonadia.study.store import Study, open_study
from gonadia.testis.markers import parse_markers
from gonadia.testis.model import load_testis
from gonadia.testis.slide import Tiling


def smear(
    images: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    columns: Sequence[str] = (),
    stages: int = 3,
    model: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Outcome:
    """Stage the vaginal smears in `images`, which are files or folders, and add them to the study `out`."""
    check_stages(stages)
    found, cores = _find(images, Path(out)), cores_for(workers)
    choices = ColumnChoices(columns)
    samples = read_samples(optional_path(sheet), pattern, found.sources, columns=choices)
    choices.check_used()
    at_once = min(cores, len(found.sources))
    job = smear_job(load_model(SMEAR_JOB, optional_path(model), threads=cores // at_once), at_once, stages)
    return _run(job, found, samples, Path(out), progress, scheduler, device, workers)


def testis(
    slides: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    protocol: PathLike,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    columns: Sequence[str] = (),
    um_per_px: float | None = None,
    nuclear_channel: str | None = None,
    join: str | None = None,
    markers: Sequence[str] = (),
    ring_markers: Sequence[str] = (),
    model: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Outcome:
    """Outline and stage the tubules of `slides`, type their nuclei, and add them to the study `out`.

    `protocol` is a name or a TOML file. Each marker is `"NAME"` or `"NAME=THRESHOLD"`.
    """
    scheme, loaded = load_testis(os.fspath(protocol), optional_path(model))
    check_um_per_px(um_per_px)
    wanted = parse_markers(
        *([texts] if isinstance(texts, str) else texts for texts in (markers, ring_markers))
    )
    if (wanted or join or nuclear_channel is not None) and not scheme.fluorescent:
        raise GonadiaError(f"channels and markers are for fluorescence, and {protocol} reads {scheme.stain}")
    found, tiling = (
        _find(slides, Path(out), (join or "") if scheme.fluorescent else None),
        Tiling(cores_for(workers), on_tile=(progress or Progress()).tiles),
    )
    choices = ColumnChoices(columns)
    samples = read_samples(optional_path(sheet), pattern, found.sources, columns=choices)
    choices.check_used()
    job = testis_job(loaded, scheme, tiling, um_per_px, nuclear_channel)
    job = replace(job, check=partial(located, markers=wanted), then=partial(apply_markers, given=wanted))
    return _run(job, found, samples, Path(out), progress, scheduler, device, workers)


def info(file: PathLike) -> ImageInfo:
    """Read an image's header. Raises `InputError` when that fails."""
    with input_errors(file), open_image(Path(file)) as image:
        return image.info


def relink(study: PathLike, folder: PathLike) -> Relinked:
    """Find the study's images under `folder`, by their content."""
    with open_study(Path(study)) as opened:
        return relink_images(opened, Path(folder))


def _run(
    job: Job,
    found: Found,
    samples: Samples,
    out: Path,
    progress: Progress | None,
    scheduler: str | None,
    device: str,
    workers: int | None,
) -> Outcome:
    """The device and the cluster are tried first, so that a wrong call makes no study."""
    progress, analyser = progress or Progress(), None
    parse_device(device)
    with ExitStack() as stack:
        if scheduler is None:
            job = replace(job, work=job.work.on(device))
        elif not find_spec("distributed"):
            raise GonadiaError("--scheduler needs dask; install it with: pip install 'gonadia[cluster]'")
        else:
            from gonadia.pipeline.cluster import connected

            analyser = stack.enter_context(connected(scheduler, device, workers, progress.note))
        study = stack.enter_context(Study(out))
        outcome = Outcome(folder=study.folder)
        with recording_samples(study, job.name, samples):
            run_batch(study, job, found, progress, outcome, analyser)
        return publish(study, outcome, samples)


def _find(given: PathLike | Iterable[PathLike], out: Path, join: str | None = None) -> Found:
    paths = [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given]
    found = discover(paths, join)
    if not any(os.path.lexists(source.path) for source in found.sources):
        cause = "no images found there" if any(map(os.path.lexists, paths)) else "no such file or folder"
        raise GonadiaError(f"{', '.join(map(str, paths))}: {cause}")
    keep_apart(found.sources, out)
    return found
