"""What a microscope shows of clear objects, which bend light and absorb almost none."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

GREEN_UM = 0.55


def refracted(
    rng: np.random.Generator, layers: Sequence[np.ndarray], um_per_px: float, gap_um: float = 12
) -> np.ndarray:
    """Return float32 RGB transmittance of `layers`, through a microscope of random aperture and focus.

    Each layer holds the delay of green light in radians. They lie `gap_um` apart, and the last is near focus.
    One microscope in eight has phase contrast.
    """
    rows, columns = (fft.fftfreq(side, um_per_px).astype(np.float32) for side in layers[0].shape)
    squared = rows[:, None] ** 2 + columns**2
    aperture = np.exp(-((squared / (rng.uniform(0.2, 0.32) / GREEN_UM) ** 2) ** 2))
    condenser = rng.uniform(0.015, 0.05)  # an open one blurs what is out of focus

    def travel(distance_um: float) -> np.ndarray:
        softened = np.exp(-20 * (condenser * distance_um) ** 2 * squared)
        return softened * _wave(-np.pi * GREEN_UM / 1.33 * distance_um * squared)

    light = _wave(layers[0])
    for layer in layers[1:]:
        light = fft.ifft2(fft.fft2(light) * travel(gap_um)) * _wave(layer)
    spectrum = fft.fft2(light) * aperture
    focus_um = rng.uniform(4, 26) if rng.random() < 0.75 else rng.uniform(-12, 2)
    if rng.random() < 1 / 8:
        ring = np.exp(-squared * rng.uniform(15, 40) ** 2)
        spectrum, focus_um = spectrum * (1 + ring * (0.7j * rng.choice([-1, -1, 1]) - 1)), focus_um / 4
    # A plain objective brings green to another focus than red and blue.
    fringe_um = rng.normal(1.5, 2.5)
    green, magenta = (
        np.abs(fft.ifft2(spectrum * travel(z))) ** 2 for z in (focus_um + fringe_um, focus_um - fringe_um)
    )
    pixels = np.dstack([0.6 * magenta + 0.4 * green, green, magenta]).astype(np.float32)
    return pixels / np.median(pixels)


def _wave(phase: np.ndarray) -> np.ndarray:
    phase = phase.astype(np.float32)
    return np.cos(phase) + np.complex64(1j) * np.sin(phase)
