"""Measure every channel on each nucleus, and in a ring around it."""

from functools import lru_cache

import cv2
import numpy as np
import pandas as pd

from gonadia.images.tiles import Tile, tile_grid
from gonadia.images.view import View
from gonadia.testis.nuclei import RAY_ANGLES, Nuclei
from gonadia.testis.nucleus_shapes import paint_nuclei
from gonadia.testis.slide import Slide, Tiling
from gonadia.testis.spill import Spill, rows_by_group

RING_UM = 1.6
HALO_PX = 32
REACH_PX = 64  # from beyond a tile, of a nucleus that can take pixels from one within it
# The share of a region's pixels that must pass half the threshold. An acrosome covers only part of a ring.
COVERAGE = {"nucleus": 0.65, "ring": 0.25}
# A nucleus as the meter keeps it: where its results go, and its outline in pixels of the view.
_SHAPE = np.dtype(
    [("batch", "i4"), ("row", "i4"), ("xy", "f8", 2), ("rays", "f4", len(RAY_ANGLES)), ("area", "f8")]
)


def intensity_columns(channel: int, region: str) -> tuple[str, str]:
    """The stored mean, and the level that the region's `COVERAGE` of pixels reaches."""
    return f"channel{channel + 1}_{region}_mean", f"channel{channel + 1}_{region}_level"


class IntensityMeter:
    """Measures a slide's nuclei in the file's grey levels, so that any threshold can be applied later.

    `add` every batch of nuclei, `measure` once, and then ask for each batch's `table`. The slide is read
    tile by tile at `um_per_px`, with only the nuclei of one row of tiles in memory.
    """

    def __init__(self, slide: Slide, um_per_px: float, tiling: Tiling) -> None:
        self._view, self._um_per_px, self._tiling = (
            View(slide.image, um_per_px / slide.um_per_px),
            um_per_px,
            tiling,
        )
        channels = range(slide.image.info.channels)
        self._columns = [
            name for region in COVERAGE for c in channels for name in intensity_columns(c, region)
        ]
        self._sizes: dict[int, int] = {}  # of each batch
        self._occupied: set[tuple[int, int]] = set()  # the corners of the tiles that own a nucleus
        self._by_tile_row: Spill[np.ndarray] = Spill()
        self._by_batch: Spill[tuple[np.ndarray, np.ndarray]] = Spill()

    def add(self, batch: int, nuclei: Nuclei) -> None:
        side_px, shapes = self._tiling.side_px, np.empty(len(nuclei), _SHAPE)
        xy = (nuclei.xy_um / self._um_per_px).clip(0, [self._view.width - 1, self._view.height - 1])
        shapes["batch"], shapes["row"], shapes["xy"] = batch, np.arange(len(nuclei)), xy
        shapes["rays"], shapes["area"] = nuclei.rays_um / self._um_per_px, nuclei.area_um2
        self._sizes[batch] = len(nuclei)
        self._occupied.update(map(tuple, (xy // side_px * side_px).astype(int).tolist()))
        for tile_row, rows in rows_by_group((xy[:, 1] // side_px).astype(int)):
            self._by_tile_row.add(tile_row, shapes[rows])

    def measure(self) -> None:
        side_px = self._tiling.side_px
        reach = -(-REACH_PX // side_px)

        @lru_cache(2)
        def around(tile_row: int) -> np.ndarray:
            rows = range(tile_row - reach, tile_row + reach + 1)
            shapes = np.concatenate([part for row in rows for part in self._by_tile_row.parts(row)])
            # Where two nuclei overlap, the pixels go to the smaller, which would otherwise vanish.
            return shapes[np.lexsort((shapes["row"], shapes["batch"], -shapes["area"]))]

        grid = tile_grid(self._view.width, self._view.height, side_px)
        tiles = [tile for tile in grid if (tile.x, tile.y) in self._occupied]
        for shapes, values in self._tiling.map(
            "channels", lambda tile: self._in_tile(tile, around(tile.y // side_px)), tiles
        ):
            for batch, rows in rows_by_group(shapes["batch"]):
                self._by_batch.add(batch, (shapes["row"][rows], values[rows]))

    def table(self, batch: int) -> pd.DataFrame:
        """A row per nucleus of the batch."""
        table = np.zeros((self._sizes[batch], len(self._columns)), np.float32)
        for rows, values in self._by_batch.parts(batch):
            table[rows] = values
        return pd.DataFrame(table, columns=self._columns)

    def _in_tile(self, tile: Tile, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `shapes` that the tile owns, and their measures."""
        corner, half = np.array([tile.x, tile.y]), self._tiling.side_px / 2
        seen = shapes[(np.abs(shapes["xy"] - corner - half) <= half + REACH_PX).all(axis=1)]
        pixels, local = tile.read(self._view, HALO_PX), seen["xy"] - corner + HALO_PX
        labels = np.zeros(pixels.shape[:2], np.float32)  # OpenCV dilates no 32-bit integers
        paint_nuclei(labels, local, seen["rays"], np.arange(len(seen)) + 1)
        regions = {"nucleus": labels, "ring": _rings(labels, round(RING_UM / self._um_per_px))}
        values = np.hstack(
            [_statistics(pixels, regions[name], len(seen), COVERAGE[name]) for name in COVERAGE]
        )
        owned = tile.owns(seen["xy"])
        return seen[owned], values[owned].astype(np.float32)


def _rings(labels: np.ndarray, width_px: int) -> np.ndarray:
    """Grow each label into the free pixels around it. Crosses and squares in turn grow nearly round."""
    grown = labels.copy()
    for step in range(width_px):
        shape = cv2.getStructuringElement(cv2.MORPH_RECT if step % 2 else cv2.MORPH_CROSS, (3, 3))
        cv2.copyTo(cv2.dilate(grown, shape), (grown == 0).view(np.uint8), grown)
    return grown - labels


def _statistics(pixels: np.ndarray, labels: np.ndarray, count: int, coverage: float) -> np.ndarray:
    """Mean and level per label and channel, side by side. A label without pixels gets NaN."""
    places = np.flatnonzero(labels > 0)
    owners = labels.take(places).astype(np.uint16 if count < 2**16 else np.uint32)
    # One radix sort puts each label's pixels in a row, for all channels.
    values = pixels.reshape(labels.size, -1).take(places[owners.argsort(kind="stable")], axis=0).T.copy()
    sizes = np.bincount(owners, minlength=count + 1)[1:]
    ends, filled = sizes.cumsum(), np.flatnonzero(sizes)
    table = np.full((count, len(values), 2), np.nan)
    starts, ranks = (ends - sizes)[filled], (sizes - np.ceil(sizes * coverage).astype(int))[filled]
    if len(filled):
        table[filled, :, 0] = (np.add.reduceat(values, starts, axis=1) / sizes[filled]).T
    for label, start, end, rank in zip(
        *(a.tolist() for a in (filled, starts, ends[filled], ranks)), strict=True
    ):
        table[label, :, 1] = np.sort(values[:, start:end])[:, rank]
    return table.reshape(count, -1)
