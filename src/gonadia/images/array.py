"""Pixels that are already in memory, behind the readers' interface."""

import numpy as np

from gonadia.images.base import Image, ImageInfo


class ArrayImage(Image):
    """`pixels` is (height, width) or (height, width, channels); three channels count as RGB."""

    def __init__(self, pixels: np.ndarray, um_per_px: float | None = None) -> None:
        self._pixels = np.atleast_3d(pixels)
        height, width, channels = self._pixels.shape
        self.info = ImageInfo(
            width, height, channels, str(pixels.dtype), um_per_px=um_per_px, is_rgb=channels == 3
        )

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        return self._pixels[y : y + height, x : x + width]

    def close(self) -> None:
        """The array belongs to the caller."""
