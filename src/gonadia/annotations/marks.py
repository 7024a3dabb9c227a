"""Annotations in a study's terms: in its image's pixels, and with its classes."""

from dataclasses import replace
from functools import partial

import numpy as np
import shapely

from gonadia.annotations.class_names import BACKGROUND, CELL, EXCLUDED, IGNORE, TUBULE, UNCLASSED, Names
from gonadia.annotations.copies import without_copies
from gonadia.annotations.layer import CROWDS, DETECTIONS, FRACTIONS, OBJECT_NAME, Layer, classed
from gonadia.annotations.outcome import Imported
from gonadia.annotations.qupath import class_code, from_qupath
from gonadia.errors import InputError
from gonadia.geometry import largest_part
from gonadia.study.label import Label
from gonadia.study.store import Input

MAX_CELL_UM2 = 600
SAME_SHAPE = 0.02  # by which an annotated copy's sides may differ in proportion from the image's


def marks_of(layer: Layer, entry: Input, names: Names, confirm: bool, outcome: Imported) -> list[Label]:
    """Return the layer's labels with their `kind` and `name`, and count the other objects in `outcome`.

    A name is a stage, a type, `EXCLUDED` or None. With `confirm`, QuPath's detections are labels too.
    """
    marks, causes = [], (CROWDS,) if confirm else (CROWDS, DETECTIONS)
    no_labels = (label for label in layer.annotations if label.kind in causes)
    outcome.left_out.update(str(label.kind) for label in no_labels if _meaning(label, names) != IGNORE)
    labels = _in_pixels([label for label in layer.annotations if label.kind not in causes], layer, entry)
    labels = [named for label in labels if (named := _with_name_as_class(label, names, outcome))]
    labels = without_copies(labels, partial(_meaning, names=names), entry.um_per_px or 1, outcome.left_out)
    # Where no value of a label image is a class, its values only number the objects.
    are_ids = layer.names_may_be_ids and not any(_meaning(label, names) for label in labels)
    for label in labels:
        meaning = _meaning(label, names)
        if label.shape is None:
            if names.is_smear and label.classes and meaning and names.stage(meaning) and meaning != IGNORE:
                marks.append(Label(name=meaning, kind="smear"))
        elif meaning is None and not label.classes and layer.is_from_qupath and not label.shape.area:
            outcome.left_out["a point or ruler without a class"] += 1
        elif meaning is None and (names.is_smear or (label.classes and not are_ids)):
            outcome.unknown[" / ".join(label.classes.values()) or UNCLASSED] += 1
        elif meaning != IGNORE:
            name = None if meaning in (TUBULE, CELL, BACKGROUND) else meaning
            classes = label.classes or classed(meaning)
            kind = _kind(meaning, label.shape, entry, names)
            marks.append(replace(label, name=name, kind=kind, classes=classes))
    if names.is_smear and not marks:
        whole_image = (label for label in labels if not label.shape and label.classes)
        outcome.unknown.update(" / ".join(label.classes.values()) for label in whole_image)
    return marks


def _with_name_as_class(label: Label, names: Names, outcome: Imported) -> Label | None:
    """Take a stage or type in an object's name as its class. Return None if it was given another class."""
    if OBJECT_NAME not in label.classes:
        return label
    text, unnamed = label.classes[OBJECT_NAME], replace(label, classes=classed(label.classes.get("class")))
    named, own_class = names.meaning(text), _meaning(unnamed, names) if unnamed.classes else None
    if named in (None, TUBULE, CELL) or own_class in (IGNORE, named):
        outcome.unread_names.update([text] if named is None and own_class != IGNORE else [])
        return unnamed
    is_as_exported = own_class and label.exported and label.exported.class_code == class_code(own_class)
    if own_class in (None, TUBULE, CELL) or is_as_exported:
        return replace(label, classes=classed(text))
    outcome.left_out[f"classed {own_class} but named {text}"] += 1
    return None


def _meaning(label: Label, names: Names) -> str | None:
    """Return a label's class. If it has several, a stage or type outranks a bare `tubule` or `cell`."""
    texts = label.classes.values() or [UNCLASSED]
    meanings = [meaning for text in texts if (meaning := names.meaning(text))]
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


def _in_pixels(labels: list[Label], layer: Layer, entry: Input) -> list[Label]:
    size = np.array([entry.width, entry.height], float)
    in_file = (size / (1, entry.y_stretch)).round()
    theirs = np.array(layer.size or in_file)
    if layer.size != FRACTIONS and not abs(np.divide(*in_file / theirs) - 1) <= SAME_SHAPE:
        sides = ["{:g} x {:g}".format(*sides) for sides in (theirs, in_file)]
        raise InputError(f"it is for an image of {sides[0]} px, but {entry.file} has {sides[1]}")
    shapes = np.array([label.shape for label in labels], object)
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError("some of its coordinates are not numbers")
    shapes = shapely.transform(
        shapes, lambda xy: from_qupath(xy, entry) if layer.is_from_qupath else xy * (size / theirs)
    )
    for index in np.flatnonzero(~shapely.is_valid(shapes) | (shapely.get_num_geometries(shapes) > 1)):
        if shapes[index] is not None:
            whole = shapely.make_valid(shapes[index], method="structure", keep_collapsed=False)
            shapes[index] = largest_part(whole)
    return [replace(label, shape=shape) for label, shape in zip(labels, shapes, strict=True)]
