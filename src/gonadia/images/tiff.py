"""Tiled, striped and pyramidal TIFF, decoding only the segments that a region touches."""

import logging
import math
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
import tifffile

from gonadia.errors import InputError
from gonadia.images import tiff_metadata
from gonadia.images.base import Image, ImageInfo, calibration, pixel_aspect, projected, without_alpha

# Decoded segments are kept for the next regions: a few tiles, or as many strips as a region is tall.
CACHE_BYTES, MAX_CACHE_BYTES, CACHE_ROWS = 48 * 2**20, 512 * 2**20, 3072
MAX_SEGMENT_BYTES = 2**29
# tifffile logs what it cannot parse. With no handler that would reach the terminal beside our one line.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Tiff(Image):
    def __init__(self, files: ExitStack, path: Path, white_background: bool, scene: int) -> None:
        self._path, self._white_background = path, white_background
        self._lock = threading.Lock()
        self._tiff = files.enter_context(tifffile.TiffFile(path))
        if not self._tiff.pages:
            raise InputError("the file is cut short, or holds no image")
        scenes = tiff_metadata.scenes(self._tiff)
        series = self._tiff.series[scenes[scene]]
        self._levels = series.levels
        self.level_sizes = [(level.keyframe.imagewidth, level.keyframe.imagelength) for level in self._levels]
        page = series.keyframe
        outer = series.ndim - page.ndim
        self._planes, projection = tiff_metadata.planes_by_channel(
            series.axes[:outer], series.shape[:outer], self._white_background
        )
        self._alpha = page.extrasamples[-1:] in ((1,), (2,)) and page.samplesperpixel in (2, 4)
        # Writers mark any fourth sample as opacity by default, so named axes overrule the mark.
        self._alpha &= "C" not in series.axes[outer:]
        self._palette = tiff_metadata.palette(self._tiff, page) if len(self._planes) == 1 else None
        is_indexed = self._palette is not None
        self._white = tiff_metadata.white_to_invert(self._tiff, page)
        is_colour = page.photometric in (2, 6) or is_indexed
        self._samples = 3 if is_indexed else page.samplesperpixel - self._alpha
        channels = len(self._planes) * self._samples
        names = tiff_metadata.channel_names(self._tiff, scenes[scene], channels)
        width_um, height_um = tiff_metadata.pixel_size_um(self._tiff, scenes[scene])
        self.info = ImageInfo(
            *self.level_sizes[0],
            channels,
            "uint8" if is_indexed else str(page.dtype),
            names,
            calibration(width_um),
            tuple(page.imagewidth / width for width, _ in self.level_sizes),
            len(scenes),
            is_rgb=is_colour and channels == 3,
            projection=projection,
            has_gaps=self._alpha or 0 in page.databytecounts,
            y_stretch=pixel_aspect(width_um, height_um),
        )
        if page.photometric not in (0, 1, 2, 3, 6) or (
            page.photometric == 6 and page.compression not in (6, 7)
        ):
            raise InputError("its colour space is not supported; save it as RGB")
        ends = np.add(page.dataoffsets, page.databytecounts)
        if not len(ends) or ends.max() > self._tiff.filehandle.size:
            raise InputError("the file is cut short")
        segment_bytes = math.prod(page.chunks) * series.dtype.itemsize
        if segment_bytes > MAX_SEGMENT_BYTES and series.dataoffset is None:
            raise InputError(
                f"it is compressed in blocks of over {MAX_SEGMENT_BYTES >> 20} MB; save it as a tiled TIFF"
            )
        planes = sum(map(len, self._planes))
        band_bytes = 0 if page.is_tiled else CACHE_ROWS * planes * page.nbytes // page.imagelength
        kept = min(max(CACHE_BYTES, band_bytes), MAX_CACHE_BYTES) // segment_bytes
        self._segment = lru_cache(max(len(self._planes), kept))(self._decode)
        files.callback(self._segment.cache_clear)

    def _read_group(self, level: int, group: int, region: Sequence[int]) -> np.ndarray:
        planes = (self._read_plane(level, plane, *region) for plane in self._planes[group])
        pixels = projected(planes, self._white_background)
        if self._palette is not None:
            return self._palette.T[pixels[..., 0]]
        return without_alpha(pixels, self._white_background) if self._alpha else pixels

    def _read_plane(self, level: int, plane: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        series = self._levels[level]
        page = series.keyframe
        separate, _, rows, columns, together = page.shaped
        out = np.zeros((height, width, separate, together), page.dtype)
        if series.dataoffset is not None:
            # Mapped anew for each read, so that the pages it touched are given back.
            dtype = series.dtype.newbyteorder(self._tiff.byteorder)
            start = series.dataoffset + plane * page.nbytes
            mapped = np.memmap(self._path, dtype, "r", start, (separate, rows, columns, together))
            out[:] = self._black_at_zero(mapped[:, y : y + height, x : x + width].transpose(1, 2, 0, 3))
            return out.reshape(height, width, -1)
        tall, wide = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, columns)
        down, across = math.ceil(rows / tall), math.ceil(columns / wide)
        tops, lefts = range(y - y % tall, y + height, tall), range(x - x % wide, x + width, wide)
        for sample, top, left in product(range(separate), tops, lefts):
            segment = self._segment(level, plane, (sample * down + top // tall) * across + left // wide)
            y0, x0 = max(y, top), max(x, left)
            target = out[y0 - y : top + tall - y, x0 - x : left + wide - x, sample]
            if segment is not None:
                target[:] = segment[0, y0 - top : y + height - top, x0 - left : x + width - left]
            elif self._white_background and out.dtype.kind == "u":
                target[:] = np.iinfo(out.dtype).max  # a tile that was never scanned
        return out.reshape(height, width, -1)

    def _decode(self, level: int, plane: int, index: int) -> np.ndarray | None:
        with self._lock:
            page, key = self._levels[level][plane], self._levels[level].keyframe
            if page is None:
                raise InputError("some of its planes are missing")
            handle = page.parent.filehandle
            handle.open()  # tifffile closes the other files of an OME-TIFF once it has read their headers
            handle.seek(page.dataoffsets[index])
            data = handle.read(page.databytecounts[index])
            if len(data) < page.databytecounts[index]:
                raise InputError("the file is cut short")
            decode, tables, header = key.decode, page.jpegtables, key.jpegheader
        segment = decode(data or None, index, jpegtables=tables, jpegheader=header)[0]
        return None if segment is None else self._black_at_zero(segment)

    def _black_at_zero(self, pixels: np.ndarray) -> np.ndarray:
        if self._white is None:
            return pixels
        inverted = self._white - pixels
        if self._alpha:
            inverted[..., 1:] = pixels[..., 1:]
        return inverted
