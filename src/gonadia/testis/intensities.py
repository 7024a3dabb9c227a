"""Measure every channel on each nucleus, and in a ring around it."""

import cv2
import numpy as np

RING_UM = 1.6
# The share of a region's pixels that must pass half the threshold. An acrosome covers only part of a ring.
COVERAGE = {"nucleus": 0.65, "ring": 0.25}


def intensity_columns(channel: int, region: str) -> tuple[str, str]:
    """The stored mean, and the level that the region's `COVERAGE` of pixels reaches."""
    return f"channel{channel + 1}_{region}_mean", f"channel{channel + 1}_{region}_level"


def measured_columns(channels: int) -> list[str]:
    """The names of the columns that `channel_intensities` returns."""
    return [name for region in COVERAGE for c in range(channels) for name in intensity_columns(c, region)]


def channel_intensities(pixels: np.ndarray, labels: np.ndarray, count: int, um_per_px: float) -> np.ndarray:
    """Return a row for each of the `count` nuclei, which `labels` numbers from 1.

    The values are in the file's grey levels, so that any threshold can be applied later.
    """
    regions = {"nucleus": labels, "ring": _rings(labels, round(RING_UM / um_per_px))}
    measures = [_statistics(pixels, regions[name], count, share) for name, share in COVERAGE.items()]
    return np.hstack(measures, dtype=np.float32)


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
    return table.reshape(count, 2 * len(values))
