"""An image seen at another scale, read by region."""

from collections.abc import Sequence

import cv2
import numpy as np

from gonadia.images.base import Image

BLOCK_PX = 2048
BAND_PX = 1280  # rows of a tall region that are resampled at a time


class View:
    """An image shrunk by `downsample`, or enlarged if that is below 1. Overlapping regions agree."""

    def __init__(self, image: Image, downsample: float, channels: Sequence[int] | None = None) -> None:
        self.image, self.downsample = image, downsample
        self.width = max(1, round(image.info.width / downsample))
        self.height = max(1, round(image.info.height / downsample))
        self.channels = list(range(image.info.channels) if channels is None else channels)
        steps = image.info.downsamples
        self._level = max(
            (i for i, step in enumerate(steps) if step <= downsample * 1.05), key=steps.__getitem__, default=0
        )
        # Whole blocks of pixels are averaged first; interpolation does the rest, which is near 1.
        self._bin = max(1, round(downsample / steps[self._level]))
        self._rest = downsample / steps[self._level] / self._bin

    def read(self, x: int, y: int, width: int, height: int) -> np.ndarray:
        """Return float32 (height, width, channels). Past the edges lies the image's mirror image."""
        x0, y0, x1, y1 = max(x, 0), max(y, 0), min(x + width, self.width), min(y + height, self.height)
        if y1 - y0 <= BAND_PX:
            pixels = self._resampled(x0, y0, x1, y1)
        else:
            pixels = np.empty((y1 - y0, x1 - x0, len(self.channels)), np.float32)
            for top in range(y0, y1, BAND_PX):
                pixels[top - y0 :][:BAND_PX] = self._resampled(x0, top, x1, min(top + BAND_PX, y1))
        margins = ((y0 - y, y + height - y1), (x0 - x, x + width - x1), (0, 0))
        return np.pad(pixels, margins, mode="symmetric") if np.any(margins) else pixels

    def _resampled(self, x0: int, y0: int, x1: int, y1: int) -> np.ndarray:
        if self._rest == 1 and self._level == 0:
            return self._binned(x0, y0, x1, y1)
        first = (np.array([x0, y0]) + 0.5) * self._rest - 0.5
        last = (np.array([x1, y1]) - 0.5) * self._rest - 0.5
        size = -(-np.array(self.image.level_sizes[self._level]) // self._bin)
        low = np.floor(first).astype(int).clip(0, size - 1)
        high = (np.ceil(last).astype(int) + 1).clip(1, size)
        shift = first - low
        pixels = cv2.warpAffine(
            self._binned(*low.tolist(), *high.tolist()),
            np.array([[self._rest, 0, shift[0]], [0, self._rest, shift[1]]]),
            (x1 - x0, y1 - y0),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return np.atleast_3d(pixels)

    def _binned(self, x0: int, y0: int, x1: int, y1: int) -> np.ndarray:
        n, (level_width, level_height) = self._bin, self.image.level_sizes[self._level]
        out = np.empty((y1 - y0, x1 - x0, len(self.channels)), np.float32)
        step = max(1, BLOCK_PX // n)
        for top in range(y0, y1, step):
            for left in range(x0, x1, step):
                wide, tall = min(step, x1 - left), min(step, y1 - top)
                extent = min(wide * n, level_width - left * n), min(tall * n, level_height - top * n)
                block = self.image.read_channels(self._level, (left * n, top * n, *extent), self.channels)
                if extent != (wide * n, tall * n):
                    block = np.pad(
                        block, ((0, tall * n - extent[1]), (0, wide * n - extent[0]), (0, 0)), mode="edge"
                    )
                out[top - y0 : top - y0 + tall, left - x0 : left - x0 + wide] = _block_means(block, n)
        return out


def _block_means(pixels: np.ndarray, n: int) -> np.ndarray:
    """Return the mean of each `n` x `n` block. The rows are added up first, because that is faster."""
    if n == 1:
        return pixels
    if n == 2 and pixels.dtype == np.uint8 and pixels.shape[2] <= 4:  # a 40x scan; whole numbers are faster
        size = pixels.shape[1] // 2, len(pixels) // 2
        sums = cv2.resize(np.left_shift(pixels, 2, dtype=np.uint16), size, interpolation=cv2.INTER_AREA)
        return np.multiply(np.atleast_3d(sums), 0.25, dtype=np.float32)
    rows = pixels[::n].astype(np.float32)
    for row in range(1, n):
        rows += pixels[row::n]
    across = cv2.resize(rows, (rows.shape[1] // n, len(rows)), interpolation=cv2.INTER_AREA)
    return np.atleast_3d(across) / np.float32(n)
