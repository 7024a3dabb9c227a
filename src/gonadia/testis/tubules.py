"""Outline tubules tile by tile, and join the pieces of those that cross tiles."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import shapely
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree
from scipy.special import expit
from shapely import Polygon
from skimage.segmentation import watershed

from gonadia.errors import InputError
from gonadia.geometry import largest_part
from gonadia.images.tiles import Tile, tile_grid
from gonadia.images.view import View
from gonadia.models.folder import Model
from gonadia.models.network import Maps, Network
from gonadia.testis.slide import Slide, Tiling

HALO_PX = 160
MIN_AREA_UM2 = 1500
MIN_CORE_UM2 = 400
CORE_LOGIT = 0.5
NECK_UM = 18  # cores that hang together by less are separate tubules
RIM_UM = 24  # the farthest that an outline lies from its core


@dataclass(frozen=True)
class Tubule:
    """A tubule's shape in micrometres. `membrane` and `edge` (of the image) are parts of its outline."""

    outline: Polygon
    membrane: shapely.Geometry
    edge: shapely.Geometry = field(default_factory=shapely.LineString)
    is_part: bool = False  # of a profile that spans several stages
    foreign: float = np.nan  # probability that it is a duct or a vessel; NaN if the network cannot say

    @classmethod
    def within(cls, outline: Polygon, field: shapely.Geometry, margin_um: float) -> "Tubule":
        """The tubule of `outline`, cut off wherever it comes within `margin_um` of the field's rim."""
        inner = field.buffer(-margin_um)
        return cls(outline, outline.exterior.intersection(inner), outline.exterior.difference(inner))

    @property
    def touches_edge(self) -> bool:
        return self.edge.length > 1e-3

    @property
    def centre_um(self) -> np.ndarray:
        """The centroid, or another point inside a profile so bent that its centroid lies outside."""
        centroid = self.outline.centroid
        centre = centroid if self.outline.contains(centroid) else self.outline.point_on_surface()
        return np.array(centre.coords[0])

    def measures(self, um_per_px: float) -> dict[str, Any]:
        """The tubule's geometry as a study records it. Places and shapes are in pixels."""
        x_px, y_px = (self.centre_um / um_per_px).round(1).tolist()
        return {
            "outline": shapely.transform(self.outline, lambda xy: xy / um_per_px),
            "membrane": shapely.transform(self.membrane, lambda xy: xy / um_per_px),
            "touches_edge": self.touches_edge,
            "x_px": x_px,
            "y_px": y_px,
            "area_um2": round(self.outline.area, 1),
            "diameter_um": round(self.diameter_um, 1),
        }

    @cached_property
    def diameter_um(self) -> float:
        """Twice the greatest distance from the membrane, which an oblique cut does not inflate."""
        if not (self.touches_edge or self.is_part) or self.membrane.is_empty:
            return 2 * shapely.maximum_inscribed_circle(self.outline, 0.5).length
        x0, y0, x1, y1 = self.outline.bounds
        x, y = np.mgrid[x0:x1:3, y0:y1:3].reshape(2, -1)
        inside = shapely.contains_xy(self.outline, x, y)
        membrane = KDTree(shapely.get_coordinates(shapely.segmentize(self.membrane, 2)))
        return 2 * float(membrane.query(np.column_stack([x, y])[inside])[0].max(initial=0))


@dataclass(frozen=True)
class _Pieces:
    """One tile's share of each tubule. Tiles overlap by one row and column, whose labels `seams` holds."""

    shapes: dict[int, list[Polygon]]
    foreign: dict[int, tuple[float, float]]  # summed over each piece, and the piece's number of pixels
    seams: dict[tuple[str, int, int], np.ndarray]


@dataclass(frozen=True)
class TubuleFinder:
    """A tubule network, the pixel size that it works at, and the mean probability that a core must have."""

    network: Network
    um_per_px: float
    min_core: float
    views: int

    @classmethod
    def of(cls, model: Model) -> "TubuleFinder":
        card = model.card
        return cls(model.networks["tubules"], card.um_per_px["tubules"], card.thresholds.min_core, card.views)


def find_tubules(slide: Slide, finder: TubuleFinder, tiling: Tiling) -> list[Tubule]:
    """Return the tubules and ducts of `slide` from left to right."""
    um_per_px = finder.um_per_px
    view = slide.view(um_per_px)
    tiles = [
        tile for tile in tile_grid(view.width, view.height, tiling.side_px) if not slide.is_blank(view, tile)
    ]

    def work(tile: Tile) -> _Pieces:
        maps = _from_all_sides(finder, slide.contrast.apply(tile.read(view, HALO_PX)))
        return _pieces(_label(maps, tile, view, finder), maps, tile)

    shapes = _join(list(tiling.map("tubules", work, tiles)))
    tubules = []
    for shape, foreign in shapes:
        # Contours pass through pixel centres: move to corners, then grow by the missing half pixel.
        shape_um = shapely.transform(shape, lambda xy: (xy + 0.5) * um_per_px)
        grown = shape_um.simplify(0.6 * um_per_px).buffer(um_per_px / 2, quad_segs=1)
        largest = largest_part(grown.intersection(slide.field_um))
        if largest.area >= MIN_AREA_UM2:
            tubule = Tubule.within(Polygon(largest.exterior), slide.field_um, 1.5 * um_per_px)
            tubules.append(replace(tubule, foreign=foreign))
    return sorted(tubules, key=lambda tubule: (tubule.outline.centroid.x, tubule.outline.centroid.y))


def given_tubules(slide: Slide, outlines_px: Sequence[shapely.Polygon], margin_um: float) -> list[Tubule]:
    """Take a person's outlines. Each is membrane, except within `margin_um` of the field's rim."""
    tubules = []
    for number, outline_px in enumerate(outlines_px, 1):
        outline = shapely.transform(outline_px, lambda xy: xy * slide.um_per_px)
        inside = shapely.make_valid(outline, method="structure").intersection(slide.field_um)
        if not inside.area:
            raise InputError(f"outline {number} covers none of it; give the corners as x and y in its pixels")
        filled = shapely.Polygon(largest_part(inside).exterior)
        tubules.append(Tubule.within(filled, slide.field_um, margin_um))
    return tubules


def _from_all_sides(finder: TubuleFinder, pixels: np.ndarray) -> Maps:
    """Average the network's maps over mirror images, since one view may miss a wall that the others see."""
    views = [finder.network(pixels)]
    if views[0]["core"].max() < 0:  # dirt, or the slide's label
        return views[0]
    for rows, columns in [(-1, -1), (1, -1), (-1, 1)][: finder.views - 1]:
        mirrored = finder.network(pixels[::rows, ::columns])
        views.append({name: planes[:, ::rows, ::columns] for name, planes in mirrored.items()})
    return {name: np.mean([view[name] for view in views], axis=0) for name in views[0]}


def _label(maps: Maps, tile: Tile, view: View, finder: TubuleFinder) -> np.ndarray:
    """Grow each core out to its membrane. Returns labels for the tile and one more row and column."""
    um_per_px = finder.um_per_px
    top, left = max(0, HALO_PX - tile.y), max(0, HALO_PX - tile.x)
    real = np.s_[top : HALO_PX + view.height - tile.y, left : HALO_PX + view.width - tile.x]
    inside, core = (cv2.resize(maps[name][0], None, fx=2, fy=2)[real] for name in ("inside", "core"))
    neck = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(NECK_UM / um_per_px) | 1,) * 2)
    count, seeds = cv2.connectedComponents(
        cv2.morphologyEx((core > CORE_LOGIT).astype(np.uint8), cv2.MORPH_OPEN, neck)
    )
    area = np.bincount(seeds.ravel(), minlength=count)
    certainty = np.bincount(seeds.ravel(), expit(core).ravel(), count) / np.maximum(area, 1)
    seeds[((area * um_per_px**2 < MIN_CORE_UM2) | (certainty < finder.min_core))[seeds]] = 0
    near = cv2.distanceTransform((seeds == 0).astype(np.uint8), cv2.DIST_L2, 5) <= RIM_UM / um_per_px
    # Only the rims are flooded, from the outermost pixels of each core. All of them would take far longer.
    is_deep = cv2.erode((seeds > 0).view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    rims = (((inside > 0) & near) | (seeds > 0)) & ~is_deep
    labels = np.where(is_deep, seeds, watershed(-core, seeds, mask=rims))
    return labels[HALO_PX - top :, HALO_PX - left :][: tile.height + 1, : tile.width + 1]


def _pieces(labels: np.ndarray, maps: Maps, tile: Tile) -> _Pieces:
    shapes = {}
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            corner = (tile.x + box[1].start, tile.y + box[0].start)
            mask = (labels[box] == label).astype(np.uint8)
            contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
            shapes[label] = [Polygon(contour[:, 0]).buffer(0) for contour in contours if len(contour) >= 3]
    seams = {
        ("row", tile.x, tile.y): labels[0].copy(),
        ("row", tile.x, tile.y + tile.height): labels[-1].copy(),
        ("column", tile.x, tile.y): labels[:, 0].copy(),
        ("column", tile.x + tile.width, tile.y): labels[:, -1].copy(),
    }
    own = labels[: tile.height, : tile.width].ravel()
    logits = maps["foreign"][0] if "foreign" in maps else np.full_like(maps["core"][0], np.nan)
    in_tile = np.s_[HALO_PX : HALO_PX + tile.height, HALO_PX : HALO_PX + tile.width]
    probabilities = cv2.resize(expit(logits), None, fx=2, fy=2)[in_tile].ravel()
    sums, areas = (np.bincount(own, weights, labels.max() + 1) for weights in (probabilities, None))
    return _Pieces(shapes, {label: (sums[label], areas[label]) for label in shapes}, seams)


def _join(tiles: list[_Pieces]) -> list[tuple[shapely.Geometry, float]]:
    """Each profile's shape, and the probability that it is a duct.

    Two pieces are one profile when they agree on most of the seam that the shorter of them touches.
    """
    groups = DisjointSet((index, label) for index, tile in enumerate(tiles) for label in tile.shapes)
    sides = defaultdict(list)
    for index, tile in enumerate(tiles):
        for seam, labels in tile.seams.items():
            sides[seam].append((index, labels.tolist()))
    for (first, ours), (second, theirs) in (pair for pair in sides.values() if len(pair) == 2):
        for (a, b), shared in Counter(zip(ours, theirs, strict=True)).items():
            if a and b and 2 * shared > min(ours.count(a), theirs.count(b)):
                groups.merge((first, a), (second, b))
    joined = []
    for group in map(sorted, groups.subsets()):
        shape = shapely.union_all([part for index, label in group for part in tiles[index].shapes[label]])
        total, area = np.sum([tiles[index].foreign[label] for index, label in group], axis=0)
        if not shape.is_empty:
            joined.append((shape, round(total / max(area, 1), 3)))
    return joined
