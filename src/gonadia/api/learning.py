"""The commands that take in a lab's labels."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gonadia.api.analyse import UM_PER_PX_RANGE
from gonadia.api.results import Outcome, PathLike, publish
from gonadia.errors import GonadiaError
from gonadia.parallel import core_count
from gonadia.study.store import open_study

# The modules behind these commands load inside them, so that the other commands start no slower.
if TYPE_CHECKING:
    from gonadia.evaluation.validation import Validation
    from gonadia.labels.model import Labels
    from gonadia.study.annotations.importing import Imported
    from gonadia.testis.protocol import Protocol
    from gonadia.training.lab import Trained

__all__ = ["evaluate", "import_annotations", "train"]

Kind = Literal["smear", "testis"]
Classes = Mapping[str, str] | Sequence[str] | None  # a user's names and ours, or texts of THEIRS=OURS
STEPS = 600


def import_annotations(
    study: PathLike,
    annotations: PathLike | Iterable[PathLike],
    *,
    classes: Classes = None,
    image: str | None = None,
    who: str | None = None,
    why: str = "",
    complete: bool = False,
    confirm: bool = False,
    corrected: bool = False,
) -> "Imported":
    """Log the annotations in these files or folders as corrections, and rebuild the tables and report."""
    from gonadia.labels.names import parse_classes
    from gonadia.study.annotations import importing

    paths = (
        [Path(annotations)] if isinstance(annotations, str | os.PathLike) else list(map(Path, annotations))
    )
    if not any(path.exists() for path in paths):
        raise GonadiaError(f"{', '.join(map(str, paths))}: no such file or folder")
    how = importing.Importing(parse_classes(classes), image, who, why, complete, confirm, corrected)
    with open_study(Path(study)) as opened:
        imported = importing.import_annotations(opened, paths, how)
        publish(opened, Outcome(folder=opened.folder))
    return imported


def train(
    kind: Kind,
    labels: PathLike,
    out: PathLike,
    *,
    model: PathLike | None = None,
    protocol: PathLike | None = None,
    stages: int | None = None,
    deep: bool = False,
    steps: int | None = None,
    recipe: str | None = None,
    frozen_epochs: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
    classes: Classes = None,
    images: PathLike | None = None,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    um_per_px: float | None = None,
    nuclear_channel: str | None = None,
    workers: int | None = None,
    say: Callable[[str], object] = lambda _: None,
) -> "Trained":
    """Train on `labels`, starting from `model` or the shipped one, into the new folder `out`.

    `labels` is a reviewed study, a folder of stage-named folders, or a sheet. `say` is told of progress.
    """
    from gonadia.evaluation.validation import stages_in
    from gonadia.labels.sources import in_three_stages
    from gonadia.models.folder import load_model
    from gonadia.testis.model import starting_model
    from gonadia.training import lab
    from gonadia.training.enough import MIN_PER_STAGE
    from gonadia.training.task import Task

    lab.check_method(kind, stages, deep, steps, recipe, (frozen_epochs, epochs))
    lab.require_empty(Path(out))
    folder, reading = _path(model), (classes, images, sheet, pattern, um_per_px, nuclear_channel)
    read, scheme = _read(kind, Path(labels), protocol, folder, stages, *reading)
    start = starting_model(scheme, folder) if scheme else load_model("smear", folder)
    if "quadrants" in start.networks and not recipe:
        raise GonadiaError(f"{model}: a recipe's network gives this model's stages, so it cannot be refitted")
    stages = 3 if recipe else stages or stages_in(read.images, MIN_PER_STAGE)
    options = {
        "model": folder and "START",
        "protocol": scheme and scheme.name,
        "stages": None if scheme or recipe else stages,
        "deep --steps": (steps or STEPS) if deep else None,
        **{"recipe": recipe, "frozen-epochs": frozen_epochs, "epochs": epochs, "seed": seed},
    }
    command = f"gonadia train {kind} LABELS --out DIR"
    command += "".join(f" --{name} {value}" for name, value in options.items() if value is not None)
    read = in_three_stages(read) if stages == 3 else read
    task = Task(read, start, scheme, stages, Path(out), command, seed, _cores(workers), say)
    if recipe:
        return lab.train(
            task, partial(lab.by_recipe, recipe=recipe, frozen_epochs=frozen_epochs, epochs=epochs)
        )
    return lab.train(task, partial(lab.fine_tuned, steps=steps or STEPS) if deep else lab.refitted)


def evaluate(
    kind: Kind,
    labels: PathLike,
    out: PathLike | None = None,
    *,
    model: PathLike | None = None,
    protocol: PathLike | None = None,
    stages: int | None = None,
    classes: Classes = None,
    images: PathLike | None = None,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    um_per_px: float | None = None,
    nuclear_channel: str | None = None,
    workers: int | None = None,
    say: Callable[[str], object] = lambda _: None,
) -> "Validation":
    """Test `model` on `labels`, and write the tables and a page into `out`, or else a new folder.

    Without `model`, a study is scored by the calls that it holds, and other labels by the shipped model.
    """
    from gonadia.evaluation.page import folder_for, write_validation
    from gonadia.evaluation.validation import validate

    folder, reading = folder_for(_path(out)), (classes, images, sheet, pattern, um_per_px, nuclear_channel)
    read, scheme = _read(kind, Path(labels), protocol, _path(model), stages, *reading)
    validation = validate(read, scheme, _path(model), stages, _cores(workers), say)
    write_validation(validation, folder)
    return replace(validation, folder=folder)


def _read(
    kind: Kind,
    labels: Path,
    protocol: PathLike | None,
    model: Path | None,
    stages: int | None,
    classes: Classes,
    images: PathLike | None,
    sheet: PathLike | None,
    pattern: str | None,
    um_per_px: float | None,
    nuclear_channel: str | None,
) -> tuple["Labels", "Protocol | None"]:
    from gonadia.labels.names import parse_classes
    from gonadia.labels.sources import Reading, protocol_of, read_labels

    if kind not in ("smear", "testis"):
        raise GonadiaError(f"unknown kind {kind!r}; choose smear or testis")
    if stages not in (None, 3, 4):
        raise GonadiaError("--stages must be 3 or 4")
    if um_per_px is not None and not UM_PER_PX_RANGE[0] <= um_per_px <= UM_PER_PX_RANGE[1]:
        raise GonadiaError("--um-per-px must lie between {} and {}".format(*UM_PER_PX_RANGE))
    if not labels.exists():
        raise GonadiaError(f"{labels}: no such file or folder")
    scheme = protocol_of(labels, str(protocol) if protocol else None, model) if kind == "testis" else None
    reading = Reading(
        parse_classes(classes), _path(images), _path(sheet), pattern, um_per_px, nuclear_channel
    )
    return read_labels(labels, scheme, reading), scheme


def _cores(workers: int | None) -> int:
    return max(1, min(workers or core_count(), core_count()))


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
