"""Measure every channel on each nucleus, and in a ring around it."""

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gonadia.images.tiles import Tile, tile_grid
from gonadia.images.view import View
from gonadia.testis.nuclei import Nuclei, nucleus_outlines
from gonadia.testis.slide import Slide, Tiling

RING_UM = 1.6
HALO_PX = 32
REACH_PX = 64  # from beyond a tile, of a nucleus that can take pixels from one within it
# The share of a region's pixels that must pass half the threshold. An acrosome covers only part of a ring.
COVERAGE = {"nucleus": 0.65, "ring": 0.25}


def intensity_columns(channel: int, region: str) -> tuple[str, str]:
    """The stored mean, and the level that the region's `COVERAGE` of pixels reaches."""
    return f"channel{channel + 1}_{region}_mean", f"channel{channel + 1}_{region}_level"


def measure_intensities(slide: Slide, nuclei: Nuclei, um_per_px: float, tiling: Tiling) -> pd.DataFrame:
    """A row per nucleus, in the file's own grey levels. With these, any threshold can be applied later."""
    channels = slide.image.info.channels
    view = View(slide.image, um_per_px / slide.um_per_px)
    xy = (nuclei.xy_um / um_per_px).clip(0, [view.width - 1, view.height - 1])
    area_um2, index = nuclei.area_um2, KDTree(xy, balanced_tree=False)

    def work(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        corner, half = np.array([tile.x, tile.y]), tiling.side_px / 2
        seen = np.array(index.query_ball_point(corner + half, half + REACH_PX, np.inf, return_sorted=True))
        # Where two nuclei overlap, the pixels go to the smaller, which would otherwise vanish.
        seen = seen[np.argsort(-area_um2[seen], kind="stable")]
        pixels, local = tile.read(view, HALO_PX), xy[seen] - corner + HALO_PX
        labels = np.zeros(pixels.shape[:2], np.float32)  # OpenCV dilates no 32-bit integers
        corners = nucleus_outlines(local - 0.5, nuclei.rays_um[seen] / um_per_px - 0.5)
        for label, ring in enumerate((corners * 16).astype(np.int32), 1):
            cv2.fillPoly(labels, [ring], label, shift=4)
        regions = {"nucleus": labels, "ring": _rings(labels, round(RING_UM / um_per_px))}
        values = np.hstack(
            [_statistics(pixels, regions[name], len(seen), COVERAGE[name]) for name in COVERAGE]
        )
        owned = tile.owns(xy[seen])
        return seen[owned], values[owned]

    columns = [name for region in COVERAGE for c in range(channels) for name in intensity_columns(c, region)]
    table = np.zeros((len(nuclei), len(columns)), np.float32)
    occupied = set(map(tuple, (xy // tiling.side_px * tiling.side_px).astype(int).tolist()))
    tiles = [
        tile for tile in tile_grid(view.width, view.height, tiling.side_px) if (tile.x, tile.y) in occupied
    ]
    for rows, values in tiling.map("channels", work, tiles):
        table[rows] = values
    return pd.DataFrame(table, columns=columns)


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
