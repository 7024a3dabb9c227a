"""The commands as functions, for notebooks and scripts.

Each raises `GonadiaError` when the call cannot go ahead. A bad input raises nothing: see `Outcome.failed`.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gonadia.errors import GonadiaError, naming
from gonadia.images.base import ImageInfo
from gonadia.images.files import open_image
from gonadia.models.folder import load_model
from gonadia.parallel import core_count
from gonadia.report.page import write_report
from gonadia.study.batch import Progress, Tally, run_batch
from gonadia.study.discovery import Found, discover
from gonadia.study.folder import DATABASE
from gonadia.study.jobs import smear_job, testis_job
from gonadia.study.markers import apply_markers, located
from gonadia.study.samples import Samples, read_samples
from gonadia.study.store import Study
from gonadia.study.tables import Tables, build_tables, write_tables
from gonadia.testis.markers import parse_markers
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling

PathLike = str | os.PathLike[str]
UM_PER_PX_RANGE = (0.01, 20)


@dataclass(frozen=True, kw_only=True)
class Outcome(Tally):
    """What this call did with each file, and the tables of the whole study, by name."""

    folder: Path
    tables: Tables = field(default_factory=dict)
    rows_without_file: list[str] = field(default_factory=list)  # of the sample sheet
    files_without_row: list[str] = field(default_factory=list)


def smear(
    images: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    sheet: PathLike | None = None,
    stages: int = 3,
    model: PathLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Stage the vaginal smears in `images`, which are files or folders, and add them to the study `out`."""
    if stages not in (3, 4):
        raise GonadiaError("--stages must be 3 or 4")
    found, workers = _find(images), _workers(workers)
    samples = read_samples(Path(sheet), found.sources) if sheet is not None else Samples({}, [], [])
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
    loaded = load_model(protocol, _optional(model))
    if (loaded.card.cell_types, loaded.classifier.classes) != (scheme.types, list(scheme.stages)):
        raise GonadiaError(f"{model}: this model's stages or cell types are not those of {protocol}")
    with Study(Path(out)) as study:
        outcome = Outcome(folder=study.folder)
        job = testis_job(loaded, scheme, tiling, um_per_px, nuclear_channel)
        job = replace(job, check=partial(located, markers=wanted), then=partial(apply_markers, given=wanted))
        run_batch(study, job, found, progress, outcome)
        return publish(study, outcome)


def report(study: PathLike) -> Outcome:
    """Rebuild the tables and the report of a study, without its images."""
    if not Path(study, DATABASE).is_file():
        raise GonadiaError(f"{study}: it is not a study: there is no {DATABASE} in it")
    with Study(Path(study)) as opened:
        return publish(opened, Outcome(folder=opened.folder))


def info(file: PathLike) -> ImageInfo:
    """Read an image's header. Raises `InputError` when that fails."""
    with naming(file), open_image(Path(file)) as image:
        return image.info


def publish(study: Study, outcome: Outcome) -> Outcome:
    """Write the tables and report of an open study, and add the tables to `outcome`."""
    outcome.tables.update(build_tables(study))
    write_report(study, outcome.tables)
    write_tables(study, outcome.tables)
    return outcome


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
