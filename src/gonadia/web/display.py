"""Turn an image's channels into a picture."""

from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np
from fastapi import HTTPException
from numpy.typing import ArrayLike

from gonadia.errors import input_errors
from gonadia.images.base import ImageInfo
from gonadia.images.sources import Source
from gonadia.images.view import View

_PRIMARIES = {"red": "ff0000", "green": "00ff00", "blue": "0000ff"}
_DYES = ["ff00ff", "00ff50", "ffd000", "00d0ff", "ff5020"]
MAX_FIELD_PX = 2400  # of a slide's preview
MIN_GLASS = 0.75  # of the brightest colour; a stronger cast is the stain's, in a sample with no glass
NUCLEAR_GAMMA = 0.7  # lifts round spermatids, which are dim beside sperm heads


@dataclass(frozen=True)
class Channel:
    """Grey levels from `low` to `high` go from black to `colour`. `limit` is the end of its sliders."""

    number: int
    low: float
    high: float
    colour: str
    gamma: float = 1
    name: str = ""
    limit: float = 0
    shown: bool = True


def usual_channels(info: ImageInfo, pixels: ArrayLike, nuclear_channel: int | None) -> list[Channel]:
    """Every channel, with a contrast that suits these `pixels`. Bright field has no `nuclear_channel`."""
    sample = np.reshape(pixels, (-1, info.channels))
    sample = sample[np.isfinite(sample).all(axis=1)]
    lows, middles, highs = np.percentile(
        sample if len(sample) else [[0] * info.channels], [1, 50, 99.7], axis=0
    )
    if nuclear_channel is None:
        glass = np.maximum(highs, MIN_GLASS * highs.max()) if highs.max() > 0 else np.ones(info.channels)
        colours = _PRIMARIES if info.channels == 3 else {"grey": "ffffff"}
        return [
            Channel(number, 0, _rounded(glass[number]), colour, 1, name, 1.25 * float(glass.max()))
            for number, (name, colour) in zip(info.colour_order, colours.items(), strict=False)
        ]
    dyes, channels = cycle(_DYES), []
    for number, name in enumerate(channel_names(info)):
        is_nuclear = number == nuclear_channel
        # The noise of a channel without signal must not be stretched into one.
        high = highs[number] if is_nuclear else max(highs[number], 4 * middles[number])
        low, high = _rounded(lows[number]), _rounded(high)
        high = high if high > low else low + 1
        colour, gamma = ("ffffff", NUCLEAR_GAMMA) if is_nuclear else (next(dyes), 1)
        channels.append(Channel(number, low, high, colour, gamma, name, _rounded(2.5 * high), is_nuclear))
    return channels


def channel_names(info: ImageInfo) -> list[str]:
    """The file's own names if they tell its channels apart. Otherwise, their colours or their numbers."""
    if len(info.channel_names) == info.channels and len(set(info.channel_names)) >= min(2, info.channels):
        return [name or str(number) for number, name in enumerate(info.channel_names, 1)]
    return list(_PRIMARIES) if info.is_rgb else [str(number + 1) for number in range(info.channels)]


def _rounded(level: float) -> float:
    return float(f"{level:.4g}") if abs(level) < 20 else round(level)


def parse_channels(text: str, count: int) -> list[Channel]:
    """Read the channels to show. Each is `NUMBER:LOW:HIGH:RRGGBB:GAMMA`, and commas separate them."""
    channels = []
    for part in filter(None, text.split(",")):
        try:
            number, low, high, colour, gamma = part.split(":")
            channels.append(last := Channel(int(number), float(low), float(high), colour, float(gamma)))
            if len(bytes.fromhex(colour)) != 3 or last.number not in range(count):
                raise ValueError
            if not (-1e30 < last.low < last.high - 1e-20 < 1e30 and 0.1 <= last.gamma <= 10):
                raise ValueError
        except ValueError:
            raise HTTPException(400, f"{part!r} is no channel and contrast of this image.") from None
    return channels


def as_jpeg(pixels: np.ndarray, channels: list[Channel]) -> bytes:
    picture = np.zeros((*pixels.shape[:2], 3), np.uint8)
    for channel in (channel for channel in channels if channel.shown):
        levels = np.fmax(pixels[..., channel.number].astype(np.float32) - channel.low, 0)
        grey = cv2.convertScaleAbs(np.minimum(levels / (channel.high - channel.low), 1), alpha=255)
        shades = np.outer(np.linspace(0, 1, 256) ** channel.gamma, list(bytes.fromhex(channel.colour))[::-1])
        picture = cv2.add(picture, cv2.applyColorMap(grey, shades.round().astype(np.uint8)[:, None]))
    full_colour = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90, *full_colour])[1].tobytes()


def preview(source: Source, size_px: int, is_slide: bool, channel: int | None) -> bytes:
    """A JPEG of a waiting photograph, or of the middle of a slide. A `channel` is shown alone, in grey."""
    with input_errors(source.file), source.open() as image:
        info = image.info
        width, height = (min(side, MAX_FIELD_PX) if is_slide else side for side in (info.width, info.height))
        view = View(image, shrink := max(1, width / size_px))
        size = [
            min(whole, max(1, round(side / shrink)))
            for side, whole in ((width, view.width), (height, view.height))
        ]
        pixels = view.read((view.width - size[0]) // 2, (view.height - size[1]) // 2, *size)
    alone = None if channel is None and info.channels == 3 else min(channel or 0, info.channels - 1)
    return as_jpeg(pixels, usual_channels(info, pixels, alone))
