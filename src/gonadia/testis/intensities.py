"""Measure every channel on each nucleus, and in a ring around it."""

import cv2
import numpy as np
import pandas as pd
from skimage.segmentation import expand_labels

from gonadia.images.tiles import Tile, tile_grid
from gonadia.images.view import View
from gonadia.testis.nuclei import Nuclei, nucleus_outlines
from gonadia.testis.slide import Slide, Tiling

RING_UM = 1.6
HALO_PX = 64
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
    area_um2 = nuclei.area_um2

    def work(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        pixels, local = tile.read(view, HALO_PX), xy - [tile.x - HALO_PX, tile.y - HALO_PX]
        seen = np.flatnonzero(((local >= 0) & (local < pixels.shape[1::-1])).all(axis=1))
        # Where two nuclei overlap, the pixels go to the smaller, which would otherwise vanish.
        seen = seen[np.argsort(-area_um2[seen], kind="stable")]
        labels = np.zeros(pixels.shape[:2], np.int32)
        corners = (nucleus_outlines(local[seen] - 0.5, nuclei.rays_um[seen] / um_per_px - 0.5) * 16).astype(
            np.int32
        )
        for label, ring in enumerate(corners, 1):
            cv2.fillPoly(labels, [ring], label, shift=4)
        regions = {"nucleus": labels, "ring": expand_labels(labels, RING_UM / um_per_px) * (labels == 0)}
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


def _statistics(pixels: np.ndarray, labels: np.ndarray, count: int, coverage: float) -> np.ndarray:
    """Mean and level per label and channel, side by side. A label without pixels gets NaN."""
    owners = labels[labels > 0] - 1
    sizes = np.bincount(owners, minlength=count)
    rank = sizes.cumsum() - np.ceil(sizes * coverage).astype(int)
    columns = []
    for values in pixels[labels > 0].T:
        ordered = np.append(values[np.lexsort((values, owners))], np.nan)
        columns += [np.bincount(owners, values, count) / np.maximum(sizes, 1), ordered[rank]]
    return np.where(sizes[:, None] > 0, np.column_stack(columns), np.nan)
