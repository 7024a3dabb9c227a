"""Real and simulated testis images, brought to a network's scale and contrast."""

from dataclasses import dataclass

import cv2
import numpy as np

from gonadia.simulate.section import Section
from gonadia.simulate.stains import Micrograph, render_dapi, render_he
from gonadia.testis.contrast import BrightField, Fluorescence
from gonadia.training import augment


@dataclass(frozen=True)
class NetworkSpec:
    """What differs between the protocols' networks."""

    name: str
    species: str
    channels: int
    tubule_um_per_px: float
    cell_um_per_px: float

    def render(self, section: Section, um_per_px: float, seed: int) -> Micrograph:
        return (render_dapi if self.channels == 1 else render_he)(section, um_per_px, seed)

    def prepare(self, pixels: np.ndarray, um_per_px: float, target_um_per_px: float) -> np.ndarray:
        """Resample and normalise as the pipeline does, and store as uint8 with 1 at 150."""
        pixels = pixels.astype(np.float32)
        sample = rescale(pixels, um_per_px / self.tubule_um_per_px).reshape(-1, self.channels)
        contrast = Fluorescence.fit(sample) if self.channels == 1 else BrightField.fit(sample)
        return (
            (contrast.apply(rescale(pixels, um_per_px / target_um_per_px)) * 150)
            .round()
            .clip(0, 255)
            .astype(np.uint8)
        )

    def vary(
        self, rng: np.random.Generator, stored: np.ndarray, coarsest: float, restain: float = 0.6
    ) -> np.ndarray:
        """Turn a crop from `prepare` into network input, with another stain and other optics."""
        pixels = stored.astype(np.float32) / 150
        if self.channels == 1:
            light = augment.degrade(rng, pixels * pixels, coarsest, noise=0.03)
            return augment.channels_first(augment.relight(rng, np.sqrt(light.clip(0))))
        return augment.channels_first(
            augment.degrade(rng, augment.restain(rng, pixels, restain), coarsest, noise=0.04)
        )


MOUSE_DAPI = NetworkSpec("mouse-dapi", "mouse", 1, 2.5, 0.32)
DOG_HE = NetworkSpec("dog-he", "dog", 3, 2.0, 0.4)
NETWORK_SPECS = {recipe.name: recipe for recipe in (MOUSE_DAPI, DOG_HE)}


def rescale(pixels: np.ndarray, factor: float) -> np.ndarray:
    return cv2.resize(
        pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    )
