"""Bring any exposure or depth of stain to the range that the networks were trained on."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from skimage.filters import threshold_otsu

BLOCK_PX = 48
WIDEST_SPREAD = 1.9  # of the optical density of tissue, from its median to its 90th percentile
PALEST_TISSUE = 0.85  # transmittance, with the contrast that the networks see
GLARE = 10  # times the level of the brightest tissue


def outshining(pixels: np.ndarray) -> np.ndarray:
    """Which pixels of a fluorescent overview are too bright for tissue, as a scale bar or glowing dust is.

    Those are narrow, so they fill less than a fifth of any block of pixels. Even a lone tubule fills more.
    """
    light = pixels.max(axis=2)
    small = light[::3, ::3]
    size = np.minimum(BLOCK_PX // 3, small.shape)
    blocks = sliding_window_view(small, size)[:: BLOCK_PX // 6, :: BLOCK_PX // 6]
    black, tissue = np.percentile(small, 0.5), np.percentile(blocks, 80, axis=(2, 3)).max()
    too_bright = light > black + GLARE * (tissue - black)
    if tissue <= black or too_bright.mean() > 0.15:  # the tissue is too sparse to show in any block
        return np.zeros(light.shape, bool)
    return cv2.dilate(too_bright.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


@dataclass(frozen=True)
class Fluorescence:
    """Maps `black` to 0 and `bright`, the level of bright nuclei, to 1."""

    black: float
    bright: float

    @classmethod
    def fit(cls, sample: np.ndarray) -> "Fluorescence":
        """`sample` (n, 1) holds pixels from all over the slide, at the tubule network's scale."""
        values = sample.ravel()
        black = float(np.percentile(values, 0.5))
        # The square root keeps a few specks of glowing dust from passing for the whole foreground.
        roots = np.sqrt(np.clip(values, black, np.percentile(values, 99.95)) - black)
        if roots.max() == 0:
            return cls(black, black + 1)
        return cls(black, float(np.percentile(values[roots > threshold_otsu(roots)], 92)))

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """Return float32 of the same shape; the square root lifts dim nuclei."""
        scaled = np.subtract(pixels, self.black, dtype=np.float32)
        scaled /= self.bright - self.black
        return np.sqrt(scaled.clip(0, 2.5, out=scaled), out=scaled)

    def is_stained(self, pixels: np.ndarray) -> np.ndarray:
        """Which pixels (height, width) show tissue, and not bare glass."""
        return pixels[..., 0] >= self.black + 0.35**2 * (self.bright - self.black)

    def is_glare(self, pixels: np.ndarray) -> np.ndarray:
        """Which pixels (height, width) are too bright for tissue."""
        return pixels[..., 0] > self.black + GLARE * (self.bright - self.black)

    def amount(self, applied: np.ndarray) -> np.ndarray:
        """How much stain each pixel holds, (height, width)."""
        return applied[..., 0] ** 2

    def intensity(self, means: np.ndarray) -> np.ndarray:
        """The intensity of nuclei that have these mean pixel values, in the file's grey levels."""
        return means

    def thickness(self, applied: np.ndarray) -> np.ndarray:
        """A measure (height, width) that doubles in a fold."""
        return self.amount(applied)

    def display(self, pixels: np.ndarray) -> np.ndarray:
        def shown(band: np.ndarray) -> np.ndarray:
            applied = self.apply(band)
            grey = cv2.convertScaleAbs(applied * np.sqrt(applied), alpha=190)
            return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)

        return _in_bands(shown, pixels)


@dataclass(frozen=True)
class BrightField:
    """Maps `white` to 1, and the median tissue colour, of optical `density`, to a mid grey."""

    white: np.ndarray
    density: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray) -> "BrightField":
        """`sample` (n, 3) holds pixels from all over the slide, at the tubule network's scale."""
        white = np.maximum(np.percentile(sample, 99.5, axis=0), 1e-6)
        density = -np.log(np.maximum(sample / white, 0.02))
        tissue = density[density.mean(axis=1) > 0.1]
        typical = np.median(_without_shade(tissue), axis=0) if len(tissue) > 100 else np.full(3, 0.4)
        return cls(white.astype(np.float32), np.maximum(typical, 0.45 * typical.mean()).astype(np.float32))

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """Return float32 transmittance of the same shape."""
        rows = pixels.reshape(-1, pixels.shape[-2] * pixels.shape[-1])
        scales = np.tile(1 / self.white, pixels.shape[-2])
        powers = np.tile(0.45 / self.density, pixels.shape[-2])
        light = np.empty(rows.shape, np.float32)
        for top in range(0, len(rows), 32):  # a band stays in the processor's cache through all five steps
            band = np.multiply(rows[top : top + 32], scales, out=light[top : top + 32], dtype=np.float32)
            cv2.log(band.clip(0.01, 1.02, out=band), band)
            cv2.exp(np.multiply(band, powers, out=band, dtype=np.float32), band)
        return light.reshape(pixels.shape)

    def is_stained(self, pixels: np.ndarray) -> np.ndarray:
        """Which pixels (height, width) show tissue, and not bare glass."""
        palest = self.white * 0.8 ** (self.density / 0.45)
        return (pixels[..., 0] <= palest[0]) | (pixels[..., 1] <= palest[1]) | (pixels[..., 2] <= palest[2])

    def amount(self, applied: np.ndarray) -> np.ndarray:
        """How much haematoxylin each pixel holds, (height, width): it is what absorbs red."""
        return -np.log(applied[..., 0])

    def intensity(self, means: np.ndarray) -> np.ndarray:
        """The stain of nuclei that have these means in red, as optical density against the glass."""
        return -np.log10((means / self.white[0]).clip(1e-3))

    def thickness(self, applied: np.ndarray) -> np.ndarray:
        """A measure (height, width) that doubles in a fold, which darkens both red and green.

        In a pale stain, a shadow darkens red far more than green. Eosin darkens green alone.
        Gaps count as pale tissue: where cells have shrunk apart, any solid part would else pass for a fold.
        """
        return -np.log(np.maximum(applied[..., 0], applied[..., 1]).clip(max=PALEST_TISSUE))

    def display(self, pixels: np.ndarray) -> np.ndarray:
        gains = np.diag(248 / self.white)
        return _in_bands(lambda band: cv2.convertScaleAbs(cv2.transform(band, gains).clip(0)), pixels)


def _without_shade(density: np.ndarray) -> np.ndarray:
    """Drop the palest pixels (n, 3) if they outnumber the rest. They are unevenly lit glass, not tissue."""
    green = density[:, 1]
    stained = (green >= np.percentile(green, 90) / WIDEST_SPREAD).mean()
    return density[green >= np.quantile(green, 1 - 2 * stained)] if 0 < stained < 0.5 else density


def _in_bands(shown: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> np.ndarray:
    """An RGB picture, made a few rows at a time so that no step copies all of a large one."""
    picture = np.empty((*pixels.shape[:2], 3), np.uint8)
    for top in range(0, len(pixels), 64):
        picture[top : top + 64] = shown(pixels[top : top + 64])
    return picture


Contrast = Fluorescence | BrightField
