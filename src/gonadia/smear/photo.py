"""Read a smear into memory, at a bounded size."""

from dataclasses import dataclass

import cv2
import numpy as np

from gonadia.errors import InputError
from gonadia.images.base import Image
from gonadia.images.view import View

MIN_SIDE_PX = 64
MAX_MEGAPIXELS = 150
READ_PX = 3072  # longest side; a larger photograph is shrunk as it is read
OFFSET = 2**15  # by which signed 16-bit values lie below unsigned ones


@dataclass(frozen=True)
class Photo:
    """`pixels` is uint8 RGB, exposed alike whatever the file's bit depth. `scale` is 1 unless shrunk."""

    pixels: np.ndarray
    scale: float


def read_photo(image: Image) -> Photo:
    info = image.info
    if info.channels not in (1, 3):
        raise InputError(f"it has {info.channels} channels; a smear is a colour or grey photograph")
    if info.width * info.height > MAX_MEGAPIXELS * 10**6:
        raise InputError(f"a smear may have {MAX_MEGAPIXELS} megapixels at most; export single fields")
    view = View(image, max(1, max(info.width, info.height) / READ_PX), info.colour_order)
    if min(view.width, view.height) < MIN_SIDE_PX:
        raise InputError(f"{info.width} x {info.height} px is too small or too narrow for a smear")
    if view.downsample == 1 and info.dtype == "uint8":
        pixels = image.read_channels(0, (0, 0, info.width, info.height), view.channels)
    else:
        pixels = view.read(0, 0, view.width, view.height)
        pixels = (pixels - _black(pixels, info.dtype)).clip(0)
    white = max(_white(pixels[::8, ::8], info.dtype), 1e-6)
    exposed = cv2.convertScaleAbs(np.ascontiguousarray(pixels), alpha=245 / white)
    return Photo(
        exposed if info.channels == 3 else cv2.cvtColor(exposed, cv2.COLOR_GRAY2RGB), 1 / view.downsample
    )


def _white(sample: np.ndarray, dtype: str) -> float:
    """The value of glass. A scale bar that is burned into 12 or 14 bits at 65535 is far brighter."""
    white = float(np.percentile(sample, 99.5))
    if dtype == "uint8" or not (rest := sample[sample < 0.99 * white]).size:
        return white
    glass = float(np.percentile(rest, 99.5))
    return glass if glass < white / 3 else white


def _black(pixels: np.ndarray, dtype: str) -> int:
    """The value of no light. Programs shift 16-bit values by 32768, up or down, as they change the sign."""
    if dtype == "int16" and pixels.min() < -OFFSET / 32:  # more than the noise around a black of 0
        return -OFFSET
    # A camera's 12 or 14 bits, shifted up. A pale smear that uses all 16 bits has brighter glass.
    is_raised = dtype == "uint16" and pixels.min() > OFFSET - 1 and np.median(pixels[::8, ::8]) < 1.5 * OFFSET
    return OFFSET if is_raised else 0
