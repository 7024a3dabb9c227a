"""What both stains are painted on."""

import cv2
import numpy as np

from gonadia.simulate.noise import blur, smooth_noise, uphill
from gonadia.simulate.section import Section


class Canvas:
    """A section's rasters at the image's scale, and textures measured in micrometres."""

    def __init__(self, rng: np.random.Generator, section: Section, um_per_px: float) -> None:
        self.rng, self.section, self.um_per_px = rng, section, um_per_px
        self.shape = tuple(round(side / um_per_px) for side in section.depth.shape)
        self.distance_um, self.depth, self.stroma = map(
            self.scaled, (section.distance_um, section.depth, section.stroma)
        )
        self.inside = (0.5 + self.distance_um).clip(0, 1)

    def scaled(self, raster: np.ndarray) -> np.ndarray:
        return cv2.resize(raster, self.shape[::-1], interpolation=cv2.INTER_LINEAR)

    def discs(self, xy_um: np.ndarray, radii_um: np.ndarray) -> np.ndarray:
        marks = np.zeros(self.shape, np.uint8)
        for x, y, radius in (np.column_stack([xy_um, radii_um]) / self.um_per_px * 16).astype(int).tolist():
            cv2.circle(marks, (x - 8, y - 8), radius, 255, -1, cv2.LINE_AA, 4)
        return marks.astype(np.float32) / 255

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
        angles = uphill(self.section.distance_um, 4)[y, x] + turn + self.rng.normal(0, scatter, n)
        angles = angles[:, None] + self.rng.normal(0, 0.22, (n, 5)).cumsum(axis=1)
        headings = np.stack([np.cos(angles), np.sin(angles)], -1)
        steps = headings * self.rng.uniform(0.1, 0.3, (n, 1, 1)) * length_um
        points_um = steps.cumsum(axis=1) - steps.sum(axis=1, keepdims=True) / 2 + np.stack([x, y], 1)[:, None]
        points = list((points_um / self.um_per_px * 16).astype(np.int32))
        lines = np.zeros(self.shape, np.uint8)
        thickness = width_um / self.um_per_px
        cv2.polylines(lines, points, False, 255, max(1, round(thickness)), cv2.LINE_AA, 4)
        return self.blur(lines.astype(np.float32) / 255, 0.35 * width_um) * np.float32(min(1, thickness))

    def out_of_focus_patches(self, pixels: np.ndarray, sigma_um: float) -> np.ndarray:
        share = (self.noise(140) * 0.8 + self.rng.uniform(-1, 0.3)).clip(0, 1)
        share = share if pixels.ndim == 2 else share[..., None]
        return pixels + (self.blur(pixels, sigma_um) - pixels) * share
