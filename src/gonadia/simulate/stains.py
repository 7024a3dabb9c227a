"""Render a simulated section as a DAPI or an H&E image."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from gonadia.simulate.chromatin import draw_chromatin
from gonadia.simulate.noise import blur, smooth_noise
from gonadia.simulate.section import Section


@dataclass(frozen=True)
class Micrograph:
    """`pixels` is uint8, grey or RGB. `outlines_px` (n, 24, 2) follows the rows of `Section.nuclei`."""

    pixels: np.ndarray
    outlines_px: np.ndarray


class _Canvas:
    """A section's rasters at the image's scale, and textures measured in micrometres."""

    def __init__(self, rng: np.random.Generator, section: Section, um_per_px: float) -> None:
        self.rng, self.section, self.um_per_px = rng, section, um_per_px
        self.shape = tuple(round(side / um_per_px) for side in section.depth.shape)
        self.distance_um, self.depth, self.stroma = (
            cv2.resize(raster, self.shape[::-1], interpolation=cv2.INTER_LINEAR)
            for raster in (section.distance_um, section.depth, section.stroma)
        )
        self.inside = (0.5 + self.distance_um).clip(0, 1)

    def noise(self, grain_um: float) -> np.ndarray:
        grain_px = grain_um / self.um_per_px
        return smooth_noise(self.rng, self.shape, grain_px) * np.float32(min(1, grain_px))

    def blur(self, raster: np.ndarray, sigma_um: float) -> np.ndarray:
        return blur(raster, sigma_um / self.um_per_px)

    def membrane(self, width_um: float, outward_um: float = 0) -> np.ndarray:
        return np.exp(-(((self.distance_um + outward_um) / width_um) ** 2))

    def strokes(
        self, per_um2: float, length_um: float, width_um: float, turn: float, scatter: float
    ) -> np.ndarray:
        """Short curved lines, 0 to 1, at angle `turn` to the direction of the nearest membrane."""
        height, width = self.section.depth.shape
        n = int(per_um2 * height * width)
        x, y = self.rng.integers(width, size=n), self.rng.integers(height, size=n)
        slope_y, slope_x = np.gradient(blur(self.section.distance_um, 4))
        angles = np.arctan2(slope_y[y, x], slope_x[y, x]) + turn + self.rng.normal(0, scatter, n)
        angles = angles[:, None] + self.rng.normal(0, 0.22, (n, 5)).cumsum(axis=1)
        steps = (
            np.stack([np.cos(angles), np.sin(angles)], -1) * self.rng.uniform(0.1, 0.3, (n, 1, 1)) * length_um
        )
        points = (
            steps.cumsum(axis=1) - steps.sum(axis=1, keepdims=True) / 2 + np.stack([x, y], -1)[:, None]
        ) / self.um_per_px
        lines = np.zeros(self.shape, np.uint8)
        thickness = width_um / self.um_per_px
        cv2.polylines(
            lines, list((points * 16).astype(np.int32)), False, 255, max(1, round(thickness)), cv2.LINE_AA, 4
        )
        return self.blur(lines.astype(np.float32) / 255, 0.35 * width_um) * np.float32(min(1, thickness))

    def out_of_focus_patches(self, pixels: np.ndarray, sigma_um: float) -> np.ndarray:
        share = (self.noise(140) * 0.8 + self.rng.uniform(-1, 0.3)).clip(0, 1)
        return pixels + (self.blur(pixels, sigma_um) - pixels) * (
            share if pixels.ndim == 2 else share[..., None]
        )


def render_dapi(section: Section, um_per_px: float, seed: int) -> Micrograph:
    """Widefield fluorescence: nuclei, their haze, and faint cytoplasm."""
    rng = np.random.default_rng([seed, 1])
    canvas = _Canvas(rng, section, um_per_px)
    # The faintest caps would be lost in the cytoplasm, and a network taught to find them invents nuclei.
    lit = replace(section, nuclei=section.nuclei.assign(gain=section.nuclei.gain.clip(lower=0.58)))
    chromatin = draw_chromatin(rng, lit, um_per_px, rng.uniform(0.6, 1.5))
    glow = rng.uniform(0.01, 0.11)
    fade = (1.3 - canvas.depth * 0.9).clip(0.15, 1) * np.exp(rng.uniform(0.15, 0.35) * canvas.noise(4))
    # Lobes of spermatid cytoplasm reach into the lumen.
    fade += (
        (canvas.noise(5.5) * 5 - 1).clip(0, 1)
        * (1 - np.abs(canvas.depth - 1) * 2).clip(0)
        * rng.uniform(0, 0.7)
    )
    tails = canvas.strokes(0.006, 25, 0.8, 0, 0.7) * (canvas.depth > 1) * rng.uniform(0, 0.5)
    basal = rng.uniform(0, 0.12) * np.exp(-np.abs(canvas.distance_um) / 9)
    light = canvas.inside * (glow * (fade + tails) + basal)
    light += (
        canvas.stroma * rng.uniform(0.04, 0.22) * np.exp(0.25 * canvas.noise(14) + 0.12 * canvas.noise(2))
    )
    light += canvas.membrane(0.9) * rng.uniform(0, 0.14) * (1 + 0.5 * canvas.noise(20)).clip(0)
    light *= 1 - 0.6 * chromatin.body
    nuclei = (
        chromatin.density
        * np.exp(0.15 * canvas.noise(120))
        * (1.12 - rng.uniform(0, 0.35) * canvas.depth.clip(0, 1))
    )
    light += (
        nuclei * 0.8
        + canvas.blur(nuclei, 1.8) * rng.uniform(0.08, 0.3)
        + canvas.blur(nuclei, 7) * rng.uniform(0.03, 0.22)
    )
    light = canvas.out_of_focus_patches(canvas.blur(light, rng.uniform(0.12, 0.3)), rng.uniform(0.3, 0.8))
    counts = light * rng.uniform(110, 190) + rng.uniform(1, 7)
    counts += rng.standard_normal(canvas.shape, np.float32) * np.sqrt(counts.clip(0)) * rng.uniform(0.03, 0.2)
    return Micrograph(counts.clip(0, 255).astype(np.uint8), chromatin.outlines_px)


def render_he(section: Section, um_per_px: float, seed: int) -> Micrograph:
    """Haematoxylin and eosin in transmitted light, with the cracks and halos that fixation leaves."""
    rng = np.random.default_rng([seed, 2])
    canvas = _Canvas(rng, section, um_per_px)
    chromatin = draw_chromatin(rng, section, um_per_px, rng.uniform(0.4, 0.9))
    cytoplasm = _cytoplasm(canvas, chromatin.body)
    collagen = _connective_tissue(canvas)
    eosin = (cytoplasm + collagen) * (1 - rng.uniform(0.1, 0.7) * chromatin.body)
    haematoxylin = (
        chromatin.density * rng.uniform(0.45, 1.15)
        + cytoplasm * rng.uniform(0.08, 0.4)
        + collagen * rng.uniform(0.02, 0.2)
    )
    # Residual bodies: dark specks at the lumen that are no nuclei.
    specks = (canvas.noise(1.6) > rng.uniform(1.9, 3.2)) & (np.abs(canvas.depth - 0.97) < 0.12)
    eosin += canvas.blur(specks.astype(np.float32), 0.3) * 0.7
    haematoxylin += canvas.blur(specks.astype(np.float32), 0.3) * rng.uniform(0.1, 0.5)

    dyes = np.array([[0.85, 1.1, 0.5], [0.12, 0.95, 0.42]]) * rng.lognormal(0, 0.17, (2, 3))
    density = cv2.transform(
        np.dstack([haematoxylin, eosin]).astype(np.float32), dyes.T * rng.uniform(0.7, 1.3)
    )
    light = np.exp(-density * np.exp(0.08 * canvas.noise(200))[..., None])
    light = canvas.out_of_focus_patches(canvas.blur(light, rng.uniform(0.18, 0.42)), rng.uniform(0.3, 0.7))
    counts = light * (rng.uniform(215, 250) * rng.uniform(0.95, 1, 3)).astype(np.float32)
    counts += rng.standard_normal(counts.shape, np.float32) * rng.uniform(0.5, 3)
    return Micrograph(counts.clip(0, 255).astype(np.uint8), chromatin.outlines_px)


def _cytoplasm(canvas: _Canvas, nuclei: np.ndarray) -> np.ndarray:
    rng = canvas.rng
    fray = canvas.strokes(0.012, 18, 1.6, 0, 0.3)
    edge = 1.04 + 0.07 * canvas.noise(9) + 0.04 * canvas.noise(3) + 0.15 * fray
    solid = ((edge - canvas.depth) * 25).clip(0, 1)
    debris = ((canvas.noise(7) + 0.5 * canvas.noise(2.2) - rng.uniform(0.3, 2.5)) * 2).clip(0, 1)
    lumen = np.maximum(debris, fray * rng.uniform(0, 0.8)).clip(rng.choice([0, 0, 0, 0.3, 0.7]), 1)
    amount = (solid + (1 - solid) * lumen) * canvas.inside * rng.uniform(0.22, 0.6)
    amount *= np.exp(rng.uniform(0.08, 0.25) * canvas.noise(1.3) + rng.uniform(0.08, 0.25) * canvas.noise(6))
    amount *= 1 + rng.uniform(-0.3, 0.3) * fray
    cracks = canvas.strokes(rng.uniform(0.0002, 0.006), 16, rng.uniform(0.8, 2.4), 0, 0.7)
    vacuoles = ((canvas.noise(4.5) - rng.uniform(0.9, 3)) * 2.5).clip(0, 1)
    around = canvas.blur(nuclei, 1.8)
    halos = (around * 3.5).clip(0, 1) * (canvas.noise(12) * 0.5 + rng.uniform(-0.5, 0.7)).clip(0, 0.9)
    borders = (
        np.exp(-(((around - 0.06) / 0.035) ** 2))
        * (canvas.noise(6) + 0.3).clip(0, 1)
        * rng.uniform(-0.7, 0.35)
    )
    return amount * (1 - 0.9 * cracks) * (1 - 0.9 * vacuoles) * (1 - halos) * (1 + borders)


def _connective_tissue(canvas: _Canvas) -> np.ndarray:
    rng = canvas.rng
    level = rng.uniform(0.3, 1.0)
    fibres = canvas.strokes(0.014, 24, 1.1, np.pi / 2, rng.uniform(0.1, 0.7))
    clefts = canvas.strokes(rng.uniform(0.0002, 0.004), 30, rng.uniform(1, 3), np.pi / 2, 0.3)
    looseness = (canvas.noise(90) * 0.35 + rng.uniform(0.3, 1.2)).clip(0.1, 1)
    stroma = canvas.stroma * (
        looseness * np.exp(0.2 * canvas.noise(5) + 0.15 * canvas.noise(1.4)) + 0.4 * fibres
    )
    droplets = ((canvas.noise(6) - rng.uniform(1.4, 3.5)) * 4).clip(0, 1)
    thickness = rng.uniform(0.7, 1.4) if rng.random() < 0.6 else rng.uniform(1.4, 4)
    wall = (
        canvas.membrane(thickness, thickness * 0.7)
        * (1 + 0.3 * canvas.noise(25)).clip(0.2)
        * rng.uniform(0.5, 1.3)
    )
    return level * np.maximum(stroma * (1 - 0.9 * clefts) * (1 - droplets), wall)
