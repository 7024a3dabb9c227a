"""Which of a slide's tubules or cells each imported mark is about, and what a person changed in it."""

from dataclasses import dataclass

import numpy as np
import shapely

from gonadia.annotations.marks import MAX_CELL_UM2
from gonadia.annotations.qupath import MIN_RAY_PX, class_code, exported_number, id_start
from gonadia.corrections.anchors import SAME_CELL_UM, SAME_TUBULE
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import LABEL, OUTLINE, Kind
from gonadia.geometry import as_array, by_centre, by_overlap, meant_by, overlaps
from gonadia.study.label import Label
from gonadia.testis.cell_table import cell_outlines

SAME_OUTLINE_PX = 0.3  # more than rounding moves a corner
SAME_AREA = {"tubule": 0.001, "cell": 0.15}  # an exported cell's rays are rounded, and its area is not
MAX_TUBULE_UM2 = 1e6
INSIDE = 0.5  # share of a tubule in an outline, from which the outline holds it


@dataclass(frozen=True)
class Standing:
    """A slide's objects of one kind, as reviewed so far."""

    kind: Kind
    numbers: np.ndarray
    outlines: np.ndarray

    @classmethod
    def of(cls, state: CorrectedSlide, kind: Kind) -> "Standing":
        if kind == "tubule":
            numbers = state.tubules.numbers()
            return cls(kind, np.array(numbers, int), as_array([state.tubules.outline(n) for n in numbers]))
        table = state.cells.table()
        outlines = shapely.polygons(cell_outlines(table, state.model.um_per_px, MIN_RAY_PX))
        return cls(kind, table.cell.to_numpy(int), outlines)


def is_outline(mark: Label, um_per_px: float) -> bool:
    """Whether a mark gives its object's shape. A point, or a box or dab on a tubule, only points at it."""
    area_um2 = mark.shape.area * um_per_px**2 if mark.shape else 0
    return area_um2 > 0 if mark.kind == "cell" else area_um2 > MAX_CELL_UM2 and not mark.is_box


def regions(marks: list[Label], standing: Standing, state: CorrectedSlide) -> np.ndarray:
    """Return which marks have no class and cannot be one tubule: boxes, and what is drawn around tubules."""
    shapes = as_array([mark.shape for mark in marks])
    is_unclassed = np.array([not mark.classes and not mark.exported for mark in marks], bool)
    if not is_unclassed.any():
        return is_unclassed
    areas, tubule_areas = shapely.area(shapes), shapely.area(standing.outlines)
    largest = 3 * tubule_areas.max() if len(tubule_areas) > 2 else MAX_TUBULE_UM2 / state.model.um_per_px**2
    is_region = (areas > largest) | np.array([mark.is_box for mark in marks])
    # The parts of a profile with several stages are one tubule.
    profiles = np.array([state.tubules.call(number).profile for number in standing.numbers.tolist()], int)
    outer, inner, shared = overlaps(shapes, standing.outlines)
    is_held = shared > INSIDE * tubule_areas[inner]
    holders = np.unique(np.column_stack([outer[is_held], profiles[inner[is_held]]]), axis=0)[:, 0]
    is_region |= np.bincount(holders, minlength=len(marks)) > 1
    outer, inner = shapely.STRtree(shapes).query(shapes, "contains_properly")
    is_region |= np.bincount(outer[areas[inner] > 0], minlength=len(marks)) > 1
    return is_unclassed & is_region


def partners(marks: list[Label], standing: Standing, state: CorrectedSlide) -> list[int]:
    """Return the number of each mark's object, or 0 for a new one. An id may name a deleted object."""
    start, um_per_px = id_start(state.entry, standing.kind), state.model.um_per_px
    numbers = np.array([exported_number(mark, start) for mark in marks], int)
    numbers[numbers >= state.next_number(standing.kind)] = 0
    # A copy made in QuPath may carry the id of its original.
    numbers[np.setdiff1d(np.arange(len(numbers)), np.unique(numbers, return_index=True)[1])] = 0
    shapes, free = as_array([mark.shape for mark in marks]), ~np.isin(standing.numbers, numbers)
    outlines, rest = standing.outlines[free], np.flatnonzero(numbers == 0)
    if standing.kind == "cell":
        found = by_centre(shapes[rest], outlines, SAME_CELL_UM / um_per_px)
        numbers[rest] = np.append(standing.numbers[free], 0)[found]
        return numbers.tolist()
    drawn = [row for row in rest if is_outline(marks[row], um_per_px)]
    numbers[drawn] = np.append(standing.numbers[free], 0)[by_overlap(shapes[drawn], outlines, SAME_TUBULE)]
    for row in np.setdiff1d(rest, drawn).astype(int):
        index = by_overlap(shapes[[row]], shapely.envelope(standing.outlines), SAME_TUBULE)[0]
        if index < 0 and not shapes[row].is_empty:
            index = meant_by(shapes[row], standing.outlines, shapes[row])
        numbers[row] = np.append(standing.numbers, 0)[index]
    return numbers.tolist()


def unmoved(marks: list[Label], numbers: list[int], standing: Standing, state: CorrectedSlide) -> np.ndarray:
    """Return which marks still have the outline that they were exported with."""
    now = dict(zip(standing.numbers.tolist(), standing.outlines, strict=True))
    shapes = as_array([mark.shape if mark.exported or mark.kind == "tubule" else None for mark in marks])
    same = shapely.hausdorff_distance(shapes, as_array([now.get(n) for n in numbers])) <= SAME_OUTLINE_PX
    earlier: dict[int, list[shapely.Geometry]] = {}
    for row in state.log:
        if (row.kind, row.field, row.run) == (standing.kind, OUTLINE, state.entry.run):
            earlier.setdefault(row.number, []).extend(shapely.from_wkt([row.old, row.new]))
    for index in np.flatnonzero(~same):
        exported, shape = marks[index].exported, shapes[index]
        if not exported:
            continue
        if exported_number(marks[index], id_start(state.entry, standing.kind)):
            number, objects = numbers[index], state.objects(standing.kind)
            # A cell that is left without a tubule is not among those that stand.
            versions = earlier.get(number, []) + ([objects.outline(number)] if number in objects else [])
            same[index] = (shapely.hausdorff_distance(shape, as_array(versions)) <= SAME_OUTLINE_PX).any()
        elif exported.area_um2:  # the outline that left is no longer known, but its area is
            area_um2 = shape.area * state.model.um_per_px**2
            same[index] = abs(area_um2 / exported.area_um2 - 1) <= SAME_AREA[standing.kind]
    return same


def is_reclassed(mark: Label, number: int, state: CorrectedSlide) -> bool:
    """Whether a person gave the mark its class. The class that it was exported with does not count."""
    if not mark.name or not mark.exported:
        return bool(mark.name)
    if mark.exported.class_code is not None:
        return class_code(mark.name) != mark.exported.class_code
    # The file does not say which class the object left with, so compare with the study's calls.
    kind: Kind = "cell" if mark.kind == "cell" else "tubule"
    if number not in state.objects(kind):
        return False
    calls = [state.value(kind, number, LABEL[kind])]
    if kind == "tubule":
        calls.append(state.tubules.call(number).model_stage)
    elif number <= len(state.model.cells):
        calls.append(state.model.cell_types(np.array([number - 1]))[0])
    return mark.name not in calls
