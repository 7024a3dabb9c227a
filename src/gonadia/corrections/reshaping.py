"""Change tubules' outlines so that no two overlap: make room for one, split one, or merge two."""

import shapely
from shapely import Polygon, ops

from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.shapes import MIN_AREA_UM2
from gonadia.corrections.steps import Step
from gonadia.errors import GonadiaError

MAX_GAP_UM = 20
NECK_UM = 15  # radius of the curves that join two outlines


def make_room(step: Step, state: CorrectedSlide, number: int, is_import: bool = False) -> dict[int, str]:
    """Trim or replace the tubules under this one. Returns `trimmed` or `replaced`, by tubule number.

    An import is never refused, and leaves the outlines that people drew as they are.
    """
    outline, fates = state.tubules.outline(number), {}
    for other in (other for other in state.tubules.under(outline) if other != number):
        if is_import and state.tubules.is_drawn(other):
            continue
        if (rest := state.tubules.rest(other, outline)) is None:
            step.delete(state.entry, "tubule", other)
            fates[other] = "replaced"
        elif not rest.interiors:
            step.trim(state.entry, other, rest)
            fates[other] = "trimmed"
        elif not is_import:
            raise GonadiaError(f"This outline lies within tubule {other}. Redraw or split that one instead.")
    return fates


def split(step: Step, state: CorrectedSlide, number: int, line_px: list[tuple[float, float]]) -> None:
    """The largest part keeps the number. Each part keeps what a person set for the whole."""
    outline, um_per_px = state.tubules.outline(number), state.model.um_per_px
    parts = ops.split(outline, shapely.LineString(line_px)).geoms if len(set(line_px)) > 1 else []
    parts = [part for part in parts if part.area * um_per_px**2 > MIN_AREA_UM2["tubule"]]
    if len(parts) < 2:
        raise GonadiaError("Draw the line right across the tubule, from outside to outside.")
    largest, *rest = sorted(parts, key=lambda part: -part.area)
    step.redraw(state.entry, "tubule", number, largest)
    for part in rest:
        added = step.add(state.entry, "tubule", part)
        for field, value in state.tubules.set_by_hand(number).items():
            step.set(state.entry, "tubule", added, field, value)


def merge(step: Step, state: CorrectedSlide, first: int, second: int) -> int:
    """Join two tubules and the gap between them. The larger one lives on, and its number is returned."""
    smaller, larger = sorted((first, second), key=lambda number: state.tubules.outline(number).area)
    outline = _joined(state.tubules.outline(larger), state.tubules.outline(smaller), state.model.um_per_px)
    step.redraw(state.entry, "tubule", larger, outline)
    step.delete(state.entry, "tubule", smaller)
    return larger


def _joined(first: Polygon, second: Polygon, um_per_px: float) -> Polygon:
    if first.distance(second) * um_per_px > MAX_GAP_UM:
        raise GonadiaError(f"These tubules lie over {MAX_GAP_UM} µm apart, so they cannot be one.")
    reach_px, bridge = NECK_UM / um_per_px, shapely.shortest_line(first, second).buffer(1 / um_per_px)
    both = shapely.union_all([first, second, bridge])
    between = first.buffer(2 * reach_px).intersection(second.buffer(2 * reach_px))
    neck = both.buffer(reach_px).buffer(-reach_px).intersection(between)
    return both.union(neck).simplify(0.05 / um_per_px)
