"""Cut the labelled parts out of a slide, with what is known there. What nobody labelled is not known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from gonadia.geometry import as_array
from gonadia.images.view import View
from gonadia.labels.model import Objects
from gonadia.testis.slide import Slide
from gonadia.testis.tubules import Tubule
from gonadia.training.network_specs import as_stored
from gonadia.training.nucleus_crops import NucleusField
from gonadia.training.tubule_crops import TubuleField, field_with_truth

RIM_UM = {"tubule": 4, "cell": 0.8}  # outside an outline, where there is surely no other object
CORNERS = 24
MAX_STAGED_PX = 900


@dataclass(frozen=True)
class StagedField:
    pixels: np.ndarray
    within: np.ndarray  # 1 in the tubule
    places: np.ndarray  # (n, 2) in the middle of its epithelium
    stage: int


def tubule_fields(slide: Slide, labels: Objects, um_per_px: float) -> list[TubuleField]:
    view, fields = slide.view(um_per_px), []
    drawn, rejected = _in_view([label.shape for label in labels.drawn], view), _in_view(labels.rejected, view)
    for corner, size in _windows(view, [*drawn, *rejected], side_px=192, margin_px=80):
        fine = 2 * size[::-1]  # the outlines are painted at twice the network's scale
        distance_um = np.zeros(fine, np.float32)
        near = _within(drawn, corner, size, 2)
        for outline in near:
            inside = cv2.distanceTransform(_painted([outline], fine), cv2.DIST_L2, 5)
            distance_um = np.maximum(distance_um, np.minimum(inside * um_per_px / 2, 100))
        rims = shapely.buffer(near, 2 * RIM_UM["tubule"] / um_per_px)
        known = _painted([*rims, *_within(rejected, corner, size, 2)], fine) | labels.complete
        fields.append(field_with_truth(_stored(slide, view, corner, size), distance_um, known))
    return fields


def nucleus_fields(slide: Slide, labels: Objects, um_per_px: float) -> list[NucleusField]:
    view, fields = slide.view(um_per_px), []
    outlines, rejected = (
        _in_view([label.shape for label in labels.labels], view),
        _in_view(labels.rejected, view),
    )
    names = np.array([label.name or "" for label in labels.labels], str)
    kinds, tree = (names[:, None] == np.array(slide.protocol.types)).astype(float), shapely.STRtree(outlines)
    for corner, size in _windows(view, [*outlines, *rejected], side_px=192, margin_px=64):
        rows = tree.query(shapely.box(*corner, *corner + size), "intersects")
        near = _within(outlines[rows], corner, size, 1)
        along = np.linspace(0, 1, CORNERS, endpoint=False)
        rings = shapely.line_interpolate_point(
            shapely.get_exterior_ring(near)[:, None], along, normalized=True
        )
        rims = shapely.buffer(near, RIM_UM["cell"] / um_per_px)
        known = _painted([*rims, *_within(rejected, corner, size, 1)], size[::-1]) | labels.complete
        corners = shapely.get_coordinates(rings).reshape(-1, CORNERS, 2) - 0.5
        fields.append(NucleusField(_stored(slide, view, corner, size), corners, kinds[rows], known))
    return fields


def staged_fields(
    slide: Slide, staged: list[tuple[str, Tubule | None]], um_per_px: float
) -> list[StagedField]:
    view, stages, fields = slide.view(um_per_px), list(slide.protocol.stages), []
    for stage, tubule in staged:
        if tubule and stage in stages:
            outline = shapely.transform(tubule.outline, lambda xy: xy / um_per_px)
            ring = (outline.buffer(-25 / um_per_px) or outline).boundary
            places = shapely.get_coordinates(ring.segmentize(20))
            low, high = np.reshape(outline.bounds, (2, 2))
            corner = np.maximum(low, places[0] - MAX_STAGED_PX).clip(0).astype(int)
            size = np.minimum(high, places[0] + MAX_STAGED_PX).astype(int) - corner
            places = places[((places >= corner) & (places <= corner + size)).all(axis=1)] - corner
            within = _painted(_within(as_array([outline]), corner, size, 1), size[::-1])
            fields.append(
                StagedField(_stored(slide, view, corner, size), within, places, stages.index(stage))
            )
    return fields


def _in_view(shapes_px: Sequence[shapely.Geometry], view: View) -> np.ndarray:
    return shapely.transform(as_array(shapes_px), lambda xy: xy / view.downsample)


def _windows(
    view: View, shapes: Sequence[shapely.Geometry], side_px: int, margin_px: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The corner and size of each square of a grid that holds a shape's centre, with a margin."""
    for square in np.unique(shapely.get_coordinates(shapely.centroid(shapes)) // side_px, axis=0).astype(int):
        corner = (square * side_px - margin_px).clip(0)
        yield corner, np.minimum((square + 1) * side_px + margin_px, (view.width, view.height)) - corner


def _within(shapes: np.ndarray, corner: np.ndarray, size: np.ndarray, zoom: int) -> np.ndarray:
    """The shapes that meet a window, in its pixels times `zoom`."""
    near = shapes[shapely.intersects(shapes, shapely.box(*corner, *corner + size))]
    return shapely.transform(near, lambda xy: (xy - corner) * zoom)


def _painted(polygons: Sequence[shapely.Polygon] | np.ndarray, shape: np.ndarray) -> np.ndarray:
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(
            mask, [((np.array(polygon.exterior.coords) - 0.5) * 8).round().astype(np.int32)], 1, shift=3
        )
    return mask


def _stored(slide: Slide, view: View, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    """As `Recipe.prepare` stores it, but by the contrast of the whole slide."""
    return as_stored(slide.contrast.apply(view.read(*corner.tolist(), *size.tolist())))
