"""Find, outline and type the nuclei that lie in tubules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from gonadia.images.tiles import Tile, tile_grid
from gonadia.images.view import View
from gonadia.models.folder import Model
from gonadia.models.network import Network, Objects, find_objects
from gonadia.testis.appearance_features import nucleus_looks
from gonadia.testis.contrast import Contrast
from gonadia.testis.intensities import channel_intensities
from gonadia.testis.slide import Slide, Tiling
from gonadia.testis.tubules import Tubule

# A nucleus' outline is its radius in each of these directions, clockwise from the right.
RAY_ANGLES = np.arange(16) * np.pi / 8
RAY_UNIT_PX = 8
HALO_PX = 64
# Nuclei on the basement membrane may have their centre just outside an outline.
TOLERANCE_UM = 2
# Shares of a nucleus' radius that lie in rings of equal area.
_RINGS = np.sqrt((np.arange(6) + 0.5) / 6)


@dataclass(frozen=True)
class Nuclei:
    xy_um: np.ndarray
    rays_um: np.ndarray
    probabilities: np.ndarray  # (n, types)
    density: np.ndarray  # amount of stain between the nuclei around it
    sharpness: np.ndarray  # fine contrast over coarse contrast there
    tubule: np.ndarray  # index into the slide's tubules
    depth_um: np.ndarray  # from the basement membrane; NaN where none is in view
    looks: np.ndarray  # (n, k); see appearance_features.py
    scores: np.ndarray  # how sure the network is that there is a nucleus
    intensity: np.ndarray  # of its stain; see `intensity` in contrast.py
    channels: np.ndarray  # (n, k); see intensities.py. k is 0 unless the slide has further channels.

    def __len__(self) -> int:
        return len(self.xy_um)

    def __getitem__(self, rows: np.ndarray | slice) -> "Nuclei":
        return Nuclei(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def joined(parts: Sequence["Nuclei"]) -> "Nuclei":
        names = [field.name for field in fields(Nuclei)]
        return Nuclei(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def in_order(self) -> "Nuclei":
        """Sorted by tubule, and then from the top down."""
        return self[np.lexsort((*self.xy_um.T, self.tubule))]

    def by_tubule(self, count: int, first: int = 0) -> list["Nuclei"]:
        """The nuclei of each of `count` tubules from index `first`. The rows must be sorted by tubule."""
        bounds = np.searchsorted(self.tubule, first + np.arange(count + 1))
        return [self[start:stop] for start, stop in pairwise(bounds)]

    @property
    def surroundings(self) -> np.ndarray:
        """Rows of `density` and `sharpness`."""
        return np.column_stack([self.density, self.sharpness])

    @property
    def area_um2(self) -> np.ndarray:
        return _areas(self.rays_um)


def _areas(rays: np.ndarray) -> np.ndarray:
    return (rays * np.roll(rays, 1, axis=1)).sum(axis=1) * np.sin(RAY_ANGLES[1]) / 2


def bare_nuclei(xy_um: np.ndarray, rays_um: np.ndarray, types: np.ndarray, depth_um: np.ndarray) -> Nuclei:
    """Return the nuclei of one tubule when its pixels are not at hand. `types` are their probabilities."""
    ones, none = np.ones(len(xy_um), np.float32), np.zeros((len(xy_um), 0), np.float16)
    return Nuclei(
        xy_um, rays_um, types, ones, ones, np.zeros(len(xy_um), int), depth_um, none, ones, ones, none
    )


def no_nuclei(types: int) -> Nuclei:
    xy, rays, probabilities = (np.zeros((0, n), np.float32) for n in (2, len(RAY_ANGLES), types))
    return bare_nuclei(xy, rays, probabilities, np.zeros(0))


def nucleus_outlines(xy: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return corners (n, rays, 2), in the units of `xy` and `rays`."""
    return xy[:, None] + rays[..., None] * np.column_stack([np.cos(RAY_ANGLES), np.sin(RAY_ANGLES)])


def paint_nuclei(labels: np.ndarray, xy_px: np.ndarray, rays_px: np.ndarray, numbers: np.ndarray) -> None:
    """Fill each nucleus with its number, in their order. OpenCV also fills the pixels under an outline."""
    corners = nucleus_outlines(xy_px - 0.5, rays_px - 0.5)
    for number, ring in zip(numbers.tolist(), (corners * 16).astype(np.int32), strict=True):
        cv2.fillPoly(labels, [ring], number, shift=4)


@dataclass(frozen=True)
class NucleusFinder:
    """A nucleus network, the pixel size that it works at, and the score from which a peak is a nucleus."""

    network: Network
    um_per_px: float
    min_score: float

    @classmethod
    def of(cls, model: Model) -> "NucleusFinder":
        return cls(model.networks["nuclei"], model.card.um_per_px["nuclei"], model.card.thresholds.min_score)


def find_nuclei(slide: Slide, tubules: list[Tubule], finder: NucleusFinder, tiling: Tiling) -> Nuclei:
    """Return the nuclei of one or more `tubules`, sorted by tubule and then from the top down."""
    return Nuclei.joined(list(nuclei_by_tile(slide, tubules, finder, tiling))).in_order()


def nuclei_by_tile(
    slide: Slide, tubules: list[Tubule], finder: NucleusFinder, tiling: Tiling
) -> Iterator[Nuclei]:
    """Yield the nuclei of each tile that holds a part of `tubules`."""
    um_per_px = finder.um_per_px
    view, all_channels = slide.view(um_per_px), View(slide.image, um_per_px / slide.um_per_px)
    outlines, membranes = np.array([(tubule.outline, tubule.membrane) for tubule in tubules]).T
    index = shapely.STRtree(outlines)

    def has_tubule(tile: Tile) -> bool:
        bounds_um = np.multiply([tile.x, tile.y, tile.x + tile.width, tile.y + tile.height], um_per_px)
        return bool(len(index.query(shapely.box(*bounds_um), "dwithin", TOLERANCE_UM)))

    def work(tile: Tile) -> Nuclei:
        planes = tile.read(all_channels if slide.measured_channels else view, HALO_PX)
        raw = planes[..., slide.channels] if slide.measured_channels else planes
        pixels = slide.contrast.apply(raw)
        maps = finder.network(pixels)
        found = find_objects(maps, finder.min_score)
        found = _without_nested(found.without_doubles(0.9 * RAY_UNIT_PX * found.sizes.min(axis=1)))
        corner = np.array([tile.x, tile.y]) - HALO_PX
        found = found[Tile(0, 0, view.width, view.height).owns(found.xy + corner)]  # not their mirror images
        channels = _in_channels(planes, found, um_per_px) if slide.measured_channels else found.xy[:, :0]
        points = shapely.points((found.xy + corner) * um_per_px)
        owners = np.full(len(points), len(tubules))
        np.minimum.at(owners, *index.query_nearest(points, TOLERANCE_UM))  # where outlines overlap, the first
        is_kept = tile.owns(found.xy + corner) & (owners < len(tubules))
        found, points, owners = found[is_kept], points[is_kept], owners[is_kept]
        density, sharpness = _surroundings(pixels, slide.contrast, found.xy, um_per_px)
        is_inside = shapely.distance(points, outlines[owners]) == 0
        return Nuclei(
            xy_um=(found.xy + corner) * um_per_px,
            rays_um=found.sizes * RAY_UNIT_PX * um_per_px,
            probabilities=found.kinds,
            density=density,
            sharpness=sharpness,
            tubule=owners,
            depth_um=shapely.distance(points, membranes[owners]) * is_inside,
            looks=nucleus_looks(maps, pixels, found, RAY_UNIT_PX),
            scores=found.scores,
            intensity=slide.contrast.intensity(_mean_within(raw[..., 0], found)),
            channels=channels[is_kept],
        )

    tiles = tile_grid(view.width, view.height, tiling.side_px)
    return tiling.map("nuclei", work, list(filter(has_tubule, tiles)))


def _without_nested(found: Objects) -> Objects:
    """Drop an object whose centre lies within a stronger one of its type: a long head often has two peaks."""
    pairs = KDTree(found.xy).query_pairs(2 * RAY_UNIT_PX, output_type="ndarray")
    is_in_order = found.scores[pairs[:, :1]] >= found.scores[pairs[:, 1:]]
    strong, weak = np.where(is_in_order, pairs, pairs[:, ::-1]).T
    x, y = (found.xy[weak] - found.xy[strong]).T
    ray = (np.arctan2(y, x) / RAY_ANGLES[1]).round().astype(int) % len(RAY_ANGLES)
    types = found.kinds.argmax(axis=1)
    nested = (np.hypot(x, y) < found.sizes[strong, ray] * RAY_UNIT_PX + 1) & (types[strong] == types[weak])
    return found[np.setdiff1d(np.arange(len(types)), weak[nested])]


def _in_channels(pixels: np.ndarray, found: Objects, um_per_px: float) -> np.ndarray:
    """Where two nuclei overlap, the pixels go to the smaller, which would otherwise vanish."""
    order = np.argsort(-_areas(found.sizes), kind="stable")
    labels = np.zeros(pixels.shape[:2], np.float32)  # OpenCV dilates no 32-bit integers
    paint_nuclei(labels, found.xy[order], found.sizes[order] * RAY_UNIT_PX, np.arange(len(order)) + 1)
    return channel_intensities(pixels, labels, len(order), um_per_px)[order.argsort()]


def _mean_within(plane: np.ndarray, found: Objects) -> np.ndarray:
    """The mean of `plane` in each nucleus, from points along its rays. A ray stands for its sector's area."""
    rays_px = found.sizes * RAY_UNIT_PX
    steps = nucleus_outlines(np.zeros((1, 2)), rays_px)
    x, y = (found.xy[:, None] + np.multiply.outer(_RINGS, steps)).astype(int).transpose(3, 0, 1, 2)
    along = plane[y.clip(0, len(plane) - 1), x.clip(0, plane.shape[1] - 1)].mean(axis=0)
    return (along * rays_px**2).sum(axis=1) / (rays_px**2).sum(axis=1)


def _surroundings(
    pixels: np.ndarray, contrast: Contrast, xy: np.ndarray, um_per_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """Measure the density and the sharpness in the 30 um around each point."""
    half = np.atleast_3d(cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    stain, thickness = contrast.amount(half), contrast.thickness(half)
    fine, middle, coarse = (cv2.GaussianBlur(stain, (0, 0), um / um_per_px / 2) for um in (0.5, 1, 2.5))
    box, at = (round(15 / um_per_px) | 1,) * 2, tuple((xy // 2).astype(int).T[::-1])
    # What is wider than any nucleus remains: little in one layer of tissue, and much in two.
    wider = np.ones((round(5.5 / um_per_px) | 1,) * 2, np.uint8)
    backdrop = cv2.morphologyEx(thickness, cv2.MORPH_OPEN, wider)
    density, detail, shape = (
        cv2.blur(plane, box)[at] for plane in (backdrop, np.abs(fine - middle), np.abs(middle - coarse))
    )
    return density, detail / (shape + 1e-6)
