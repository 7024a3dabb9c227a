"""Resample an image whose pixels are not square, so that areas and shapes are true."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gonadia.images.base import Image


class SquarePixels(Image):
    """An image whose rows are resampled to be as far apart as its columns. Its width stays the same."""

    def __init__(self, image: Image) -> None:
        self._image, self._stretch = image, image.info.y_stretch
        self._samples = 3 if image.info.is_rgb else 1
        self.level_sizes = [(wide, max(1, round(tall * self._stretch))) for wide, tall in image.level_sizes]
        left, top = image.info.origin_px
        self.info = replace(
            image.info, height=self.level_sizes[0][1], origin_px=(left, round(top * self._stretch))
        )

    def _read_group(self, level: int, group: int, region: Sequence[int]) -> np.ndarray:
        x, y, width, height = region
        last_row = self._image.level_sizes[level][1] - 1
        rows = ((np.arange(y, y + height) + 0.5) / self._stretch - 0.5).clip(0, last_row)
        above, below = np.floor(rows).astype(int), np.ceil(rows).astype(int)
        top = int(above[0])
        channels = range(group, group + self._samples)
        pixels = self._image.read_channels(level, (x, top, width, int(below[-1]) + 1 - top), channels)
        share = (rows - above).astype(np.float32)[:, None, None]
        mixed = pixels[above - top] * (1 - share) + pixels[below - top] * share
        return (mixed if pixels.dtype.kind == "f" else mixed.round()).astype(pixels.dtype)
