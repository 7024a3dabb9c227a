"""Finish a picture with a legend and a scale bar, and encode it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gonadia.drawing.colours import Colour

SHIFT = 3  # shapes are drawn at eighths of a pixel
_INK, WHITE = (30, 30, 30), (255, 255, 255)


@dataclass(frozen=True)
class Picture:
    """`pixels` is uint8 RGB. `um_per_px` is its own scale, where that is known."""

    pixels: np.ndarray
    title: str
    legend: dict[str, Colour]
    um_per_px: float | None = None

    def jpeg(self) -> bytes:
        """The picture above a strip with its title, legend and scale bar."""
        height, width = self.pixels.shape[:2]
        em = int(np.clip(width / 60, 14, 30))
        page_width = max(width, 30 * em)
        font = ImageFont.load_default(em)
        x, y, places = em + font.getlength(self.title) + em, em, []
        for label in self.legend:
            length = 2.4 * em + font.getlength(label)
            if x + length > page_width:
                x, y = em, y + round(1.6 * em)
            places.append((x, y))
            x += length

        strip = Image.new("RGB", (page_width, y + em + (2 * em if self.um_per_px else 0)), WHITE)
        draw = ImageDraw.Draw(strip)
        draw.text((em, em), self.title, _INK, font, "lm", stroke_width=em / 40)
        for (label, colour), (left, middle) in zip(self.legend.items(), places, strict=True):
            draw.rectangle((left, middle - 0.45 * em, left + 0.9 * em, middle + 0.45 * em), colour, _INK)
            draw.text((left + 1.3 * em, middle), label, _INK, font, "lm")
        if self.um_per_px:
            bar_um = _round_length(page_width * self.um_per_px / 5)
            right, middle = em + bar_um / self.um_per_px, y + round(1.8 * em)
            draw.rectangle((em, middle - em / 6, right, middle + em / 6), _INK)
            draw.text((right + em / 2, middle), f"{bar_um:g} um", _INK, font, "lm")
        page = np.full((height + strip.height, page_width, 3), 255, np.uint8)
        page[:height, :width], page[height:] = self.pixels, strip
        return _encode(page, quality=88)

    def preview(self, side_px: int) -> bytes:
        """A small copy without the strip; the report has its own legend."""
        small = resized(self.pixels, min(1, side_px / max(self.pixels.shape[:2])))
        return _encode(small, quality=75)


def resized(pixels: np.ndarray, zoom: float) -> np.ndarray:
    """A copy at `zoom`. Halving is several times faster than averaging over any other area."""
    while zoom <= 0.5 and min(pixels.shape[:2]) > 1:
        pixels, zoom = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * zoom
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR if zoom < 1 else cv2.INTER_CUBIC)


def lettered(
    pixels: np.ndarray, texts: Iterable[tuple[tuple[float, float], str]], em: int, anchor: str
) -> np.ndarray:
    """A copy with each text at its place, in black on a white label."""
    image = Image.fromarray(pixels)
    style: dict[str, Any] = {"font": ImageFont.load_default(em), "anchor": anchor, "align": "center"}
    draw = ImageDraw.Draw(image, "RGBA")
    for place, text in texts:
        left, top, right, bottom = draw.textbbox(place, text, **style)
        draw.rectangle((left - 3, top - 3, right + 3, bottom + 3), (*WHITE, 150))
        draw.text(place, text, "black", **style)
    return np.array(image)


def fixed(values: np.ndarray) -> np.ndarray:
    """Pixels as OpenCV's drawing functions take them, with `SHIFT`."""
    return (values * (1 << SHIFT)).round().astype(np.int32)


def _round_length(longest: float) -> float:
    """The longest of 1, 2 or 5 times a power of ten that fits."""
    power = 10 ** np.floor(np.log10(longest))
    return float(max(step for step in (1, 2, 5) if step * power <= longest * 1.001) * power)


def _encode(pixels: np.ndarray, quality: int) -> bytes:
    """Encode as JPEG. This swaps the channels of `pixels`, since a close-up is too large to copy."""
    cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, pixels)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
