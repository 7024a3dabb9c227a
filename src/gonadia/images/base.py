"""The interface that every reader gives."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce
from typing import Self

import cv2
import numpy as np

from gonadia.errors import InputError

MAX_SIDE_PX = 1_000_000
MAX_CHANNELS = 64
MAX_PLANES = 10_000  # in z
SQUARE_WITHIN = 0.01  # scanners record pixel widths and heights that differ by less
COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class ImageInfo:
    width: int
    height: int
    channels: int
    dtype: str
    channel_names: tuple[str, ...] = ()  # as the file has them: a colour picture may have one, or none
    um_per_px: float | None = None
    downsamples: tuple[float, ...] = (1.0,)  # one per pyramid level
    scenes: int = 1
    is_rgb: bool = False
    origin_px: tuple[int, int] = (0, 0)  # corner of the scanned area, from which QuPath counts
    projection: str = ""  # how extra axes were reduced to one plane
    has_gaps: bool = False  # areas may be unscanned or transparent, and read as pure white or black
    y_stretch: float = 1.0  # a pixel's height over its width in the file; `open_image` makes pixels square
    orientation: int = 1  # the EXIF tag by which a photograph was turned upright
    warning: str = ""  # why its values may have been read wrongly

    def __post_init__(self) -> None:
        if not 0 < min(self.width, self.height) <= max(self.width, self.height) <= MAX_SIDE_PX:
            raise InputError(
                f"its header claims {self.width} x {self.height} px; the limit is {MAX_SIDE_PX:,} a side"
            )
        if self.channels > MAX_CHANNELS:
            raise InputError(f"its header claims {self.channels} channels; the limit is {MAX_CHANNELS}")

    @property
    def colour_order(self) -> list[int]:
        """Return the numbers of the red, green and blue channel. Without such names, keep the order."""
        words = [set(re.findall(r"[a-z]+", name.casefold())) for name in self.channel_names]
        order = [i for colour in COLOURS for i, own in enumerate(words) if own & {colour, colour[0]}]
        stored = list(range(self.channels))
        return order if self.channels == 3 and sorted(order) == stored else stored


class Image(ABC):
    """An open image. Several threads may read it at once.

    A file stores its channels in groups, such as one group of three colours or a plane for each dye. A reader
    gives `_read_group`, and only the groups that are asked for are decoded.
    """

    info: ImageInfo
    level_sizes: Sequence[tuple[int, int]]  # the width and height of each pyramid level
    files = ExitStack()  # what its readers have opened; `open_image` fills it in
    _samples = 1  # channels in a group

    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        """Return (height, width, channels) in the file's own dtype. The region must lie within the level."""
        return self.read_channels(level, (x, y, width, height), range(self.info.channels))

    def read_channels(self, level: int, region: Sequence[int], channels: Sequence[int]) -> np.ndarray:
        """Read some channels of a `region`, which is x, y, width and height. NaN is read as 0."""
        groups = sorted({channel // self._samples for channel in channels})
        pixels = _stacked([self._read_group(level, group, region) for group in groups])
        present = [group * self._samples + sample for group in groups for sample in range(self._samples)]
        if list(channels) != present:
            pixels = pixels[..., list(map(present.index, channels))]
        is_finite = pixels.dtype.kind != "f" or np.isfinite(pixels).all()
        return pixels if is_finite else np.nan_to_num(pixels, posinf=0, neginf=0)

    @abstractmethod
    def _read_group(self, level: int, group: int, region: Sequence[int]) -> np.ndarray: ...

    def close(self) -> None:
        self.files.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) == 1:
        return parts[0]
    is_plain = parts[0].shape[2] == 1 and parts[0].dtype in (np.uint8, np.uint16)
    return cv2.merge(parts) if is_plain else np.dstack(parts)  # OpenCV interleaves many times faster


def projected(planes: Iterable[np.ndarray], white_background: bool) -> np.ndarray:
    """Reduce a z-stack to its maximum, or to its minimum on a white background, where cells are dark."""
    return reduce(np.minimum if white_background else np.maximum, planes)


def projection_note(depth: int, times: int, white_background: bool) -> str:
    """Say how z planes and time points are reduced to one plane. Of a time series, the first is read."""
    if depth > MAX_PLANES:
        raise InputError(f"its header claims {depth:,} z planes; the limit is {MAX_PLANES:,}")
    extreme = "minimum" if white_background else "maximum"
    notes = {f"{extreme} projection of {depth} z planes": depth, f"first of {times} time points": times}
    return "; ".join(note for note, count in notes.items() if count > 1)


def calibration(um_per_px: float | None) -> float | None:
    """Return None for print resolutions (600 dpi is 42 um/px) and for the placeholders 0, 1 and 1000."""
    if um_per_px is None or not 0.01 <= um_per_px <= 20 or abs(um_per_px - 1) < 1e-9:
        return None
    return um_per_px


def pixel_aspect(width_um: float | None, height_um: float | None) -> float:
    """Return a pixel's height over its width: exactly 1 where it is nearly square, or a size is unknown."""
    if not (width_um and height_um and calibration(width_um)) or not 0.1 <= height_um / width_um <= 10:
        return 1.0
    return 1.0 if abs(height_um / width_um - 1) < SQUARE_WITHIN else height_um / width_um


def without_alpha(pixels: np.ndarray, white_background: bool) -> np.ndarray:
    """Remove the last channel, which is opacity. Transparent areas become white or black."""
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "ui" else 1
    if alpha.min() == opaque:
        return colour
    share = alpha.astype(np.float32) / opaque
    return (colour * share + (1 - share) * opaque * white_background).astype(pixels.dtype)
