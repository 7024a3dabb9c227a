"""Bring real and simulated testis images to the scale and contrast that a network expects."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from gonadia.simulate.anatomy import Anatomy, load_anatomy
from gonadia.simulate.section import Section, simulate_section
from gonadia.simulate.stains import Micrograph, render_dapi, render_he
from gonadia.testis.contrast import BrightField, Fluorescence
from gonadia.testis.protocol import Protocol, load_protocol
from gonadia.training import augment, scans


@dataclass(frozen=True)
class NetworkSpec:
    """What differs between the networks for DAPI and those for bright field.

    `protocol` is the shipped protocol that names their cell types.
    """

    protocol: str
    channels: int
    tubule_um_per_px: float
    cell_um_per_px: float
    views: Literal[1, 4]  # mirror images that the tubule network averages; the larger network needs only one

    def anatomy(self, species: str | None = None) -> Anatomy:
        """Return the anatomy of `species` (by default the protocol's), with these networks' cell types."""
        anatomy = load_anatomy(species or load_protocol(self.protocol).species)
        return anatomy if self.channels == 1 else anatomy.in_bright_field()

    def sections(self, seeds: list[int], side_um: int, **options: Any) -> Iterator[tuple[Section, int]]:
        """Simulate a section for each seed. An option that is a list takes each of its values in turn.

        The options are those of `simulate_section`, the `species`, and a function that gives an `altered`
        anatomy from its usual one and a random generator.
        """
        for seed in seeds:
            own = {
                key: each[seed % len(each)] if isinstance(each, list) else each
                for key, each in options.items()
            }
            anatomy = self.anatomy(own.pop("species", None))
            if altered := own.pop("altered", None):
                anatomy = altered(anatomy, np.random.default_rng(seed))
            yield simulate_section(anatomy, seed, (side_um, side_um), **own), seed

    def render(self, section: Section, um_per_px: float, seed: int) -> Micrograph:
        if self.channels == 1:
            return render_dapi(section, um_per_px, seed)
        return render_he(section, um_per_px, seed, lobed=seed % 5 < 2)

    def prepare(self, pixels: np.ndarray, um_per_px: float, target_um_per_px: float) -> np.ndarray:
        """Resample and normalise as the pipeline does, and store as uint8 with 1 at 150."""
        pixels = pixels.astype(np.float32)
        sample = rescale(pixels, um_per_px / self.tubule_um_per_px).reshape(-1, self.channels)
        contrast = Fluorescence.fit(sample) if self.channels == 1 else BrightField.fit(sample)
        return as_stored(contrast.apply(rescale(pixels, um_per_px / target_um_per_px)))

    def vary(
        self, rng: np.random.Generator, stored: np.ndarray, coarsest: float, restain: float = 0.6
    ) -> np.ndarray:
        """Turn a crop from `prepare` into network input, with another stain and other optics.

        The other scan's pixels are up to `coarsest` times as large. At 1 the optics stay as they are.
        """
        pixels = stored.astype(np.float32) / 150
        if self.channels == 1:
            if coarsest > 1:
                pixels = np.sqrt(scans.fluorescence_scan(rng, pixels * pixels, coarsest))
            return augment.channels_first(augment.relight(rng, pixels))
        pixels = augment.restain(rng, pixels, restain)
        if coarsest > 1:
            pixels = scans.bright_field_scan(rng, pixels, coarsest)
        return augment.channels_first(pixels)


DAPI = NetworkSpec("mouse-dapi", 1, 2.5, 0.32, 4)
BRIGHT_FIELD = NetworkSpec("dog-he", 3, 2.0, 0.4, 1)


def network_spec(protocol: Protocol) -> NetworkSpec:
    return DAPI if protocol.fluorescent else BRIGHT_FIELD


def as_stored(applied: np.ndarray) -> np.ndarray:
    """Store pixels with the networks' contrast as uint8, times 150. A single channel loses its axis."""
    stored = (applied * 150).round().clip(0, 255).astype(np.uint8)
    return stored[..., 0] if stored.shape[2:] == (1,) else stored


def rescale(pixels: np.ndarray, factor: float) -> np.ndarray:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=method)
