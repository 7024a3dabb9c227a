"""Import files of annotations into a study. One bad file never stops the others."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from gonadia.annotations.class_names import Names, check_classes
from gonadia.annotations.files import Images, read_annotations
from gonadia.annotations.label_image import NotAnnotations
from gonadia.annotations.layer import Layer
from gonadia.annotations.marks import CROWDS, DETECTIONS, marks_of
from gonadia.annotations.merging import Merge
from gonadia.corrections.steps import Step, record
from gonadia.errors import GonadiaError, InputError, cause_of
from gonadia.study.records import SlideInput
from gonadia.study.store import Input, Study

COLUMNS = ["annotations", "file", "objects", "changes", "left_out"]


@dataclass(frozen=True)
class Importing:
    classes: Mapping[str, str]
    image: str | None = None  # that the annotations are for, whatever they say
    who: str | None = None
    why: str = ""
    complete: bool = False
    confirm: bool = False
    corrected: bool = False  # the person started from the model's calls


@dataclass
class Imported:
    """What became of the annotations. `unknown` and `left_out` count objects, by class and by cause."""

    rows: list[tuple[str, str, int, int, int]] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    unread_names: Counter[str] = field(default_factory=Counter)  # of objects; these say no stage or type
    deleted: Counter[str] = field(default_factory=Counter)  # the study's tubules and cells, by kind
    known: list[str] = field(default_factory=list)  # the classes that the study has
    without_image: list[str] = field(default_factory=list)  # names that match no image of the study
    skipped: list[str] = field(default_factory=list)  # files in a folder that are no annotations
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def table(self) -> pd.DataFrame:
        """A row per file of annotations and image."""
        return pd.DataFrame(self.rows, columns=COLUMNS)


def import_annotations(study: Study, paths: Sequence[Path], how: Importing) -> Imported:
    entries = study.inputs()
    images, imported = Images(entries), Imported()
    names = {e.id: Names(e.protocol if isinstance(e, SlideInput) else None, how.classes) for e in entries}
    check_classes(how.classes, list(names.values()))
    imported.known = list(dict.fromkeys(name for vocabulary in names.values() for name in vocabulary.known))
    chosen = images.named(how.image) if how.image else None
    if how.image and not chosen:
        raise GonadiaError(f"--image {how.image}: the study has no such image")
    own_files = {entry.path.resolve() for entry in entries}
    for path, was_named in _files(paths):
        try:
            if path.resolve() in own_files:
                raise NotAnnotations("it is one of the study's images")
            layers = [layer for layer in read_annotations(path) if _has_content(layer)]
            if chosen and len(layers) > 1:
                layers = [layer for layer in layers if images.named(layer.image) == chosen]
            targets = [chosen or images.of(layer) for layer in layers]
            if layers and not any(targets):
                name = Path(layers[0].image).name
                raise InputError(f"the study has no image {name}; analyse it first, or name it with --image")
            why = " ".join([f"Imported from {path.name}.", how.why]).strip()
            part = Imported()
            with record(study, who=how.who, why=why) as step:
                for layer, entry in zip(layers, targets, strict=True):
                    if entry:
                        _import(study, step, entry, layer, names[entry.id], how, path, part)
                    else:
                        part.without_image.append(layer.image)
        except Exception as error:  # a damaged file raises every kind
            if isinstance(error, NotAnnotations) and not was_named:
                imported.skipped.append(str(path))
            else:
                imported.failed[str(path)] = (
                    str(error) if isinstance(error, GonadiaError) else cause_of(error)
                )
            continue
        imported.rows += part.rows
        imported.unknown += part.unknown
        imported.left_out += part.left_out
        imported.unread_names += part.unread_names
        imported.deleted += part.deleted
        imported.without_image += part.without_image
        if part.rows and all(objects == left_out for _, _, objects, _, left_out in part.rows):
            imported.failed[str(path)] = "none of its objects could be imported"
    if not imported.rows and not imported.failed:
        raise GonadiaError(f"{', '.join(map(str, paths))}: no annotations found there")
    return imported


def _import(
    study: Study,
    step: Step,
    entry: Input,
    layer: Layer,
    names: Names,
    how: Importing,
    path: Path,
    to: Imported,
) -> None:
    marks, before = marks_of(layer, entry, names, with_detections=how.confirm), step.rows
    if how.complete and marks.unknown:
        unknown = next(iter(marks.unknown))
        raise InputError(f"with --complete, every class must be known, and {unknown!r} is not")
    for cause in (CROWDS, DETECTIONS):
        if how.complete and marks.left_out[cause]:
            raise InputError(f"with --complete, every object must be a label, but it has {cause}")
    saw_calls = how.corrected or layer.detections or any(label.exported for label in layer.annotations)
    step.blind = not saw_calls
    merge = Merge(study, step, entry, how.complete, how.confirm)
    merge.add(marks.labels)
    unread = marks.unknown.total() + marks.left_out.total()
    if objects := len(marks.labels) + unread:
        changes = step.rows - before + merge.kept
        to.rows.append((str(path), entry.file, objects, changes, unread + merge.left_out.total()))
    to.unknown += marks.unknown
    to.left_out += marks.left_out + merge.left_out
    to.unread_names += marks.unread_names
    to.deleted += merge.deleted


def _has_content(layer: Layer) -> bool:
    has_labels = any(label.shape is not None or label.classes for label in layer.annotations)
    return has_labels or bool(layer.detections or layer.crowds)


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether the user named it. Hidden files in a folder are passed over."""
    for path in paths:
        if not path.is_dir():
            yield path, True
            continue
        for file in sorted(path.rglob("*")):
            if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts):
                yield file, False
