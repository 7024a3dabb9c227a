"""The commands that take in a lab's labels. Those that train are in `gonadia.training.lab`."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gonadia.annotations.class_names import Classes, parse_classes
from gonadia.api.results import Outcome, publish
from gonadia.errors import GonadiaError
from gonadia.options import PathLike, check_stages, cores_for, optional_path
from gonadia.study.store import open_study

# The modules behind these commands load inside them, so that the other commands start no slower.
if TYPE_CHECKING:
    from gonadia.annotations.importing import Imported
    from gonadia.evaluation.validation import Validation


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
    from gonadia.annotations import importing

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


def evaluate(
    kind: Literal["smear", "testis"],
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
    from gonadia.labels.sources import Reading, protocol_of, read_labels

    if kind not in ("smear", "testis"):
        raise GonadiaError(f"unknown kind {kind!r}; choose smear or testis")
    check_stages(stages)
    folder, tested = folder_for(optional_path(out)), optional_path(model)
    reading = Reading.given(classes, images, sheet, pattern, um_per_px, nuclear_channel)
    scheme = protocol_of(Path(labels), protocol, tested) if kind == "testis" else None
    read = read_labels(Path(labels), scheme, reading)
    validation = validate(read, scheme, tested, stages, cores_for(workers), say)
    write_validation(validation, folder)
    return replace(validation, folder=folder)
