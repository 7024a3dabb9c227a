"""Planes that lie uncompressed in a file, so that a region costs only its own bytes."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import openreadout

_BLOCKS = {"lif": "image", "nd2": "frame"}  # the kind of entry that holds pixels
_ND2_CHUNK = struct.Struct("<IIQ")  # a mark, and the lengths of the name and the data that follow


@dataclass(frozen=True)
class RawPlane:
    """Where a plane lies in a file. `strides` are the bytes from row to row and from pixel to pixel."""

    offset: int
    strides: tuple[int, int]
    dtype: np.dtype
    samples: int = 1

    def read(self, file: IO[bytes], x: int, y: int, width: int, height: int) -> np.ndarray:
        """Return a region. The file is mapped anew each time, so that the memory is freed afterwards."""
        start = self.offset + y * self.strides[0] + x * self.strides[1]
        shape, strides = (height, width, self.samples), (*self.strides, self.dtype.itemsize)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return np.ndarray(shape, self.dtype, mapped, start, strides).copy()

    @classmethod
    def appended(cls, file: IO[bytes], pixels: np.ndarray) -> "RawPlane":
        """Write `pixels` (height, width, samples) to the end of `file`."""
        plane = cls(file.tell(), (pixels[0].nbytes, pixels[0, 0].nbytes), pixels.dtype, pixels.shape[2])
        file.write(np.ascontiguousarray(pixels).data)
        file.flush()
        return plane


def raw_planes(file: openreadout.File, scene: int) -> list[list[RawPlane]] | None:
    """Return each channel's z planes at the first time point, or None if they do not lie uncompressed."""
    image, dtype = file.images[scene], file.dtype(scene).newbyteorder("<")
    if file.format not in _BLOCKS or image["samples_per_pixel"] > 1 or "mosaic" in image:
        return None
    blocks: list[dict[str, Any]] = [
        dict(e) for e in file.entries() if e["kind"] == _BLOCKS[file.format] and e.get("image") == scene
    ]
    if len(blocks) != 1:
        return None
    if file.format == "lif":
        return _lif_planes(blocks[0], dtype, image["size_z"], file.path)
    pixel, stamp = image["size_c"] * dtype.itemsize, 8  # a frame starts with the time that it was taken
    row = image["size_x"] * pixel
    if blocks[0]["size"] != stamp + image["size_y"] * row:
        return None
    with Path(file.path).open("rb") as raw:
        raw.seek(blocks[0]["offset"])
        _, name_bytes, _ = _ND2_CHUNK.unpack(raw.read(_ND2_CHUNK.size))
        first = raw.tell() + name_bytes + stamp
    return [[RawPlane(start, (row, pixel), dtype)] for start in range(first, first + pixel, dtype.itemsize)]


def _lif_planes(block: dict, dtype: np.dtype, depth: int, path: str) -> list[list[RawPlane]] | None:
    details = block["details"]
    steps = {axis["axis"]: axis["bytes_inc"] for axis in details["dimensions"]}
    is_whole = (details["file"], details["storage"], details["split"]) == (path, {"segments": 1}, None)
    if not is_whole or not set("xy") <= set(steps) <= set("xyzt"):
        return None
    starts = [block["offset"] + channel["bytes_inc"] for channel in details["channels"]]
    return [
        [RawPlane(start + z * steps.get("z", 0), (steps["y"], steps["x"]), dtype) for z in range(depth)]
        for start in starts
    ]
