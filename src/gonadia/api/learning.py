"""The commands that take in a lab's labels. Those that train are written in `gonadia.training.lab`."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gonadia.annotations.class_names import Classes, parse_classes
from gonadia.api.publishing import publish
from gonadia.errors import GonadiaError
from gonadia.options import PathLike, check_stages, optional_path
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
    """Log annotations as corrections of a study, and rebuild its tables and report.

    Args:
        study: A study that holds the annotated images.
        annotations: Files or folders of QuPath, VIA, Supervisely, COCO or YOLO annotations, or label images.
        classes: What your class names mean, as a mapping or as texts of `"THEIRS=OURS"`.
        image: The study's image that they are for, whatever their files are called.
        who: Who made them. By default, your login name.
        why: A reason, for the audit trail.
        complete: They mark every tubule or cell of their image, so the model's others are deleted.
        confirm: Exported objects that come back unchanged, and QuPath's detections, count as right.
        corrected: They were made with the model's calls in sight, so they are not blind.

    Returns:
        What became of each file: `table` has a row per file and image, `unknown` counts the classes that
        were not understood, and `failed` gives the cause for each file that could not be read.

    Examples:
        >>> api.import_annotations("study", "from-qupath/", classes={"round spermatid": "RS"}).table
    """
    from gonadia.annotations import importing

    paths = list(map(Path, [annotations] if isinstance(annotations, str | os.PathLike) else annotations))
    if not any(path.exists() for path in paths):
        raise GonadiaError(f"{', '.join(map(str, paths))}: no such file or folder")
    how = importing.Importing(parse_classes(classes), image, who, why, complete, confirm, corrected)
    with open_study(Path(study)) as opened:
        imported = importing.import_annotations(opened, paths, how)
        publish(opened)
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
    """Test a model against your labels, and write tables and a validation page.

    Images that the model was trained on are left out.

    Args:
        kind: `"smear"` or `"testis"`.
        labels: A reviewed study, a folder of stage-named folders, or a sheet of file and stage.
        out: The folder for the results. By default, a new one called `validation`.
        model: The model's folder. Without it, a study is scored by the calls that it holds, and other
            labels by the shipped model.
        protocol: For testes, a protocol's name or TOML file. By default, the study's or the model's.
        stages: For smears, 3, or 4 with metestrus. By default, as in the labels.
        classes: What your class names mean, as a mapping or as texts of `"THEIRS=OURS"`.
        images: The folder of a sheet's images, if they are not in or below the sheet's own.
        sheet: A sheet of file and animal, where the labels name no animals.
        pattern: Reads the animal from file names instead, as in `"{animal}_*"`.
        um_per_px: The pixel size of images outside a study.
        nuclear_channel: DAPI's name or number, in images outside a study.
        workers: The most cores to use. By default, all.
        say: Called with each line of progress.

    Returns:
        The validation: `tables` by name, `cautions` that qualify every figure, `failed` images with their
        causes, and the `folder` that was written.

    Examples:
        >>> api.evaluate("smear", "labels/", model="my-model").tables["metrics"]
    """
    from gonadia.evaluation.page import folder_for, write_validation
    from gonadia.evaluation.validation import validate
    from gonadia.labels.sources import protocol_of, read_labels

    if kind not in ("smear", "testis"):
        raise GonadiaError(f"unknown kind {kind!r}; choose smear or testis")
    check_stages(stages)
    folder, tested = folder_for(optional_path(out)), optional_path(model)
    scheme = protocol_of(Path(labels), protocol, tested) if kind == "testis" else None
    read = read_labels(
        Path(labels), scheme, classes, images, sheet, pattern, workers, say, um_per_px, nuclear_channel
    )
    validation = validate(read, tested, stages, folder)
    write_validation(validation)
    return validation
