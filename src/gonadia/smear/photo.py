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
    view = View(image, max(1, max(info.width, info.height) / READ_PX))
    if min(view.width, view.height) < MIN_SIDE_PX:
        raise InputError(f"{info.width} x {info.height} px is too small or too narrow for a smear")
    if view.downsample == 1 and info.dtype == "uint8":
        pixels = image.read(0, 0, 0, info.width, info.height)
    else:
        pixels = view.read(0, 0, view.width, view.height).clip(0)
    white = max(float(np.percentile(pixels[::8, ::8], 99.5)), 1e-6)
    exposed = cv2.convertScaleAbs(np.ascontiguousarray(pixels), alpha=245 / white)
    return Photo(
        exposed if info.channels == 3 else cv2.cvtColor(exposed, cv2.COLOR_GRAY2RGB), 1 / view.downsample
    )
