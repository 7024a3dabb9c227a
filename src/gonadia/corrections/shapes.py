"""Outlines that a person drew, and their measures."""

import numpy as np
import shapely
from shapely import Polygon

from gonadia.corrections.log import Kind
from gonadia.corrections.model_calls import ModelCalls
from gonadia.errors import GonadiaError
from gonadia.geometry import largest_part
from gonadia.study.records import SlideInput
from gonadia.study.store import Row
from gonadia.testis.nuclei import RAY_ANGLES, nucleus_outlines

MIN_AREA_UM2 = {"tubule": 100, "cell": 0.5}
POINT_RADIUS_UM = 3.5  # of a nucleus that is given by its centre alone


def as_text(shape: shapely.Geometry) -> str:
    return shapely.to_wkt(shape, rounding_precision=2)


def overlap(first: shapely.Geometry, second: shapely.Geometry) -> float:
    """Intersection over union."""
    shared = first.intersection(second).area
    return shared / (first.area + second.area - shared)


def tidied(shape: shapely.Geometry, kind: Kind, entry: SlideInput) -> Polygon:
    """The largest piece of `shape` within the image, without holes or crossings."""
    um_per_px = entry.um_per_px
    if not np.isfinite(shapely.get_coordinates(shape)).all():
        raise GonadiaError(f"{entry.file}: this outline's corners are not all numbers")
    if kind == "cell" and isinstance(shape, shapely.Point):
        shape = shape.buffer(POINT_RADIUS_UM / um_per_px, quad_segs=4)
    inside = shapely.make_valid(shape, method="structure").intersection(frame_of(entry))
    largest = largest_part(shapely.set_precision(inside, 0.01))
    if largest.area * um_per_px**2 < MIN_AREA_UM2[kind]:
        raise GonadiaError(f"{entry.file}: this outline is too small for a {kind}, or lies outside the image")
    return Polygon(largest.exterior)


def drawn_cell(model: ModelCalls, number: int, outline: Polygon) -> Row:
    """The columns of the cell table that an outline decides."""
    centre = np.array(outline.centroid.coords)
    ends = nucleus_outlines(centre, np.full((1, len(RAY_ANGLES)), outline.length))[0]
    rays = shapely.linestrings(np.stack([np.broadcast_to(centre, ends.shape), ends], axis=1))
    return {
        "cell": number,
        "x_px": round(float(centre[0, 0]), 2),
        "y_px": round(float(centre[0, 1]), 2),
        "area_um2": round(outline.area * model.um_per_px**2, 2),
        "rays_um": (shapely.length(outline.intersection(rays)) * model.um_per_px).round(1).astype(np.float32),
    }


def frame_of(entry: SlideInput) -> Polygon:
    return shapely.box(0, 0, entry.width, entry.height)
