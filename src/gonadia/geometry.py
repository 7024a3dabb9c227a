"""Measure how shapes overlap, and pair them. A pairing gives each found object's partner, or -1."""

from collections.abc import Sequence

import numpy as np
import shapely

Shapes = Sequence[shapely.Geometry] | np.ndarray


def as_array(shapes: shapely.Geometry | Shapes) -> np.ndarray:
    return np.array(shapes, object).reshape(-1)


def largest_part(shapes: shapely.Geometry | Shapes) -> shapely.Geometry:
    """Return the largest piece of a shape or of several. If there is none, return an empty polygon."""
    return max(shapely.get_parts(as_array(shapes)), key=lambda part: part.area, default=shapely.Polygon())


def overlaps(found: Shapes, reference: Shapes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair that meets, by index, and the area that it shares."""
    found, reference = as_array(found), as_array(reference)
    ours, theirs = shapely.STRtree(reference).query(found, "intersects")
    return ours, theirs, shapely.area(shapely.intersection(found[ours], reference[theirs]))


def by_overlap(found: Shapes, reference: Shapes, min_iou: float = 0.5, in_order: bool = False) -> np.ndarray:
    """Pair by IoU, the best overlaps first. With `in_order`, found objects choose in turn, as in COCO."""
    ours, theirs, shared = overlaps(found, reference)
    both = shapely.area(as_array(found))[ours] + shapely.area(as_array(reference))[theirs]
    iou = shared / np.maximum(both - shared, 1e-12)
    order = np.lexsort((-iou, ours * in_order))
    order = order[iou[order] >= min_iou]
    return _one_to_one(ours[order], theirs[order], len(found))


def by_centre(found: Shapes, reference: Shapes, reach_px: float) -> np.ndarray:
    """Pair the nearest first, where a found centre is inside a reference or within reach of its centre."""
    points, reference = shapely.centroid(as_array(found)), as_array(reference)
    centres, tree = shapely.centroid(reference), shapely.STRtree(points)
    theirs, ours = np.hstack([tree.query(reference, "intersects"), tree.query(centres, "dwithin", reach_px)])
    order = np.argsort(shapely.distance(points[ours], centres[theirs]), kind="stable")
    return _one_to_one(ours[order], theirs[order], len(found))


def share_within(shapes: Shapes, regions: Shapes) -> np.ndarray:
    """How much of each shape's area lies in `regions`, which should hardly overlap each other."""
    ours, _, shared = overlaps(shapes, regions)
    return np.bincount(ours, shared, len(shapes)) / np.maximum(shapely.area(as_array(shapes)), 1e-12)


def meant_by(place: shapely.Geometry | None, outlines: Shapes, frame: shapely.Geometry) -> int:
    """Return the index of the outline at `place`, or -1. Without a place it is the central or largest one."""
    outlines = as_array(outlines)
    if place is not None and place.area:
        _, theirs, shared = overlaps([place], outlines)
        return int(theirs[shared.argmax()]) if shared.sum() >= place.area / 2 else -1
    holding = np.flatnonzero(shapely.intersects(outlines, frame.centroid if place is None else place))
    if not len(holding) and place is None and len(outlines):
        return int(shapely.area(outlines).argmax())
    return int(holding[0]) if len(holding) else -1


def _one_to_one(ours: np.ndarray, theirs: np.ndarray, count: int) -> np.ndarray:
    partners, taken = np.full(count, -1), set()
    for index, other in zip(ours.tolist(), theirs.tolist(), strict=True):
        if partners[index] < 0 and other not in taken:
            partners[index] = other
            taken.add(other)
    return partners
