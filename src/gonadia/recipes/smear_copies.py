"""Copies of a smear as another camera would have taken it, to fit and to score the stage classifier on."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Camera:
    """A camera that sees the share `area` of the field about `centre` (x and y, 0 to 1), and saves JPEG.

    `width_px` is the width that the whole field would have; by default its own.
    `blur_px` is in pixels of the original.
    """

    width_px: int | None = None
    quality: int = 75
    area: float = 1
    centre: tuple[float, float] = (0.5, 0.5)
    blur_px: float = 0

    def copy(self, rgb: np.ndarray) -> np.ndarray:
        extent = np.array(rgb.shape[1::-1])
        size = np.rint(extent * self.area**0.5).astype(int)
        left, top = np.rint((extent - size) * self.centre).astype(int)
        pixels = rgb[top : top + size[1], left : left + size[0]]
        if self.blur_px:
            pixels = cv2.GaussianBlur(pixels, (0, 0), self.blur_px)
        zoom = (self.width_px or extent[0]) / extent[0]
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        pixels = cv2.resize(pixels[..., ::-1], None, fx=zoom, fy=zoom, interpolation=method)
        _, coded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, self.quality])
        return np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR_RGB))
