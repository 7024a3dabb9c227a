"""Split a tubule's outline along a line, and merge two into one."""

import shapely
from shapely import Polygon, ops

from gonadia.corrections.shapes import MIN_AREA_UM2
from gonadia.errors import GonadiaError

MAX_GAP_UM = 20
NECK_UM = 15  # radius of the curves that join two outlines


def split(outline: Polygon, points_px: list[tuple[float, float]], um_per_px: float) -> list[Polygon]:
    """The parts, the largest first."""
    parts = ops.split(outline, shapely.LineString(points_px)).geoms if len(set(points_px)) > 1 else []
    parts = [part for part in parts if part.area * um_per_px**2 > MIN_AREA_UM2["tubule"]]
    if len(parts) < 2:
        raise GonadiaError("Draw the line right across the tubule, from outside to outside.")
    return sorted(parts, key=lambda part: -part.area)


def merged(first: Polygon, second: Polygon, um_per_px: float) -> Polygon:
    """Both, and the gap between them."""
    gap_px = first.distance(second)
    if gap_px * um_per_px > MAX_GAP_UM:
        raise GonadiaError(f"These tubules lie over {MAX_GAP_UM} µm apart, so they cannot be one.")
    reach_px, bridge = NECK_UM / um_per_px, shapely.shortest_line(first, second).buffer(1 / um_per_px)
    both = shapely.union_all([first, second, bridge])
    between = first.buffer(2 * reach_px).intersection(second.buffer(2 * reach_px))
    return both.union(both.buffer(reach_px).buffer(-reach_px).intersection(between)).simplify(
        0.05 / um_per_px
    )
