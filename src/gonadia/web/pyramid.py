"""Tiles of an image at any power of two, read from the file as they are asked for."""

from collections.abc import Hashable

import cv2
import numpy as np
from fastapi import HTTPException

from gonadia.images.base import Image
from gonadia.images.view import View

TILE_PX = 512
CACHE_BYTES = 256 << 20
MAX_SHRINK = 4.2  # of one read; a coarser tile is made of four finer ones


def keep_recent(cache: dict, key: Hashable, value: object, most: int) -> None:
    """Put `value` last in `cache`, and drop the first entries until `most` are left. This needs no lock."""
    cache[key] = value
    for oldest in list(cache)[:-most]:
        cache.pop(oldest, None)


class Pyramid:
    """Level `n` is the image shrunk by `2 ** n`.

    `cache` holds the tiles that were used last, of all images. `name` tells this image's tiles from the
    others. A tile is kept with all its channels, so a change of contrast reads nothing.
    """

    def __init__(self, image: Image, name: Hashable, cache: dict[Hashable, np.ndarray]) -> None:
        self.image, self._name, self._cache = image, name, cache

    def tile(self, level: int, column: int, row: int) -> np.ndarray:
        """Return (height, width, channels) in the file's dtype. Tiles at the right and bottom are smaller."""
        view, x, y = View(self.image, 2**level), column * TILE_PX, row * TILE_PX
        size = min(TILE_PX, view.width - x), min(TILE_PX, view.height - y)
        if min(size) <= 0:
            raise HTTPException(404, "This tile lies outside the image.")
        info, key = self.image.info, (self._name, level, column, row)
        if (tile := self._cache.pop(key, None)) is None:
            is_near = 2**level <= MAX_SHRINK * max(own for own in info.downsamples if own <= 2**level * 1.05)
            tile = view.read(x, y, *size) if is_near else self._from_finer(level, column, row, size)
            tile = tile if np.dtype(info.dtype).kind == "f" else tile.round().astype(info.dtype)
        keep_recent(self._cache, key, tile, CACHE_BYTES // (TILE_PX**2 * info.channels * tile.itemsize))
        return tile

    def _from_finer(self, level: int, column: int, row: int, size: tuple[int, int]) -> np.ndarray:
        finer = View(self.image, 2 ** (level - 1))
        columns = [n for n in (2 * column, 2 * column + 1) if n * TILE_PX < finer.width]
        rows = [n for n in (2 * row, 2 * row + 1) if n * TILE_PX < finer.height]
        joined = np.vstack([np.hstack([self.tile(level - 1, c, r) for c in columns]) for r in rows])
        planes = joined.astype(np.float32).transpose(2, 0, 1)
        return np.dstack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])

    def square(self, x_px: float, y_px: float, side_px: float, size_px: int) -> np.ndarray:
        """The square around a point, `size_px` across. What lies outside the image is NaN."""
        view = View(self.image, side_px / size_px)
        corner = (np.array([x_px, y_px]) / view.downsample - size_px / 2).round().astype(int)
        low, high = corner.clip(0), (corner + size_px).clip(max=(view.width, view.height))
        pixels = np.full((size_px, size_px, self.image.info.channels), np.nan, np.float32)
        if (high > low).all():
            (left, top), (right, bottom) = low - corner, high - corner
            pixels[top:bottom, left:right] = view.read(*low.tolist(), *(high - low).tolist())
        return pixels
