"""The commands that read images."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from gonadia.api.results import Outcome, PathLike, publish
from gonadia.errors import GonadiaError, naming
from gonadia.images.base import ImageInfo
from gonadia.images.files import open_image
from gonadia.models.folder import load_model
from gonadia.parallel import core_count
from gonadia.study.batch import Progress, run_batch
from gonadia.study.discovery import Found, discover
from gonadia.study.jobs import smear_job, testis_job
from gonadia.study.markers import apply_markers, located
from gonadia.study.relink import Relinked, relink_images
from gonadia.study.samples import read_samples
from gonadia.study.store import Study, open_study
from gonadia.testis.markers import parse_markers
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling

__all__ = ["info", "relink", "smear", "testis"]

UM_PER_PX_RANGE = (0.01, 20)


def smear(
    images: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    stages: int = 3,
    model: PathLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Stage the vaginal smears in `images`, which are files or folders, and add them to the study `out`."""
    if stages not in (3, 4):
        raise GonadiaError("--stages must be 3 or 4")
    found, workers = _find(images), _workers(workers)
    samples = read_samples(_optional(sheet), pattern, found.sources)
    at_once = min(workers, len(found.sources))
    loaded = load_model("smear", _optional(model), threads=workers // at_once)
    with Study(Path(out)) as study:
        outcome = Outcome(
            folder=study.folder,
            rows_without_file=samples.rows_without_file,
            files_without_row=samples.files_without_row,
        )
        run_batch(study, smear_job(loaded, at_once, stages), found, progress or Progress(), outcome)
        study.describe("smear", samples.by_path)
        return publish(study, outcome)


def testis(
    slides: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    protocol: str,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    um_per_px: float | None = None,
    nuclear_channel: str | None = None,
    markers: Sequence[str] = (),
    ring_markers: Sequence[str] = (),
    model: PathLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Outline and stage the tubules of `slides`, type their nuclei, and add them to the study `out`.

    Each marker is `"NAME"` or `"NAME=THRESHOLD"`.
    """
    scheme, progress = load_protocol(protocol), progress or Progress()
    if um_per_px is not None and not UM_PER_PX_RANGE[0] <= um_per_px <= UM_PER_PX_RANGE[1]:
        raise GonadiaError("--um-per-px must lie between {} and {}".format(*UM_PER_PX_RANGE))
    wanted = parse_markers(
        *([texts] if isinstance(texts, str) else texts for texts in (markers, ring_markers))
    )
    if (wanted or nuclear_channel is not None) and not scheme.fluorescent:
        raise GonadiaError(f"channels and markers are for fluorescence, and {protocol} reads {scheme.stain}")
    found, tiling = _find(slides), Tiling(_workers(workers), on_tile=progress.tiles)
    samples = read_samples(_optional(sheet), pattern, found.sources)
    loaded = load_model(protocol, _optional(model))
    if (loaded.card.cell_types, loaded.classifier.classes) != (scheme.types, list(scheme.stages)):
        raise GonadiaError(f"{model}: this model's stages or cell types are not those of {protocol}")
    with Study(Path(out)) as study:
        outcome = Outcome(
            folder=study.folder,
            rows_without_file=samples.rows_without_file,
            files_without_row=samples.files_without_row,
        )
        job = testis_job(loaded, scheme, tiling, um_per_px, nuclear_channel)
        job = replace(job, check=partial(located, markers=wanted), then=partial(apply_markers, given=wanted))
        run_batch(study, job, found, progress, outcome)
        study.describe(protocol, samples.by_path)
        return publish(study, outcome)


def info(file: PathLike) -> ImageInfo:
    """Read an image's header. Raises `InputError` when that fails."""
    with naming(file), open_image(Path(file)) as image:
        return image.info


def relink(study: PathLike, folder: PathLike) -> Relinked:
    """Find the study's images under `folder`, by their content."""
    with open_study(Path(study)) as opened:
        return relink_images(opened, Path(folder))


def _find(given: PathLike | Iterable[PathLike]) -> Found:
    paths = [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given]
    found = discover(paths)
    if not any(os.path.lexists(source.path) for source in found.sources):
        cause = "no images found there" if any(map(os.path.lexists, paths)) else "no such file or folder"
        raise GonadiaError(f"{', '.join(map(str, paths))}: {cause}")
    return found


def _workers(workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise GonadiaError("--workers must be 1 or more")
    return min(workers or core_count(), core_count())


def _optional(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
