"""A stained vaginal smear of a chosen stage."""

from dataclasses import dataclass

import cv2
import numpy as np

from gonadia.simulate.noise import add_patch, blur, smooth_noise, soft_polygon

# Dirichlet weights for leukocytes, cornified and nucleated cells.
_MIX = {"diestrus": (26, 2, 3), "proestrus": (0.4, 5, 18), "estrus": (0.2, 28, 1.5), "metestrus": (15, 13, 2)}
# Width of each kind of cell, as a share of a cornified cell's.
_WIDTH = (0.24, 0.9, 0.66)
# Optical density in R, G and B of cornified cytoplasm, other cytoplasm and chromatin.
_STAINS = (
    ((1.3, 0.8, 0.3), (1.0, 0.9, 0.35), (1.6, 1.8, 0.7)),  # Giemsa
    ((0.25, 0.9, 0.3), (0.35, 0.8, 0.25), (1.2, 1.9, 0.7)),  # H&E
    ((0.1, 0.6, 0.9), (0.6, 0.35, 0.35), (1.2, 1.5, 1.1)),  # Shorr
    ((0.6, 0.9, 0.2), (0.6, 0.9, 0.2), (1.4, 2.0, 0.6)),  # crystal violet
)


@dataclass(frozen=True)
class SimulatedSmear:
    """`pixels` is uint8 RGB. `cells` has a row of kind, x, y and width in pixels per cell."""

    pixels: np.ndarray
    cells: np.ndarray


def simulate_smear(
    stage: str,
    seed: int,
    width: int = 960,
    height: int = 720,
    cell_px: float = 38,
    covered: float | None = None,
) -> SimulatedSmear:
    """Draw one field. `cell_px` is the width of a cornified cell, and so sets the zoom.

    `covered` is the cells' area over the field's.
    """
    rng = np.random.default_rng(seed)
    shape = (height, width)
    stain = np.array(_STAINS[rng.integers(len(_STAINS))], np.float32) * np.float32(rng.uniform(0.55, 1.2))
    mix = rng.dirichlet(_MIX[stage])
    covered = covered or float(np.exp(rng.uniform(np.log(0.05), np.log(0.4))))
    count = max(45, int(covered * width * height / (mix @ (np.array(_WIDTH) * cell_px) ** 2)))
    crowding = np.exp(smooth_noise(rng, shape, cell_px * rng.uniform(2, 6)) * rng.uniform(0.3, 1.6)).ravel()
    spots = rng.choice(crowding.size, count, p=crowding / crowding.sum(dtype=np.float64))

    density = np.zeros((*shape, 3), np.float32)
    taken = np.zeros(shape, np.uint8)
    cells = []
    for spot, kind in zip(spots, np.sort(rng.choice(3, count, p=mix))[::-1], strict=True):
        y, x = divmod(int(spot), width)
        if taken[y, x]:
            continue
        size = _WIDTH[kind] * cell_px * rng.lognormal(0, 0.12)
        cv2.circle(taken, (x, y), round(size * (0.68 if kind == 0 else 0.55)), 1, -1)
        patch = _draw_cell(rng, kind, size, stain)
        add_patch(density, patch, x - len(patch) // 2, y - len(patch) // 2)
        cells.append((kind, x, y, size * (1.35 if kind == 0 else 1.12)))

    mucus = np.clip(smooth_noise(rng, shape, cell_px * 3), 0, None) * rng.uniform(0, 0.1)
    strands = np.exp(-((smooth_noise(rng, shape, cell_px * 4) * 30) ** 2)) * mucus * 3
    specks = blur((rng.random(shape) < rng.uniform(0, 8e-4)).astype(np.float32), cell_px / 45) * 2
    density += (mucus + strands + specks)[..., None] * stain[1]
    lamp = rng.uniform(190, 240) * rng.uniform(0.93, 1, 3)
    light = lamp * (1 + 0.03 * smooth_noise(rng, shape, width))[..., None]
    pixels = blur((light * np.exp(-density)).astype(np.float32), rng.uniform(0.5, 1.1) * cell_px / 38)
    pixels += rng.normal(0, 1.5, pixels.shape)
    return SimulatedSmear(pixels.clip(0, 255).astype(np.uint8), np.array(cells, np.float32))


def _draw_cell(rng: np.random.Generator, kind: int, size: float, stain: np.ndarray) -> np.ndarray:
    """Return the optical density of one cell, centred on a square patch."""
    half = int(size * 0.8) + 2
    shape = (2 * half + 1, 2 * half + 1)

    def blob(radius: float, corners: int, rough: float, stray: float = 0) -> np.ndarray:
        angles = (np.arange(corners) + rng.uniform(-0.3, 0.3, corners)) * 2 * np.pi / corners
        angles += rng.uniform(0, 7)
        radii = radius * (1 + rough * rng.uniform(-1, 1, corners))
        points = np.stack([np.cos(angles), np.sin(angles)], 1) * radii[:, None]
        return soft_polygon(shape, points + half + rng.normal(0, stray, 2))

    grain = np.exp(0.18 * smooth_noise(rng, shape, size / 6)) * rng.lognormal(-0.35, 0.3)
    if kind == 0:
        lobes = np.maximum.reduce([blob(size * 0.27, 8, 0.15, size * 0.1) for _ in range(3)])
        body = blob(size * 0.45, 12, 0.06) * 0.5
        return body[..., None] * stain[1] + (lobes * grain)[..., None] * stain[2]
    if kind == 1:
        flake = blob(size * 0.55, int(rng.integers(5, 9)), 0.3)
        folds = flake * sum(blob(size * 0.4, 3, 0.5, size * 0.25) for _ in range(2)) * 0.45
        return ((flake + folds) * grain)[..., None] * stain[0]
    body = blob(size * 0.5, 12, 0.08) * grain
    nucleus = blob(size * rng.uniform(0.15, 0.22), 10, 0.08, size * 0.04) * rng.uniform(0.4, 0.9)
    return body[..., None] * stain[1] + nucleus[..., None] * stain[2]
