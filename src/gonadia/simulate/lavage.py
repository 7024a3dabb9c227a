"""An unstained drop of vaginal lavage of a chosen stage."""

import cv2
import numpy as np

from gonadia.simulate.noise import add_patch, blur, smooth_noise, soft_polygon
from gonadia.simulate.refraction import refracted
from gonadia.simulate.smear import SimulatedSmear

# Dirichlet weights for leukocytes, cornified and nucleated cells.
_MIX = {"diestrus": (40, 1, 2), "proestrus": (0.6, 3, 9), "estrus": (0.2, 14, 1), "metestrus": (14, 5, 2)}
_WIDTH_UM = np.array([9, 38, 23])
_LAYERS = 3  # the last lies on the glass, and the others float above it


def simulate_lavage(
    stage: str,
    seed: int,
    width: int = 960,
    height: int = 720,
    um_per_px: float = 0.6,
    covered: float | None = None,
) -> SimulatedSmear:
    """Draw one field. `covered` is the cells' area over the field's; from about 0.7 they lie in heaps."""
    rng = np.random.default_rng(seed)
    shape, mix = (height, width), rng.dirichlet(_MIX[stage])
    widths_px = _WIDTH_UM * rng.lognormal(0, (0.07, 0.12, 0.14)) / um_per_px
    covered = covered or float(np.exp(rng.uniform(np.log(0.04), np.log(1.8))))
    count = max(12, int(covered * width * height / (0.75 * mix @ widths_px**2)))
    crowding = np.exp(smooth_noise(rng, shape, widths_px[1] * 3) * rng.uniform(0.1, 1.3)).ravel()
    spots = rng.choice(crowding.size, (count, 8), p=crowding / crowding.sum(dtype=np.float64))

    delays = np.zeros((_LAYERS, *shape), np.float32)
    taken = np.zeros(delays.shape, np.uint8)
    thickness, folded, floating = rng.lognormal(0, 0.25, 3), rng.uniform(0.05, 0.6), rng.uniform(0, 0.15)
    beads = [_leukocyte(rng, widths_px[0] * rng.lognormal(0, 0.08)) for _ in range(24)]
    cells = []
    for tries, kind in zip(spots, np.sort(rng.choice(3, count, p=mix))[::-1], strict=True):
        free = np.argwhere(taken.reshape(_LAYERS, -1)[::-1, tries] == 0)
        if not len(free):
            continue
        level, attempt = free[-1] if rng.random() < floating else free[0]
        layer, (y, x) = _LAYERS - 1 - level, divmod(int(tries[attempt]), width)
        size = widths_px[kind] * rng.lognormal(0, (0.05, 0.17, 0.22)[kind])
        cv2.circle(taken[layer], (x, y), round(size * (0.84, 0.42, 0.68)[kind]), 1, -1)
        if kind == 0:
            patch = beads[rng.integers(len(beads))]
        elif kind == 1:
            patch = _cornified(rng, size, is_folded=rng.random() < folded + 0.2 * level)
        else:
            patch = _nucleated(rng, size)
        add_patch(delays[layer], patch * thickness[kind], x - len(patch) // 2, y - len(patch) // 2)
        cells.append((kind, x, y, size * (1.1, 0.9, 1)[kind]))
    _add_debris(rng, delays, um_per_px)

    pixels = refracted(rng, list(delays), um_per_px, rng.uniform(7, 22))
    heaps = blur(delays.sum(axis=0), 2 / um_per_px).clip(0, 9) ** 2 * rng.uniform(0, 0.02)
    pixels *= np.exp(-heaps[..., None] * np.array([0.85, 1, 1.15], np.float32))
    pixels = blur(pixels, rng.uniform(0.2, 0.6) / um_per_px) ** np.float32(rng.uniform(0.5, 1.1))
    pixels *= (rng.uniform(130, 200) * rng.uniform(0.9, 1, 3)).astype(np.float32)
    pixels += 2 * rng.standard_normal(pixels.shape, np.float32)
    return SimulatedSmear(pixels.clip(0, 255).astype(np.uint8), np.array(cells, np.float32))


def _dome(rng: np.random.Generator, size: float, stretch: float, rough: float) -> np.ndarray:
    """The height, 0 to 1, of a rounded body `size` pixels across, centred on a square patch."""
    half = int(size * 0.65 * stretch) + 2
    y, x = np.mgrid[-half : half + 1, -half : half + 1].astype(np.float32) * 2 / np.float32(size)
    turn = rng.uniform(0, np.pi)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    unevenness = 1 + rough * smooth_noise(rng, x.shape, size / 2.5)
    radius = np.hypot(along / stretch, across * stretch) * unevenness
    return np.sqrt((1 - radius**2).clip(0, 1)).astype(np.float32)


def _leukocyte(rng: np.random.Generator, size: float) -> np.ndarray:
    dome = _dome(rng, size, rng.uniform(1, 1.08), 0.04)
    return dome * (rng.uniform(2.2, 3.6) + 0.15 * smooth_noise(rng, dome.shape, size / 5))


def _nucleated(rng: np.random.Generator, size: float) -> np.ndarray:
    """A plump, granular oval, or a flatter and larger cell in which the nucleus shows."""
    is_flat = rng.random() < 0.4
    size *= 1.25 if is_flat else 0.9
    dome = _dome(rng, size, 1 + rng.exponential(0.16), rng.uniform(0.02, 0.13))
    body = dome**0.4 * rng.uniform(0.7, 1.6) if is_flat else dome**0.7 * rng.uniform(1.5, 4)
    grains = smooth_noise(rng, dome.shape, size / rng.uniform(9, 18))
    body += (dome > 0.3) * (0.08 * grains + rng.uniform(0, 0.9) * (grains - 0.7).clip(0, 1))
    nucleus = _dome(rng, size * rng.uniform(0.22, 0.34), 1.1, 0.05) * rng.choice([-0.5, 0.5, 0.9])
    left, top = (len(body) - len(nucleus)) // 2 + rng.normal(0, size * 0.05, 2).astype(int)
    add_patch(body, nucleus, left, top)
    return body


def _cornified(rng: np.random.Generator, size: float, is_folded: bool) -> np.ndarray:
    """A thin, angular flake with creases, or one that is rolled up or stands on edge."""
    half = int(size * 0.8) + 2
    shape, turn = (2 * half + 1,) * 2, rng.uniform(0, 2 * np.pi)
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    axes *= [[1.2], [rng.uniform(0.15, 0.55)]] if is_folded else [[1.05], [rng.uniform(0.7, 1)]]

    def polygon(radius: float, corners: int, stray: float) -> np.ndarray:
        angles = (np.arange(corners) + rng.uniform(-0.35, 0.35, corners)) * 2 * np.pi / corners
        points = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.72, 1.2, (corners, 1))
        return soft_polygon(shape, (points * radius + rng.normal(0, stray, 2)) @ axes + half)

    flake = polygon(size * 0.55, int(rng.integers(5, 9)), 0)
    folds = sum(polygon(size * 0.5, 3, size * 0.35) for _ in range(5 if is_folded else int(rng.integers(4))))
    wrinkles = rng.uniform(0.03, 0.14) * smooth_noise(rng, shape, size / rng.uniform(8, 22))
    delay = rng.uniform(0.9, 2.2) if is_folded else rng.uniform(0.35, 1.1)
    return blur(flake * (1 + rng.uniform(0.4, 1) * folds + wrinkles) * delay, size / 90).astype(np.float32)


def _add_debris(rng: np.random.Generator, delays: np.ndarray, um_per_px: float) -> None:
    """Specks smaller than any cell, droplets of fat, and granular lumps."""
    height, width = delays.shape[1:]
    area_mm2 = height * width * um_per_px**2 / 1e6
    for per_mm2, sizes_um, radians_per_um, grain in (
        (rng.lognormal(5.5, 1.3), (1.2, 4.5), 0.5, 0.1),
        (rng.lognormal(1, 1.2), (12, 35), 0.7, 0),
        (rng.lognormal(1, 1), (20, 70), 0.1, 0.6),
    ):
        for _ in range(min(400, rng.poisson(per_mm2 * area_mm2))):
            size_um = rng.uniform(*sizes_um)
            dome = _dome(rng, size_um / um_per_px, 1 + 3 * grain * rng.random() ** 3, grain / 3)
            patch = dome * size_um * radians_per_um * (1 + grain * smooth_noise(rng, dome.shape, 3))
            add_patch(delays[rng.integers(_LAYERS)], patch, *rng.integers((width, height)))
