"""Annotations in a study's terms: in its image's pixels, and with its classes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import shapely

from gonadia.annotations.class_names import BACKGROUND, CELL, EXCLUDED, IGNORE, TUBULE, Names
from gonadia.annotations.layer import Layer, largest
from gonadia.errors import InputError
from gonadia.study.label import Label
from gonadia.study.store import Input

MAX_CELL_UM2 = 600
SAME_SHAPE = 0.02  # by which an annotated copy's sides may differ in proportion from the image's


def marks_of(layer: Layer, entry: Input, names: Names, unknown: Counter[str]) -> list[Label]:
    """The layer's labels with their `kind` and `name`, which is a stage, a type, `EXCLUDED` or None.

    Adds to `unknown` each class that has no meaning, whose objects are left out.
    """
    annotations, marks = _in_pixels(layer, entry), []
    # Where no value of a label image is a class, its values only number the objects.
    are_ids = layer.names_may_be_ids and not any(_meaning(own, names) for own in annotations)
    for own in annotations:
        meaning = _meaning(own, names)
        if own.shape is None:
            if names.is_smear and meaning and names.stage(meaning) and meaning != IGNORE:
                marks.append(Label(name=meaning, kind="smear"))
        elif meaning is None and (names.is_smear or (own.classes and not are_ids)):
            unknown[" / ".join(own.classes.values()) or "(no class)"] += 1
        elif meaning != IGNORE:
            name = None if meaning in (TUBULE, CELL, BACKGROUND) else meaning
            marks.append(replace(own, name=name, kind=_kind(meaning, own.shape, entry, names)))
    if names.is_smear and not marks:
        unknown.update(
            " / ".join(own.classes.values()) for own in annotations if not own.shape and own.classes
        )
    return marks


def _meaning(annotation: Label, names: Names) -> str | None:
    """Of several attributes, a stage or type goes before a bare `tubule` or `cell`."""
    meanings = [meaning for text in annotation.classes.values() if (meaning := names.meaning(text))]
    return min(meanings, key=lambda meaning: meaning in (TUBULE, CELL), default=None)


def _kind(meaning: str | None, shape: shapely.Geometry, entry: Input, names: Names) -> str:
    if meaning == BACKGROUND:
        return BACKGROUND
    if meaning in (*names.types, CELL):
        return "cell"
    if meaning or names.is_smear:
        assert meaning in (*names.stages, names.no_stage, TUBULE, EXCLUDED)
        return "smear" if names.is_smear else "tubule"
    return "cell" if shape.area * (entry.um_per_px or 1) ** 2 <= MAX_CELL_UM2 else "tubule"


def _in_pixels(layer: Layer, entry: Input) -> list[Label]:
    size = np.array([entry.width, entry.height], float)
    scale = size if layer.is_relative else size / (layer.size or size)
    if not layer.is_relative and not abs(scale[0] / scale[1] - 1) <= SAME_SHAPE:
        theirs, ours = ("{:g} x {:g}".format(*sides) for sides in (size / scale, size))
        raise InputError(f"it is for an image of {theirs} px, but {entry.file} has {ours}")
    origin = entry.origin_px if layer.is_from_qupath else (0, 0)
    shapes = np.array([own.shape for own in layer.annotations], object)
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError("some of its coordinates are not numbers")
    shapes = shapely.transform(shapes, lambda xy: xy * scale + origin)
    for index in np.flatnonzero(~shapely.is_valid(shapes) | (shapely.get_num_geometries(shapes) > 1)):
        if shapes[index] is not None:
            whole = shapely.make_valid(shapes[index], method="structure", keep_collapsed=False)
            shapes[index] = largest(shapely.get_parts(whole))
    return [replace(own, shape=shape) for own, shape in zip(layer.annotations, shapes, strict=True)]
