"""Change a crop of testis, as if another microscope and camera had taken it."""

import cv2
import numpy as np

from gonadia.simulate.noise import blur
from gonadia.training.augment import as_jpeg

CAMERA_WHITE = 235


def bright_field_scan(rng: np.random.Generator, transmittance: np.ndarray, coarsest: float) -> np.ndarray:
    """Rescan a float32 crop (height, width, 3), with pixels up to `coarsest` times as large.

    The crop has the networks' contrast. It is given a stain's real colours for its trip through the
    camera, since JPEG loses most in the channel that the stain absorbs least.
    """
    powers = (rng.uniform([0.35, 0.9, 0.5], [1.0, 1.6, 1.2]) * rng.uniform(0.45, 1.2)).astype(np.float32)
    white = np.float32(CAMERA_WHITE * rng.uniform(0.65, 1))
    density = -np.log(transmittance.clip(0.01))
    if rng.random() < 0.5:  # with other amounts of the two dyes, what is blue gets darker or paler
        density += np.float32(rng.normal(0, 0.3)) * (density[..., :1] - density[..., 1:2])
    light = np.exp(-density * powers)
    if rng.random() < 0.15:
        light *= _refraction(rng, light)[..., None]
    # Each of these must also come alone, or a network learns to offset one with another.
    if rng.random() < 0.4:
        light = blur(light, (coarsest - 0.2) * rng.uniform(0.17, 1) ** 1.5)
    size = light.shape[1::-1]
    if rng.random() < 0.45:
        light = _shrunk(light, 1 + (coarsest - 1) * rng.uniform(0.3, 1) ** 2)
    light = light + rng.standard_normal(light.shape, np.float32) * np.float32(0.03 * rng.random() ** 3)
    if rng.random() < 0.25:  # phones and viewers sharpen
        light += np.float32(rng.uniform(0.3, 1.6)) * (light - blur(light, rng.uniform(0.7, 2)))
    coded = cv2.convertScaleAbs(light.clip(0), alpha=float(white))
    if rng.random() < 0.55:
        coded = as_jpeg(coded[..., ::-1], rng.integers(60, 92))[..., ::-1]
    light = cv2.resize(coded.astype(np.float32), size) / white
    return np.exp(np.log(light.clip(0.01, 1.02)) / powers)


def fluorescence_scan(rng: np.random.Generator, light: np.ndarray, coarsest: float) -> np.ndarray:
    """Rescan a float32 crop (height, width) whose bright nuclei are about 1, with haze and few photons."""
    if rng.random() < 0.45:
        haze = np.float32(rng.uniform(0.2, 2.5)) * blur(light, np.exp(rng.uniform(2, 4.2)))
        # The contrast is fitted to the hazy slide, which takes some of the haze away again.
        black = rng.uniform(0, 0.7) * haze.mean()
        light, black = light + haze, np.float32(black)
        bright = 1 + haze.mean() - black
    else:
        black, bright = np.float32(0), np.float32(1)
    if rng.random() < 0.35:
        light = blur(light, (coarsest - 0.2) * rng.uniform(0.17, 1) ** 1.5)
    size = light.shape[::-1]
    if rng.random() < 0.45:
        light = _shrunk(light, 1 + (coarsest - 1) * rng.random())
    if rng.random() < 0.55:
        photons, background = np.exp(rng.uniform(np.log(8), np.log(400))), 0.3 * rng.random() ** 3
        counted = rng.poisson((light.clip(0) + background) * photons)
        light = (counted / photons - background).astype(np.float32)
    if rng.random() < 0.25:
        levels = rng.uniform(25, 100)
        grey = cv2.convertScaleAbs(light.clip(0), alpha=levels)
        light = as_jpeg(grey, rng.integers(60, 92)) / np.float32(levels)
    return ((cv2.resize(light, size) - black) / bright).clip(0)


def unevenly_lit(rng: np.random.Generator, transmittance: np.ndarray) -> np.ndarray:
    """A photograph's light falls off toward its rim."""
    shade = np.exp(rng.uniform(0.03, 0.2) * slow_waves(rng, transmittance.shape, 2) - rng.uniform(0, 0.2))
    return transmittance * shade[..., None].astype(np.float32)


def slow_waves(rng: np.random.Generator, shape: tuple[int, ...], across: int) -> np.ndarray:
    """Return float32 noise of about unit variance, with `across` humps from side to side."""
    humps = rng.standard_normal((across, across), np.float32)
    return cv2.resize(humps, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def _refraction(rng: np.random.Generator, light: np.ndarray) -> np.ndarray:
    """With the condenser closed, every edge has a grey line, which is darker on one side."""
    down, across = np.gradient(blur(light[..., 1], rng.uniform(0.6, 1.3)))
    angle = rng.uniform(0, 2 * np.pi)
    relief = np.float32(np.cos(angle)) * across + np.float32(np.sin(angle)) * down
    return np.exp(-rng.uniform(0.5, 3) * np.hypot(down, across) + rng.uniform(0, 2.5) * relief)


def _shrunk(pixels: np.ndarray, factor: float) -> np.ndarray:
    size = [round(side / factor) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
