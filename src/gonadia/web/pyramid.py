"""Tiles of an image at any power of two, read from the file as they are asked for."""

import threading
from collections import OrderedDict
from collections.abc import Hashable

import cv2
import numpy as np

from gonadia.images.base import Image
from gonadia.images.view import View
from gonadia.web.errors import Unknown

TILE_PX = 512
CACHE_BYTES = 256 << 20
MAX_SHRINK = 4.2  # of one read; a coarser tile is made of four finer ones


class TileCache:
    """The tiles used last, in all their channels, so that a change of contrast reads nothing."""

    def __init__(self) -> None:
        self._tiles: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(self, key: Hashable) -> np.ndarray | None:
        with self._lock:
            if key in self._tiles:
                self._tiles.move_to_end(key)
            return self._tiles.get(key)

    def put(self, key: Hashable, tile: np.ndarray) -> None:
        with self._lock:
            self._bytes += 0 if key in self._tiles else tile.nbytes
            self._tiles[key] = tile
            while self._bytes > CACHE_BYTES:
                self._bytes -= self._tiles.popitem(last=False)[1].nbytes


class Pyramid:
    """Level `n` is the image shrunk by `2 ** n`. `name` tells its tiles from others in the cache."""

    def __init__(self, image: Image, name: Hashable, cache: TileCache) -> None:
        self.image, self._name, self._cache = image, name, cache

    def tile(self, level: int, column: int, row: int) -> np.ndarray:
        """Return (height, width, channels) in the file's dtype. Tiles at the right and bottom are smaller."""
        view, x, y = View(self.image, 2**level), column * TILE_PX, row * TILE_PX
        size = min(TILE_PX, view.width - x), min(TILE_PX, view.height - y)
        if min(size) <= 0:
            raise Unknown("This tile lies outside the image.")
        if (tile := self._cache.get(key := (self._name, level, column, row))) is None:
            stored = max(step for step in self.image.info.downsamples if step <= 2**level * 1.05)
            if 2**level <= MAX_SHRINK * stored:
                tile = view.read(x, y, *size)
                is_float = np.dtype(self.image.info.dtype).kind == "f"
                tile = tile if is_float else tile.round().astype(self.image.info.dtype)
            else:
                tile = self._from_finer(level, column, row, size)
            self._cache.put(key, tile)
        return tile

    def _from_finer(self, level: int, column: int, row: int, size: tuple[int, int]) -> np.ndarray:
        finer = View(self.image, 2 ** (level - 1))
        columns = [n for n in (2 * column, 2 * column + 1) if n * TILE_PX < finer.width]
        rows = [n for n in (2 * row, 2 * row + 1) if n * TILE_PX < finer.height]
        joined = np.vstack([np.hstack([self.tile(level - 1, c, r) for c in columns]) for r in rows])
        planes = joined.astype(np.float32).transpose(2, 0, 1)
        small = np.dstack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])
        return (small if joined.dtype.kind == "f" else small.round()).astype(joined.dtype)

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
