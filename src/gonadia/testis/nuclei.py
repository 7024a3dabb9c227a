"""Find, outline and type the nuclei that lie in tubules."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
import shapely

from gonadia.images.tiles import Tile, tile_grid
from gonadia.models.network import Network, find_objects
from gonadia.testis.slide import Slide, Tiling
from gonadia.testis.tubules import Tubule

# A nucleus' outline is its radius in each of these directions, clockwise from the right.
RAY_ANGLES = np.arange(16) * np.pi / 8
RAY_UNIT_PX = 8
HALO_PX = 64
THRESHOLD = 0.45
# Nuclei on the basement membrane may have their centre just outside an outline.
TOLERANCE_UM = 2


@dataclass(frozen=True)
class Nuclei:
    xy_um: np.ndarray
    rays_um: np.ndarray
    probabilities: np.ndarray  # (n, types)
    tubule: np.ndarray  # index into the slide's tubules
    depth_um: np.ndarray  # from the basement membrane

    def __getitem__(self, rows: np.ndarray | slice) -> "Nuclei":
        return Nuclei(*(getattr(self, field.name)[rows] for field in fields(self)))

    def by_tubule(self, count: int) -> list["Nuclei"]:
        """The nuclei of each of `count` tubules. The rows must be sorted by tubule."""
        return [
            self[start:stop] for start, stop in pairwise(np.searchsorted(self.tubule, np.arange(count + 1)))
        ]

    @property
    def area_um2(self) -> np.ndarray:
        return (self.rays_um * np.roll(self.rays_um, 1, axis=1)).sum(axis=1) * np.sin(RAY_ANGLES[1]) / 2


def no_nuclei(types: int) -> Nuclei:
    xy, rays, probabilities = (np.zeros((0, n), np.float32) for n in (2, len(RAY_ANGLES), types))
    return Nuclei(xy, rays, probabilities, np.zeros(0, int), np.zeros(0))


def nucleus_outlines(xy: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return corners (n, rays, 2), in the units of `xy` and `rays`."""
    return xy[:, None] + rays[..., None] * np.column_stack([np.cos(RAY_ANGLES), np.sin(RAY_ANGLES)])


def find_nuclei(
    slide: Slide, tubules: list[Tubule], network: Network, um_per_px: float, tiling: Tiling
) -> Nuclei:
    """Return the nuclei of one or more `tubules`, sorted by tubule and then from the top down."""
    view = slide.view(um_per_px)
    index = shapely.STRtree([tubule.outline for tubule in tubules])

    def nearby(tile: Tile) -> list[int]:
        box = shapely.box(
            *(np.array([tile.x, tile.y, tile.x + tile.width, tile.y + tile.height]) * um_per_px)
        )
        return sorted(index.query(box, "dwithin", TOLERANCE_UM))

    def work(tile: Tile) -> tuple[np.ndarray, ...]:
        found = find_objects(network(slide.contrast.apply(tile.read(view, HALO_PX))), THRESHOLD)
        found = found.without_doubles(0.9 * RAY_UNIT_PX * found.sizes.min(axis=1))
        xy = found.xy + np.array([tile.x, tile.y]) - HALO_PX
        owned = tile.owns(xy)
        return xy[owned] * um_per_px, found.sizes[owned] * RAY_UNIT_PX * um_per_px, found.kinds[owned]

    candidates = {
        tile: near for tile in tile_grid(view.width, view.height, tiling.side_px) if (near := nearby(tile))
    }
    parts = []
    for near, (xy, rays, kinds) in zip(
        candidates.values(), tiling.map("nuclei", work, list(candidates)), strict=True
    ):
        points = shapely.points(xy)
        away = np.array([shapely.distance(points, tubules[i].outline) for i in near])
        inside = away.min(axis=0) <= TOLERANCE_UM
        owner = np.array(near)[away.argmin(axis=0)][inside]
        depth = shapely.distance(points[inside], [tubules[i].membrane for i in owner])
        parts.append(
            (xy[inside], rays[inside], kinds[inside], owner, depth * (away.min(axis=0)[inside] == 0))
        )
    nuclei = Nuclei(*(np.concatenate(column) for column in zip(*parts, strict=True)))
    return nuclei[np.lexsort((*nuclei.xy_um.T, nuclei.tubule))]
