"""The interface that every reader gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from gonadia.errors import InputError

MAX_SIDE_PX = 1_000_000
MAX_CHANNELS = 64


@dataclass(frozen=True)
class ImageInfo:
    width: int
    height: int
    channels: int
    dtype: str
    channel_names: tuple[str, ...] = ()  # empty when the file names none
    um_per_px: float | None = None
    downsamples: tuple[float, ...] = (1.0,)  # one per pyramid level
    scenes: int = 1
    is_rgb: bool = False
    origin_px: tuple[int, int] = (0, 0)  # corner of the scanned area, from which QuPath counts
    projection: str = ""  # how extra axes were reduced to one plane

    def __post_init__(self) -> None:
        if not 0 < min(self.width, self.height) <= max(self.width, self.height) <= MAX_SIDE_PX:
            raise InputError(
                f"its header claims {self.width} x {self.height} px; the limit is {MAX_SIDE_PX:,} a side"
            )
        if self.channels > MAX_CHANNELS:
            raise InputError(f"its header claims {self.channels} channels; the limit is {MAX_CHANNELS}")


class Image(ABC):
    """An open image file. Reading is safe from several threads."""

    info: ImageInfo

    @abstractmethod
    def read(self, level: int, x: int, y: int, width: int, height: int) -> np.ndarray:
        """Return (height, width, channels) in the file's own dtype. The region lies within the level."""

    def level_size(self, level: int) -> tuple[int, int]:
        return self.info.width, self.info.height

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def calibration(um_per_px: float | None) -> float | None:
    """Return None for print resolutions (600 dpi is 42 um/px) and for the placeholders 0, 1 and 1000."""
    if um_per_px is None or not 0.01 <= um_per_px <= 20 or abs(um_per_px - 1) < 1e-9:
        return None
    return um_per_px


def without_alpha(pixels: np.ndarray, white_background: bool) -> np.ndarray:
    """Lay pixels whose last channel is opacity over white or black."""
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "ui" else 1
    if alpha.min() == opaque:
        return colour
    share = alpha.astype(np.float32) / opaque
    return (colour * share + (1 - share) * opaque * white_background).astype(pixels.dtype)
