"""Turn an image's channels into a picture."""

from dataclasses import dataclass, replace
from itertools import cycle

import cv2
import numpy as np

from gonadia.errors import GonadiaError, input_errors
from gonadia.images.sources import Source
from gonadia.images.view import View
from gonadia.study.store import Input
from gonadia.web.pyramid import Pyramid

_PRIMARIES = {"red": "ff0000", "green": "00ff00", "blue": "0000ff"}
_DYES = ["ff00ff", "00ff50", "ffd000", "00d0ff", "ff5020"]
SAMPLE_UM = 200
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


def usual_channels(pyramid: Pyramid, entry: Input, places_px: list[tuple[float, float]]) -> list[Channel]:
    """Every channel, with a contrast that suits the tissue at `places_px`."""
    info = pyramid.image.info
    side_px = SAMPLE_UM / entry.um_per_px if places_px and entry.um_per_px else max(info.width, info.height)
    squares = [
        pyramid.square(x, y, side_px, 256) for x, y in places_px or [(info.width / 2, info.height / 2)]
    ]
    sample = np.reshape(squares, (-1, info.channels))
    sample = sample[np.isfinite(sample).all(axis=1)]
    lows, middles, highs = np.percentile(
        sample if len(sample) else [[0] * info.channels], [1, 50, 99.7], axis=0
    )
    if not entry.fluorescent:
        glass = np.maximum(highs, MIN_GLASS * highs.max()) if highs.max() > 0 else np.ones(info.channels)
        return [
            replace(channel, high=_rounded(glass[channel.number]))
            for channel in in_colour(info.colour_order, float(glass.max()))
        ]
    dyes, channels = cycle(_DYES), []
    names = info.channel_names or (list(_PRIMARIES) if info.is_rgb else range(1, info.channels + 1))
    for number, name in enumerate(names):
        is_nuclear = number == entry.nuclear_channel
        # The noise of a channel without signal must not be stretched into one.
        high = highs[number] if is_nuclear else max(highs[number], 4 * middles[number])
        low, high = _rounded(lows[number]), _rounded(high)
        high = high if high > low else low + 1
        colour, gamma = ("ffffff", NUCLEAR_GAMMA) if is_nuclear else (next(dyes), 1)
        channels.append(
            Channel(number, low, high, colour, gamma, str(name), _rounded(2.5 * high), is_nuclear)
        )
    return channels


def in_colour(order: list[int], white: float) -> list[Channel]:
    colours = _PRIMARIES if len(order) == 3 else {"grey": "ffffff"}
    return [
        Channel(i, 0, white, colour, 1, name, 1.25 * white)
        for i, (name, colour) in zip(order, colours.items(), strict=False)
    ]


def _rounded(level: float) -> float:
    return float(f"{level:.4g}") if abs(level) < 20 else round(level)


def parse_channels(text: str, count: int) -> list[Channel]:
    """`text` is `NUMBER:LOW:HIGH:RRGGBB:GAMMA` for each channel that is shown, with commas between."""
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
            raise GonadiaError(f"{part!r} is no channel and contrast of this image.") from None
    return channels


def as_jpeg(pixels: np.ndarray, channels: list[Channel]) -> bytes:
    picture = np.zeros((*pixels.shape[:2], 3), np.uint8)
    for channel in channels:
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
        pixels = np.atleast_3d(view.read((view.width - size[0]) // 2, (view.height - size[1]) // 2, *size))
    if channel is None and info.channels == 3:
        white = 255 if info.dtype == "uint8" else float(np.nanpercentile(pixels, 99.7)) or 1
        return as_jpeg(pixels, in_colour(info.colour_order, white))
    number = min(channel or 0, info.channels - 1)
    low, high = np.nanpercentile(pixels[..., number], [1, 99.7]).tolist()
    return as_jpeg(pixels, [Channel(number, low, max(high, low + 1e-6), "ffffff", NUCLEAR_GAMMA)])
