"""Bring any exposure or depth of stain to the range that the networks were trained on."""

from dataclasses import dataclass

import numpy as np
from skimage.filters import threshold_otsu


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
        scaled = (pixels.astype(np.float32) - self.black) / (self.bright - self.black)
        return np.sqrt(scaled.clip(0, 2.5))

    def is_blank(self, applied: np.ndarray) -> bool:
        return bool(applied.max() < 0.35)

    def amount(self, applied: np.ndarray) -> np.ndarray:
        """How much stain each pixel holds, (height, width)."""
        return applied[..., 0] ** 2

    def faintest_nucleus(self, around: np.ndarray) -> np.ndarray:
        """The `amount` below which a patch is cytoplasm, given the amount just `around` it."""
        return (1.12 * around).clip(0.18, 0.33)

    def display(self, pixels: np.ndarray) -> np.ndarray:
        return np.repeat((self.apply(pixels) ** 1.5 * 190).clip(0, 255).astype(np.uint8), 3, axis=2)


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
        typical = np.median(tissue, axis=0) if len(tissue) > 100 else np.full(3, 0.4)
        return cls(white.astype(np.float32), np.maximum(typical, 0.45 * typical.mean()).astype(np.float32))

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """Return float32 transmittance of the same shape."""
        return np.clip(pixels.astype(np.float32) / self.white, 0.01, 1.02) ** (0.45 / self.density)

    def is_blank(self, applied: np.ndarray) -> bool:
        return bool(applied.min() > 0.8)

    def amount(self, applied: np.ndarray) -> np.ndarray:
        """How much haematoxylin each pixel holds, (height, width): it is what absorbs red."""
        return -np.log(applied[..., 0])

    def faintest_nucleus(self, around: np.ndarray) -> np.ndarray:
        """No limit: a Sertoli nucleus can be paler than the cytoplasm `around` it."""
        return np.full_like(around, -np.inf)

    def display(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels / self.white * 248).clip(0, 255).astype(np.uint8)


Contrast = Fluorescence | BrightField
