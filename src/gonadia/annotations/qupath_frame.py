"""Convert between gonadia's pixels and QuPath's.

QuPath counts from the corner of the scanned area, in the file's own rows, and does not turn a photograph
upright. Both functions take and return points (..., 2).
"""

import numpy as np

from gonadia.study.records import ImageFacts

# By EXIF orientation. From 5 on, the axes are also swapped.
_MIRRORED_X, _MIRRORED_Y = (2, 3, 6, 7), (3, 4, 7, 8)


def to_qupath(xy: np.ndarray, image: ImageFacts) -> np.ndarray:
    xy = (_mirrored(xy, image) - image.origin_px) / (1, image.y_stretch)
    return xy[..., ::-1] if image.orientation >= 5 else xy


def from_qupath(xy: np.ndarray, image: ImageFacts) -> np.ndarray:
    xy = xy[..., ::-1] if image.orientation >= 5 else xy
    return _mirrored(xy * (1, image.y_stretch) + image.origin_px, image)


def _mirrored(xy: np.ndarray, image: ImageFacts) -> np.ndarray:
    axes = image.orientation in _MIRRORED_X, image.orientation in _MIRRORED_Y
    return np.where(axes, (image.width, image.height) - xy, xy) if any(axes) else xy
