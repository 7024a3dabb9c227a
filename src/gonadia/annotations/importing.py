"""Import files of annotations into a study. One bad file never stops the others."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path, PureWindowsPath

from gonadia.annotations.class_names import Names, check_classes
from gonadia.annotations.files import read_annotations
from gonadia.annotations.label_image import NotAnnotations
from gonadia.annotations.layer import CROWDS, DETECTIONS, Layer
from gonadia.annotations.marks import marks_of
from gonadia.annotations.merging import Merge
from gonadia.annotations.outcome import Imported, Importing
from gonadia.annotations.qupath import id_start
from gonadia.corrections.steps import record
from gonadia.errors import GonadiaError, InputError, cause_of
from gonadia.images.files import IMAGE_SUFFIXES
from gonadia.sheets.headings import folded
from gonadia.study.identity.lookup import Lookup
from gonadia.study.identity.picture import Picture
from gonadia.study.records import SlideInput
from gonadia.study.store import Input, Study

_EXTENSION = re.compile(rf"(?i)(\.ome)?({'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?=$|#\d+$| - )")
_TOOLS_ENDING = re.compile(r"(?i)([._-](cells|labels?|masks?|seg|annotations?|tubules|instances)| - .*)$")


def import_annotations(study: Study, paths: Sequence[Path], how: Importing) -> Imported:
    entries = study.inputs()
    images = Lookup(list(map(Picture.of, entries)))
    names = {e.id: Names(e.protocol if isinstance(e, SlideInput) else None, how.classes) for e in entries}
    check_classes(how.classes, list(names.values()))
    imported = Imported(known=list(dict.fromkeys(name for own in names.values() for name in own.known)))
    chosen = _image_named(how.image, images) if how.image else None
    if how.image and not chosen:
        raise GonadiaError(f"--image {how.image}: the study has no such image")
    own_files = {entry.path.resolve() for entry in entries}
    for path, was_named in _files(paths):
        try:
            if path.resolve() in own_files:
                raise NotAnnotations("it is one of the study's images")
            part, targets = Imported(), _targets(read_annotations(path), images, chosen)
            with record(study, who=how.who, why=f"Imported from {path.name}. {how.why}".strip()) as step:
                for layer, entry in targets:
                    if entry:
                        part.add(_import(Merge(study, step, entry, how), layer, names[entry.id], path))
                    else:
                        part.without_image.append(layer.image)
            imported.add(part)
            if part.rows and all(objects == left_out for _, _, objects, _, left_out in part.rows):
                raise InputError("none of its objects could be imported")
        except Exception as error:  # a damaged file raises every kind
            if isinstance(error, NotAnnotations) and not was_named:
                imported.skipped.append(str(path))
            else:
                imported.failed[str(path)] = (
                    str(error) if isinstance(error, GonadiaError) else cause_of(error)
                )
    if not imported.rows and not imported.failed:
        raise GonadiaError(f"{', '.join(map(str, paths))}: no annotations found there")
    return imported


def _targets(layers: list[Layer], images: Lookup, chosen: Input | None) -> list[tuple[Layer, Input | None]]:
    """Return each layer that marks something, with its image. `chosen` is the one that `--image` names."""
    layers = [own for own in layers if any(m.shape is not None or m.classes for m in own.annotations)]
    if chosen and len(layers) > 1:
        layers = [layer for layer in layers if chosen in _images_named(layer.image, images)]
    targets = [(layer, chosen or _image_of(layer, images)) for layer in layers]
    if layers and not any(entry for _, entry in targets):
        name = Path(layers[0].image).name
        raise InputError(f"the study has no image {name}; analyse it first, or name it with --image")
    return targets


def _image_of(layer: Layer, images: Lookup) -> Input | None:
    """Return the layer's image. Objects that gonadia exported know theirs, whatever the file is called."""
    own_id = next((own.exported.id for own in layer.annotations if own.exported and own.exported.id), "")
    known = [entry for entry in images.entries if own_id[:8] == id_start(entry, "tubule")[:8]]
    return known[0] if len(known) == 1 else _image_named(layer.image, images)


def _image_named(name: str, images: Lookup) -> Input | None:
    if len(found := _images_named(name, images)) > 1:
        last = PureWindowsPath(name).name
        raise InputError(f"{last} could be {found[0].file} or {found[1].file}; say which with --image")
    return found[0] if found else None


def _images_named(name: str, images: Lookup) -> list[Input]:
    """Return the images that fit the longest end of a path, even with another extension or with `_mask`."""
    *folders, last = PureWindowsPath(name).parts or [""]
    bare = _EXTENSION.sub("", last)
    stems = last, bare, _TOOLS_ENDING.sub("", bare)
    for start, stem in product(range(len(folders) + 1), stems):
        if files := images.matching("/".join([*folders[start:], stem])):
            return [own.entry for scenes in files for own in scenes if own.entry]
    # It may also be named as the image's overlay and its exports are.
    return [own for stem in stems for own in images.entries if folded(own.name) == folded(stem)][:1]


def _import(merge: Merge, layer: Layer, names: Names, path: Path) -> Imported:
    step, how, outcome = merge.step, merge.how, merge.outcome
    marks, before = marks_of(layer, merge.entry, names, how.confirm, outcome), step.rows
    if how.complete and outcome.unknown:
        unknown = next(iter(outcome.unknown))
        raise InputError(f"with --complete, every class must be known, and {unknown!r} is not")
    for cause in (CROWDS, DETECTIONS):
        if how.complete and outcome.left_out[cause]:
            raise InputError(f"with --complete, every object must be a label, but it has {cause}")
    has_calls = any(label.exported or label.kind == DETECTIONS for label in layer.annotations)
    step.blind = not (how.corrected or has_calls)
    if objects := len(marks) + outcome.unknown.total() + outcome.left_out.total():
        merge.add(marks)
        changes, left_out = step.rows - before + merge.kept, outcome.unknown + outcome.left_out
        outcome.rows.append((str(path), merge.entry.file, objects, changes, left_out.total()))
    return outcome


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each file, and whether the user named it. Hidden files in a folder are skipped."""
    for path in paths:
        if not path.is_dir():
            yield path, True
            continue
        for file in sorted(path.rglob("*")):
            if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts):
                yield file, False
