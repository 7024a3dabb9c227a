"""Read the outlines of a call: a label image, polygons or their corners."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import shapely

from gonadia.annotations.layer import traced_labels
from gonadia.errors import InputError
from gonadia.images.base import ImageInfo

SPECK = 0.01  # of the area of a label's largest piece
_ADVICE = "pass a label image, shapely polygons, or a list of arrays of x and y in pixels"
Outlines = list[tuple[int, shapely.Polygon]]  # each with its label, or its place in the list from 1


def outlines_of(tubules: Any, info: ImageInfo) -> Outlines:
    shape: tuple[int, ...] = getattr(tubules, "shape", ())
    if len(shape) == 2 and shape[1] > 2:
        outlines = _from_labels(np.asarray(tubules), info)
    else:
        is_one = len(shape) == 2 or isinstance(tubules, str | Mapping) or not isinstance(tubules, Iterable)
        given = enumerate([tubules] if is_one else tubules, 1)
        outlines = [(number, polygon) for number, own in given for polygon in _polygons(own, number)]
    if not outlines:
        raise InputError(f"tubules holds no outline; {_ADVICE}")
    return outlines


def _polygons(given: Any, number: int) -> list[shapely.Polygon]:
    try:
        if not isinstance(given, shapely.Geometry):
            corners = np.asarray(given, float)
            is_ring = corners.ndim == 2 and corners.shape[1] == 2 and np.isfinite(corners).all()
            given = shapely.Polygon(corners) if is_ring else None
    except (TypeError, ValueError):
        given = None
    if not isinstance(given, shapely.Polygon | shapely.MultiPolygon) or given.is_empty:
        raise InputError(f"outline {number} of tubules is no polygon; {_ADVICE}")
    return list(shapely.get_parts(given))


def _from_labels(labels: np.ndarray, info: ImageInfo) -> Outlines:
    """Each piece of a label is an outline, so a plain mask will do. It may be smaller than the image."""
    zoom = np.divide((info.width, info.height), labels.shape[::-1])
    if abs(labels.shape[0] - info.height / zoom[0]) > 1 + info.height / info.width:
        raise InputError(f"tubules has the shape {labels.shape}, and the image {(info.height, info.width)}")
    if labels.dtype.kind not in "buif" or not ((labels >= 0) & (labels % 1 == 0)).all():
        raise InputError("the labels in tubules must be whole numbers, with 0 between the tubules")
    outlines = []
    for value, pieces in traced_labels(labels):
        least = SPECK * max((piece.area for piece in pieces), default=0)
        large = [piece for piece in pieces if piece.area >= least]
        outlines += [(value, shapely.transform(own, lambda xy: xy * zoom)) for own in large]
    return outlines
