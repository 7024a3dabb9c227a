"""CZI, ND2, LIF and OME-Zarr, and the fluorescent or grey slides that OpenSlide cannot read."""

import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import openreadout

from gonadia.errors import InputError
from gonadia.images.base import (
    COLOURS,
    Image,
    ImageInfo,
    calibration,
    pixel_aspect,
    projected,
    projection_note,
)
from gonadia.images.raw import RawPlane, raw_planes

MAX_TILE_PX = 2**23  # a larger block is too slow to decode for every region of it
MAX_BLOCK_BYTES = 2**32
_DOUBT = re.compile(r"may be wrong|read as zero|missing|incomplete")


class MicroscopeFile(Image):
    def __init__(self, files: ExitStack, path: Path, white_background: bool, scene: int = 0) -> None:
        self._white_background, self._scene, self._lock = white_background, scene, threading.Lock()
        with _plain_causes():
            self._file = files.enter_context(openreadout.File(path))
            self._describe()
            planes = raw_planes(self._file, scene)
        self._unpacked = {(0, group): planes[own] for group, own in enumerate(self._order) if planes}
        stored = path.open("rb") if planes else tempfile.TemporaryFile()  # noqa: SIM115
        self._bytes: IO[bytes] = files.enter_context(stored)

    def _describe(self) -> None:
        if any("truncated" in note for note in self._file.info.get("notes", [])):
            raise InputError("the file is cut short")
        if not self._file.images:
            raise InputError("it holds no image")
        image, self._levels = self._file.images[self._scene], self._file.levels(self._scene)
        self._depth, self._samples = image["size_z"], image["samples_per_pixel"]
        if self._file.format == "dicom" and image["extra"].get("modality") != "SM":
            raise InputError("this DICOM file is no microscope slide")
        names = tuple(channel.get("name", "") for channel in image["channels"])
        self._order = list(range(image["size_c"]))  # the file's number for each of our channel groups
        if is_colour_lif := self._is_colour_lif(names):
            self._order, names = [[name.lower() for name in names].index(c) for c in COLOURS], ()
        size_um = image["physical_size"]
        self.level_sizes = [(level["size_x"], level["size_y"]) for level in self._levels]
        self.info = ImageInfo(
            *self.level_sizes[0],
            image["size_c"] * self._samples,
            str(self._file.dtype(self._scene)),
            names if any(names) and 1 in (self._samples, len(names)) else (),
            calibration(size_um.get("x")),
            tuple(level["downsample_x"] for level in self._levels),
            len(self._file.images),
            is_rgb=is_colour_lif or (image["size_c"], self._samples) == (1, 3),
            projection=projection_note(self._depth, image["size_t"], self._white_background),
            has_gaps="mosaic" in image,
            y_stretch=pixel_aspect(size_um.get("x"), size_um.get("y")),
            warning=_warning(dict(self._file.info)),
        )

    def _is_colour_lif(self, names: Sequence[str]) -> bool:
        """Whether this LIF is from a colour camera, which stores each pixel's colours side by side."""
        if self._file.format != "lif" or sorted(name.lower() for name in names) != sorted(COLOURS):
            return False
        entries: list[dict[str, Any]] = [dict(entry) for entry in self._file.entries()]
        return any(
            axis["axis"] == "x" and axis["bytes_inc"] > self._file.dtype(self._scene).itemsize
            for entry in entries
            if entry["kind"] == "image" and entry.get("image") == self._scene
            for axis in entry["details"]["dimensions"]
        )

    def _read_group(self, level: int, group: int, region: Sequence[int]) -> np.ndarray:
        sizes = self._levels[level]
        block_px = sizes.get("tile_width", sizes["size_x"]) * sizes.get("tile_height", sizes["size_y"])
        if (level, group) in self._unpacked or block_px > MAX_TILE_PX:
            planes = self._unpack(level, group)
            return projected((plane.read(self._bytes, *region) for plane in planes), self._white_background)
        return self._decode(level, group, region)

    def read_channels(self, level: int, region: Sequence[int], channels: Sequence[int]) -> np.ndarray:
        has_black_gaps = self.info.has_gaps and self.info.is_rgb and self._white_background
        if not has_black_gaps or np.dtype(self.info.dtype).kind != "u":
            return super().read_channels(level, region, channels)
        # Where a mosaic has no tile it is black, which would pass for the darkest of stains.
        pixels = super().read_channels(level, region, range(3))
        pixels[(pixels[..., 0] | pixels[..., 1] | pixels[..., 2]) == 0] = np.iinfo(pixels.dtype).max
        return pixels if list(channels) == [0, 1, 2] else pixels[..., list(channels)]

    def _decode(self, level: int, group: int, region: Sequence[int] | None) -> np.ndarray:
        read = partial(self._file.read_plane, self._scene, self._order[group], level=level, region=region)
        with _plain_causes():
            depth = self._levels[level].get("size_z") or self._depth
            return np.atleast_3d(projected(map(read, range(depth)), self._white_background))

    def _unpack(self, level: int, group: int) -> list[RawPlane]:
        """Decode a plane that cannot be read in part into a temporary file, once."""
        with self._lock:
            if (level, group) not in self._unpacked:
                width, height = self.level_sizes[level]
                if width * height * self._samples * np.dtype(self.info.dtype).itemsize > MAX_BLOCK_BYTES:
                    raise InputError(
                        f"it is stored in blocks of over {MAX_BLOCK_BYTES >> 30} GB; export it as OME-TIFF"
                    )
                pixels = self._decode(level, group, None)
                self._unpacked[level, group] = [RawPlane.appended(self._bytes, pixels)]
            return self._unpacked[level, group]


def _warning(info: dict[str, Any]) -> str:
    """Say why openreadout doubts the values that it gives, if it does. Its other notes are passed over."""
    doubts = [note for note in info.get("notes", []) if _DOUBT.search(note)]
    if (assurance := info.get("assurance", {})).get("level") == "unvalidated":
        variant = (re.sub(r"^\[.*?\] |: .*", "", reason) for reason in assurance["reasons"])
        doubts.append(f"openreadout was never tested on this variant ({', '.join(variant)})")
    advice = "compare the overlay and the pixel size with the microscope's own program"
    return f"its values may be read wrongly: {'; '.join(doubts)}; {advice}" if doubts else ""


@contextmanager
def _plain_causes() -> Iterator[None]:
    """Reword the errors of openreadout. Its own advice is for a command that users do not have."""
    try:
        yield
    except openreadout.OpenReadoutError as error:
        cause = re.sub(r"^\w+: (corrupt file|unsupported feature): | \(hint: .*", "", str(error), flags=re.S)
        if isinstance(error, openreadout.UnsupportedFeatureError):
            raise InputError(f"this variant cannot be read ({cause}); export it as OME-TIFF") from error
        if isinstance(error, openreadout.UnknownFormatError):
            raise InputError("its content is not of the format that its name says") from error
        raise InputError(f"it is damaged or cut short ({cause})") from error


def slide_files(path: Path) -> list[Path]:
    """Return all the files of the DICOM slide that `path` belongs to."""
    with openreadout.File(path) as file:
        levels = file.images[0]["extra"]["level_files"]
    return [path.with_name(name) for level in levels for name in level["files"]]
