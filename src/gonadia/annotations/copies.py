"""Count an object once where a file holds it twice, as it does after an export was loaded twice."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import shapely

from gonadia.annotations.qupath import class_code
from gonadia.geometry import as_array, overlaps
from gonadia.study.label import Label

SAME_PLACE = 0.5  # share of the smaller of two copies that lies in the other


def without_copies(
    labels: list[Label], meaning: Callable[[Label], str | None], um_per_px: float, left_out: Counter[str]
) -> list[Label]:
    """Return one label for each object, with the changes that a person made to any of its copies."""
    shapes = as_array([label.shape for label in labels])
    first_alike: dict[object, int] = {}
    original = [first_alike.setdefault(wkb or i, i) for i, wkb in enumerate(shapely.to_wkb(shapes))]
    for copy, other in _reshaped_copies(labels, shapes):
        original[copy] = original[other] = min(original[copy], original[other])
    copies = defaultdict(list)
    for label, index in zip(labels, original, strict=True):
        copies[index].append(label)
    single = []
    for group in copies.values():
        if len(group) == 1:
            single += group
        elif merged := _merged(group, meaning, um_per_px):
            single.append(merged)
            left_out["a copy of another object"] += len(group) - 1
        else:
            left_out["copies of one object with different classes"] += len(group)
    return single


def _reshaped_copies(labels: list[Label], shapes: np.ndarray) -> list[tuple[int, int]]:
    """Pair each redrawn copy with its original. A copy has a new id, but the same exported area."""
    areas = np.array([(label.exported and label.exported.area_um2) or np.nan for label in labels], float)
    exported = np.flatnonzero(areas > 0)
    new = np.array([i for i, label in enumerate(labels) if label.exported and not label.exported.id], int)
    ours, theirs, shared = overlaps(shapes[new], shapes[exported])
    ours, theirs = new[ours], exported[theirs]
    smaller = np.minimum(shapely.area(shapes[ours]), shapely.area(shapes[theirs]))
    is_copy = (ours != theirs) & (areas[ours] == areas[theirs]) & (shared > SAME_PLACE * smaller)
    return list(zip(ours[is_copy].tolist(), theirs[is_copy].tolist(), strict=True))


def _merged(copies: list[Label], meaning: Callable[[Label], str | None], um_per_px: float) -> Label | None:
    """Merge the copies of one object, or return None if they were given different classes."""

    def is_reclassed(label: Label) -> bool:
        name, exported = meaning(label), label.exported
        return bool(label.classes) and not (name and exported and exported.class_code == class_code(name))

    def change_of_area(label: Label) -> float:
        before = label.exported and label.exported.area_um2
        return abs(shapely.area(label.shape) * um_per_px**2 - before) if before else 0

    reclassed = list(filter(is_reclassed, copies))
    if len({meaning(label) for label in reclassed}) > 1:
        return None
    with_id = max(
        copies, key=lambda label: (bool(label.exported and label.exported.id), bool(label.exported))
    )
    # The later copy lies on top in QuPath, so where the areas are equal it is the one that was moved.
    shape = max(reversed(copies), key=change_of_area).shape
    return replace(with_id, shape=shape, classes=(reclassed or [with_id])[0].classes)
