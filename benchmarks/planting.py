"""Paint lesions into a picture of testis, real or simulated, from the picture's own cells and glass."""

import cv2
import numpy as np
import shapely

from gonadia.testis.analysis import Analysis
from gonadia.testis.nuclei import nucleus_outlines

BASAL_UM = (3, 15)  # the depth at which Sertoli cells digest the heads that they have kept
VACUOLE_UM = (12, 28)  # across
CYTOPLASM_UM = 2.5  # around the nucleus of a sloughed cell


class Planter:
    """Each method changes `pixels` within one tubule of `analysis`, which is given by its index."""

    def __init__(self, pixels: np.ndarray, analysis: Analysis, seed: int) -> None:
        self.original, self.pixels = np.atleast_3d(pixels), np.atleast_3d(pixels).astype(np.float32)
        self.analysis, self.rng = analysis, np.random.default_rng(seed)
        self.protocol, self.um_per_px = analysis.slide.protocol, analysis.slide.um_per_px
        self.nuclei, self.types = analysis.nuclei, analysis.cells["type"].to_numpy(str)

    @property
    def picture(self) -> np.ndarray:
        return self.pixels.clip(0, 255).astype(np.uint8)

    def remove_layer(self, index: int, percent: float) -> None:
        """Paint out part of a type that its stage must hold, and that other stages have too."""
        held = self.protocol.stages[self.analysis.calls[index].stage]
        name = self.rng.choice([name for name in held if len(self.protocol.only_in.get(name, "all")) > 1])
        chosen = (self.nuclei.tubule == index) & (self.types == name)
        self.paint_out(chosen & (self.rng.random(len(chosen)) < percent / 100))

    def paint_out(self, chosen: np.ndarray) -> None:
        """Fill these nuclei in from the cytoplasm around them."""
        mask = np.zeros(self.pixels.shape[:2], np.uint8)
        for rows, grown_um, value in ((~chosen, 0, 2), (chosen, 1.5, 1)):
            for ring in nucleus_outlines(self.nuclei.xy_um[rows], self.nuclei.rays_um[rows] + grown_um):
                cv2.fillPoly(mask, [(ring / self.um_per_px).astype(np.int32)], value)
        x, y, width, height = cv2.boundingRect((mask == 1).view(np.uint8))
        margin = round(12 / self.um_per_px)
        box = np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
        between = (mask[box] == 0).astype(np.float32)[..., None]
        around, weight = (
            np.atleast_3d(cv2.GaussianBlur(own, (0, 0), 4 / self.um_per_px))
            for own in (self.pixels[box] * between, between)
        )
        self.pixels[box] = np.where(mask[box][..., None] == 1, around / (weight + 1e-6), self.pixels[box])

    def add_basal_heads(self, index: int, count: int) -> None:
        self._add_heads(index, count, BASAL_UM)

    def add_heads_at_lumen(self, index: int, count: int) -> None:
        height_um = self.analysis.calls[index].epithelium.epithelium_height_um
        self._add_heads(index, count, (height_um - 8, height_um + 8))

    def _add_heads(self, index: int, count: int, depth_um: tuple[float, float]) -> None:
        """Copy the picture's most slender heads to this depth, between the nuclei that are there."""
        heads = np.flatnonzero(self.types == self.protocol.heads)
        slenderness = self.nuclei.rays_um[heads].max(axis=1) / self.nuclei.rays_um[heads].min(axis=1)
        donors = heads[slenderness >= np.median(slenderness)]
        for place in self._places(index, count, depth_um, apart_um=6, clear_um=4.5):
            self._copy(self.rng.choice(donors), place, 0.6)

    def add_cells_to_lumen(self, index: int, count: int) -> None:
        """Copy spermatocytes and round spermatids, with their cytoplasm, into the lumen."""
        donors = np.flatnonzero(
            np.isin(self.types, [self.protocol.spermatocyte, self.protocol.spermatids[0]])
        )
        height_um = self.analysis.calls[index].epithelium.epithelium_height_um
        for place in self._places(index, count, (height_um + 10, np.inf), apart_um=10, clear_um=4):
            self._copy(self.rng.choice(donors), place, CYTOPLASM_UM)

    def add_vacuoles(self, index: int, count: int) -> None:
        """Uneven ovals of nearly empty glass, in the outer part of the epithelium."""
        for place in self._places(index, count, (16, 35), apart_um=32, clear_um=0):
            turns, phases = np.linspace(0, 2 * np.pi, 32), self.rng.uniform(0, 7, 2)
            radii = 1 + 0.15 * np.sin(2 * turns + phases[0]) + 0.06 * np.sin(3 * turns + phases[1])
            ring = radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
            glass = self.analysis.slide.contrast.white * self.rng.uniform(0.93, 1)
            self._blend(place, ring * self.rng.uniform(*VACUOLE_UM) / 2, lambda x, y, glass=glass: glass)

    def _places(
        self, index: int, count: int, depth_um: tuple[float, float], apart_um: float, clear_um: float
    ) -> list[np.ndarray]:
        """Up to `count` points at this depth, apart from each other and clear of the centres of nuclei."""
        tubule = self.analysis.tubules[index]
        xy = self.rng.uniform(*np.reshape(tubule.outline.bounds, (2, 2)), (3000, 2))
        depth = shapely.distance(shapely.points(xy), tubule.membrane)
        xy = xy[shapely.contains_xy(tubule.outline, *xy.T) & (depth > depth_um[0]) & (depth < depth_um[1])]
        own, places = self.nuclei.xy_um[self.nuclei.tubule == index], []
        for place in xy:
            is_free = all(np.hypot(*(place - other)) > apart_um for other in places)
            if len(places) < count and is_free and np.hypot(*(own - place).T).min() > clear_um:
                places.append(place)
        return places

    def _copy(self, row: int, place_um: np.ndarray, margin_um: float) -> None:
        (ring,) = nucleus_outlines(np.zeros((1, 2)), self.nuclei.rays_um[[row]] + margin_um)
        right, down = ((self.nuclei.xy_um[row] - place_um) / self.um_per_px).round().astype(int)
        height, width = self.pixels.shape[:2]
        self._blend(
            place_um,
            ring,
            lambda x, y: self.original[(y + down).clip(0, height - 1), (x + right).clip(0, width - 1)],
        )

    def _blend(self, place_um: np.ndarray, ring_um: np.ndarray, colour_at) -> None:
        """Paint within the ring, with a soft edge."""
        ring = (place_um + ring_um) / self.um_per_px
        corner = np.floor(ring.min(axis=0)).astype(int) - 4
        mask = np.zeros((np.ceil(ring.max(axis=0)).astype(int) + 4 - corner)[::-1], np.uint8)
        cv2.fillPoly(mask, [((ring - corner - 0.5) * 16).astype(np.int32)], 255, shift=4)
        share = cv2.GaussianBlur(mask / 255, (0, 0), 0.3 / self.um_per_px)
        y, x = np.nonzero(share)
        share, x, y = share[y, x][:, None], x + corner[0], y + corner[1]
        kept = (x >= 0) & (y >= 0) & (x < self.pixels.shape[1]) & (y < self.pixels.shape[0])
        share, x, y = share[kept], x[kept], y[kept]
        self.pixels[y, x] += share * (colour_at(x, y) - self.pixels[y, x])
