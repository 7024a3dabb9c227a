"""Small pictures of an image that has not been analysed yet."""

import numpy as np

from gonadia.errors import input_errors
from gonadia.images.sources import Source
from gonadia.images.view import View
from gonadia.web.display import NUCLEAR_GAMMA, Channel, as_jpeg, in_colour

MAX_FIELD_PX = 2400  # of a slide, only the middle is read


def preview(source: Source, size_px: int, is_slide: bool, channel: int | None) -> bytes:
    """A JPEG of a whole photograph, or of the middle of a slide. `channel` is shown alone, in grey."""
    with input_errors(source.file), source.open() as image:
        info = image.info
        width, height = (min(side, MAX_FIELD_PX) if is_slide else side for side in (info.width, info.height))
        view = View(image, shrink := max(1, width / size_px))
        size = [
            min(whole, max(1, round(side / shrink)))
            for side, whole in ((width, view.width), (height, view.height))
        ]
        pixels = np.atleast_3d(view.read((view.width - size[0]) // 2, (view.height - size[1]) // 2, *size))
    if channel is None and info.channels == 3:
        white = 255 if info.dtype == "uint8" else float(np.nanpercentile(pixels, 99.7)) or 1
        return as_jpeg(pixels, in_colour(info.colour_order, white))
    number = min(channel or 0, info.channels - 1)
    low, high = np.nanpercentile(pixels[..., number], [1, 99.7]).tolist()
    return as_jpeg(pixels, [Channel(number, low, max(high, low + 1e-6), "ffffff", NUCLEAR_GAMMA)])
