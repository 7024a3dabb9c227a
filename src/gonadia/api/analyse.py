"""The commands that read images."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from gonadia.api.publishing import Outcome, publish
from gonadia.errors import GonadiaError, Remedy, input_errors
from gonadia.images.base import ImageInfo
from gonadia.images.files import open_image
from gonadia.images.sources import Found, Source, discover
from gonadia.models.device import parse_device
from gonadia.models.folder import read_card
from gonadia.models.network import on_device
from gonadia.options import PathLike, as_list, check_stages, check_um_per_px, cores_for, optional_path
from gonadia.paths import DATABASE
from gonadia.pipeline.batch import Analyser, run_batch
from gonadia.pipeline.job_setup import JobSetup, Options, smear_setup, testis_setup
from gonadia.pipeline.output_names import keep_apart
from gonadia.pipeline.planning import plan_redo, plan_sources
from gonadia.pipeline.progress import Progress, Stop, on_tile
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.patterns import read_names
from gonadia.study.animals import animal_groups
from gonadia.study.job_settings import jobs_of
from gonadia.study.records import SMEAR_JOB
from gonadia.study.relink import Relinked, relink_images
from gonadia.study.store import Study, new_or_open_study, open_study
from gonadia.study.told import Told, told_of_sources
from gonadia.testis.markers import parse_markers
from gonadia.testis.slide import Tiling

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

    Example:
        >>> api.smear("photos/", "study", pattern="{date}_{animal}").tables["today"]
    """
    check_stages(stages)
    options = Options(optional_path(model), stages, pattern, reset=as_list(reset))
    computer = _Computer(workers, scheduler, device, progress or Progress())
    found = _find(images, Path(out))
    with _if_it_exists(Path(out)) as study:
        setup = smear_setup(study, options, cores_for(workers), len(found.sources))
        return _add(study, Path(out), setup, found, _Sheet(sheet, columns, samples), computer)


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

    Example:
        >>> api.testis("slides/", "study", protocol="dog-he").tables["stage_frequencies"]
    """
    check_um_per_px(um_per_px)
    wanted = parse_markers(as_list(markers), as_list(ring_markers))
    options = Options(
        optional_path(model), None, pattern, um_per_px, nuclear_channel, join, wanted, as_list(reset)
    )
    computer = _Computer(workers, scheduler, device, progress or Progress())
    with _if_it_exists(Path(out)) as study:
        setup = testis_setup(
            study, None if protocol is None else os.fspath(protocol), options, computer.tiling
        )
        found = _find(slides, Path(out), setup.settings.join if setup.is_fluorescent else None)
        return _add(study, Path(out), setup, found, _Sheet(sheet, columns, samples), computer)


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

    Example:
        >>> api.redo("study", model="my-model").analysed
    """
    check_stages(stages)
    if others := set(as_list(reset)) - {"model", "stages"}:
        raise GonadiaError(f"--reset {min(others)}: redo takes model or stages")
    options = Options(optional_path(model), stages, reset=as_list(reset))
    computer = _Computer(workers, scheduler, device, progress or Progress())
    with open_study(Path(study)) as opened, ExitStack() as stack:
        setups = [
            smear_setup(opened, options, cores_for(workers), len(opened.smears()))
            if name == SMEAR_JOB
            else testis_setup(opened, name, replace(options, stages=None), computer.tiling)
            for name in _jobs_to_redo(opened, job, options)
        ]
        analyser, outcome = stack.enter_context(computer.analyser(setups)), Outcome(folder=opened.folder)

        def redo_each() -> None:
            for setup in setups:
                plan = plan_redo(opened, setup, computer.progress, outcome)
                run_batch(opened, setup, plan, computer.progress, outcome, analyser)

        return publish(opened, replace(outcome, stopped=_is_stopped(redo_each)))


def info(file: PathLike) -> ImageInfo:
    """Read an image's header, without its pixels.

    Args:
        file: An image or a slide.

    Returns:
        Its `width`, `height`, `um_per_px`, `channel_names` and more.

    Example:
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

    Example:
        >>> api.relink("study", "E:/slides").missing
    """
    with open_study(Path(study)) as opened:
        result = relink_images(opened, Path(folder))
        if result.found:
            publish(opened, Outcome(folder=opened.folder))
        return result


@dataclass(frozen=True)
class _Sheet:
    """What describes a command's images, besides their names."""

    path: PathLike | None
    columns: Sequence[str]
    samples: Described | None

    def read(self, study: Study | None, setup: JobSetup, sources: list[Source]) -> Told[Source]:
        """A pattern that is given must fit an image and lead to an animal. The study's need not."""
        pattern, is_given = setup.settings.pattern, bool(setup.options.pattern)
        names, choices = (
            read_names(pattern, sources, is_given) if pattern else {},
            ColumnChoices(self.columns),
        )
        typed = {Path(path): values for path, values in (self.samples or {}).items()}
        has_animals = bool(study and animal_groups(study))
        told = told_of_sources(sources, names, optional_path(self.path), choices, has_animals, typed)
        choices.check_used()
        for source in names if is_given and not has_animals else ():
            if not any("animal" in values for values in told.by_image[source].values()):
                raise GonadiaError(
                    f"--pattern {pattern}: neither it nor a sheet gives {source.file} an animal"
                )
        return told


@dataclass(frozen=True)
class _Computer:
    """Where a command's images are analysed."""

    workers: int | None
    scheduler: str | None
    device: str
    progress: Progress

    @property
    def tiling(self) -> Tiling:
        return Tiling(cores_for(self.workers), on_tile=partial(on_tile, self.progress))

    @contextmanager
    def analyser(self, setups: Sequence[JobSetup]) -> Iterator[Analyser | None]:
        """Connect to the cluster, or else put the models on this computer's device."""
        parse_device(self.device)
        if self.scheduler is None:
            for setup in setups:
                setup.model = replace(setup.model, networks=on_device(setup.model.networks, self.device))
            yield None
            return
        if not find_spec("distributed"):
            raise GonadiaError("--scheduler needs dask; install it with: pip install 'gonadia[cluster]'")
        from gonadia.pipeline.cluster import connected

        with connected(self.scheduler, self.device, self.workers, self.progress.note) as analyser:
            yield analyser


def _add(
    study: Study | None, out: Path, setup: JobSetup, found: Found, sheet: _Sheet, computer: _Computer
) -> Outcome:
    """A new study is made last, so that a wrong call makes none."""
    sources, progress = [scene for source in found.sources for scene in source.scenes()], computer.progress
    told = sheet.read(study, setup, sources)
    with (
        computer.analyser([setup]) as analyser,
        nullcontext(study) if study else new_or_open_study(out) as opened,
    ):
        outcome = Outcome(folder=opened.folder, skipped=found.skipped, joined=found.joined)

        def analyse() -> None:
            plan = plan_sources(opened, setup, sources, told, progress, outcome)
            run_batch(opened, setup, plan, progress, outcome, analyser)

        stopped = _is_stopped(analyse)
        if not (sheet.path or setup.settings.pattern or animal_groups(opened)):
            outcome.files_without_row.clear()  # nobody has begun to name animals
        if outcome.analysed and (inherited := setup.inherited()):
            outcome.notes.append(
                "As the study has it: "
                + Remedy(", ".join(inherited), ", ".join(own[2:] for own in inherited))
                + "."
            )
        return publish(opened, replace(outcome, stopped=stopped), told)


def _is_stopped(work: Callable[[], None]) -> bool:
    with suppress(Stop):
        work()
        return False
    return True


@contextmanager
def _if_it_exists(folder: Path) -> Iterator[Study | None]:
    with Study(folder) if (folder / DATABASE).is_file() else nullcontext() as study:
        yield study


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


def _find(given: PathLike | Iterable[PathLike], out: Path, join: str | None = None) -> Found:
    is_one = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    names: list = [given] if is_one else list(cast(Iterable, given))
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise GonadiaError(
            "a study takes paths; give an array to gonadia.analyse_smear or gonadia.analyse_testis"
        )
    paths = list(map(Path, names))
    found = discover(paths, join)
    if not any(os.path.lexists(source.path) for source in found.sources):
        cause = "no images found there" if any(map(os.path.lexists, paths)) else "no such file or folder"
        raise GonadiaError(f"{', '.join(map(str, paths))}: {cause}")
    keep_apart(found.sources, out)
    return found
