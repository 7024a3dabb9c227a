"""Measure what a smear looks like, so that a lab's labels can teach more than cell counts show."""

from itertools import pairwise

import cv2
import numpy as np

from gonadia.models.network import Maps

STRIDE_PX = 16
SCALES_PX = (0.7, 1.5, 3, 6, 12)  # of the blurs between which contrast is measured


def look_maps(working: np.ndarray, maps: Maps) -> np.ndarray:
    """Return (k, rows, columns), none of it negative: fine contrast first, then texture, colour and layers.

    The second half is the first again, weighted to where there is detail. Its means say what the cells are
    like, however few there are.
    """
    if "features" not in maps:
        return np.zeros((0, 0, 0), np.float32)
    rows, columns = (max(1, side // STRIDE_PX) for side in working.shape[:2])
    density = -np.log(np.maximum(working[: rows * STRIDE_PX, : columns * STRIDE_PX], 0.02))
    grey = density.mean(axis=2)
    bands = [fine - coarse for fine, coarse in pairwise(cv2.GaussianBlur(grey, (0, 0), s) for s in SCALES_PX)]
    tints = (density - grey[..., None]).transpose(2, 0, 1)
    planes = [
        np.abs(bands[1]),
        *(np.maximum(sign * plane, 0) for plane in (grey, *tints) for sign in (1, -1)),
    ]
    planes += [np.maximum(sign * band, 0) ** 2 for band in bands for sign in (1, -1)]
    planes += list(maps["texture"][:, : rows * 2, : columns * 2])
    looks = np.array([cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA) for plane in planes])
    return np.concatenate([looks, looks * (looks[0] / (looks[0].mean() + 1e-6))])
