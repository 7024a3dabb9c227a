"""Which stretches of an outline that a person drew are basement membrane."""

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely import Polygon

from gonadia.corrections.model_calls import ModelCalls
from gonadia.corrections.shapes import frame_of
from gonadia.study.records import TubuleRecord
from gonadia.testis.tubules import Tubule

ON_LINE_PX = 0.5
SAME_LINE_UM = 4  # an outline this near to one of the model's follows the same membrane, edge or cut
BASAL_UM = 20
LINED = 0.75  # share of a new stretch of outline with a basal cell beside it, from which it is a membrane


def drawn_geometry(model: ModelCalls, outline: Polygon) -> Tubule:
    """The tubule of `outline`, which is in pixels. The image's edge and cuts across it are no membrane."""
    near = [model.calls[number] for number in model.tubules_at(outline)]
    ends = [_open_ends(model, call) for call in near]
    old_edge, old_cuts = (shapely.union_all([own[kind] for own in ends]) for kind in (0, 1))
    on_membrane = shapely.union_all([call.membrane for call in near]).buffer(ON_LINE_PX)

    def beside(line: shapely.Geometry) -> shapely.Geometry:
        return line.buffer(SAME_LINE_UM / model.um_per_px).difference(on_membrane)

    rim = old_edge.union(frame_of(model.entry).exterior).buffer(ON_LINE_PX)
    within = outline.exterior.difference(rim).difference(beside(old_edge))
    membrane = within.difference(beside(old_cuts))
    for cut in _new_cuts(model, outline, membrane, near):
        membrane = membrane.difference(beside(cut))
    lines = outline, membrane, outline.exterior.intersection(rim)
    is_part = (within.length - membrane.length) * model.um_per_px > BASAL_UM
    outline_um, membrane_um, edge_um = shapely.transform(lines, lambda xy: xy * model.um_per_px)
    return Tubule(outline_um, membrane_um, edge_um, is_part=is_part)


def _open_ends(model: ModelCalls, call: TubuleRecord) -> tuple[shapely.Geometry, shapely.Geometry]:
    """Where the model's outline runs along the image's edge, and along another part of its profile."""
    if call.membrane is None:
        return shapely.LineString(), shapely.LineString()
    ends = call.outline.exterior.difference(call.membrane.buffer(ON_LINE_PX))
    beside = (model.calls[number] for number in model.tubules_at(ends, 1))
    parts = [other.outline for other in beside if other.profile == call.profile and other is not call]
    rest = shapely.union_all(parts).buffer(1)
    return ends.difference(rest), ends.intersection(rest)


def _new_cuts(
    model: ModelCalls, outline: Polygon, line: shapely.Geometry, near: list[TubuleRecord]
) -> list[shapely.LineString]:
    """The stretches of `line` that cross the inner layers of the model's tubules.

    One between two tubules that the model took for one has basal cells all along it, and is a membrane.
    A cut passes spermatids, or the lumen.
    """
    outlines, um_per_px = [call.outline for call in near], model.um_per_px
    inside, deep = (
        shapely.union_all(shapely.buffer(outlines, -um / um_per_px)) for um in (SAME_LINE_UM, BASAL_UM)
    )
    if not (model.entry.has_nuclei and line.intersects(deep)):
        return []
    rows = model.rows_within(outline.bounds)
    rows = rows[shapely.contains_xy(outline, *model.cell_xy[rows].T)]
    is_basal = ~model.cells.raw_type.take(rows).isin(model.protocol.spermatids).to_numpy()
    basal, spermatids = (KDTree(model.cell_xy[rows[own]]) for own in (is_basal, ~is_basal))

    def is_lined(stretch: shapely.LineString) -> bool:
        points = shapely.get_coordinates(shapely.segmentize(stretch, SAME_LINE_UM / um_per_px))
        reach_px = np.minimum(BASAL_UM / um_per_px, spermatids.query(points)[0])
        return bool(np.mean(basal.query(points)[0] < reach_px) >= LINED)

    stretches = shapely.get_parts(shapely.line_merge(line.intersection(inside)))
    return [stretch for stretch in stretches if stretch.intersects(deep) and not is_lined(stretch)]
