"""Draw the nuclei of a section as chromatin density, whatever the stain."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from gonadia.simulate.anatomy import Look
from gonadia.simulate.noise import add_patch, blur, smooth_noise
from gonadia.simulate.section import Section


@dataclass(frozen=True)
class Chromatin:
    """`body` is 1 on nuclei. `outlines_px` (n, 24, 2) follows the rows of `Section.nuclei`."""

    density: np.ndarray
    body: np.ndarray
    outlines_px: np.ndarray


def draw_chromatin(
    rng: np.random.Generator, section: Section, um_per_px: float, defocus_um: float
) -> Chromatin:
    """`defocus_um` is the blur of the nuclei that lie farthest from the focal plane."""
    shape = tuple(round(side / um_per_px) for side in section.depth.shape)
    planes = np.zeros((3, *shape), np.float32)
    body = np.zeros(shape, np.float32)
    outlines = np.zeros((len(section.nuclei), 24, 2), np.float32)
    for name, nuclei in section.nuclei.groupby("look"):
        look = section.anatomy.looks[str(name)]
        centres = nuclei[["x_um", "y_um"]].to_numpy() / um_per_px - 0.5
        half = int(look.size_um[0] * 0.72 * nuclei["size"].max() / um_per_px) + 2
        corners = centres.round().astype(int) - half
        density, mask, ring_um = _sprites(rng, look, nuclei, corners - centres, 2 * half + 1, um_per_px)
        outlines[nuclei.index] = centres[:, None] + ring_um / um_per_px
        for index, (focus, (left, top)) in enumerate(zip(nuclei.focus, corners.tolist(), strict=True)):
            add_patch(planes[focus], density[index], left, top)
            add_patch(body, mask[index], left, top)
    total = (
        planes[0] + blur(planes[1], 0.4 * defocus_um / um_per_px) + blur(planes[2], defocus_um / um_per_px)
    )
    return Chromatin(total, body.clip(0, 1), outlines)


def _sprites(
    rng: np.random.Generator,
    look: Look,
    nuclei: pd.DataFrame,
    corners_px: np.ndarray,
    side: int,
    um_per_px: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return density and mask (n, side, side), and outlines in um about each centre."""
    n = len(nuclei)

    def each(values: np.ndarray | pd.Series) -> np.ndarray:
        return np.asarray(values, np.float32).reshape(n, 1, 1)

    steps = np.arange(side, dtype=np.float32)
    x = (each(corners_px[:, 0]) + steps[None, None, :]) * um_per_px
    y = (each(corners_px[:, 1]) + steps[None, :, None]) * um_per_px
    cos, sin = each(np.cos(nuclei.angle)), each(np.sin(nuclei.angle))
    slender = look.size_um[0] > 1.8 * look.size_um[1]
    # Slender nuclei are often cut obliquely, which shortens them.
    length = rng.uniform(0.55, 1.15, n) if slender else rng.lognormal(0, 0.05, n)
    a = each(nuclei["size"] * look.size_um[0] / 2 * length)
    b = each(nuclei["size"] * look.size_um[1] / 2 * rng.lognormal(0, 0.16 if slender else 0.05, n))
    bend = each(rng.normal(0, max(0.45 * slender, look.hook), n))
    u = (x * cos + y * sin) / a
    v = ((y * cos - x * sin) / b - bend * u * u) / (1 - look.taper * u.clip(-1, 1) * 0.7)

    def texture(grain_um: float) -> np.ndarray:
        grain_px = grain_um / um_per_px
        windows = sliding_window_view(smooth_noise(rng, (side + 200, side + 200), grain_px), (side, side))
        return windows[rng.integers(200, size=n), rng.integers(200, size=n)] * np.float32(min(1, grain_px))

    radius = np.sqrt(u * u + v * v) + look.rough * texture(2.4)
    mask = (0.5 + (1 - radius) * b / max(um_per_px, 0.4)).clip(0, 1)
    contrast = each(look.grain * rng.lognormal(0, 0.2) * rng.lognormal(0, 0.2, n))
    density = np.exp(contrast * texture(look.grain_um * rng.lognormal(0, 0.15)) - contrast**2 / 2)
    density *= 1 - 0.22 * radius.clip(0, 1) ** 3
    density += each(look.rim * rng.uniform(0.2, 1.6, n)) * np.exp(-(((1 - radius) * b - 0.35) ** 2) / 0.2)
    density *= look.level
    count = rng.integers(look.spots[0], look.spots[1] + 1, n) * (rng.random(n) < nuclei.gain * 1.35)
    for spot in range(look.spots[1]):
        away = np.sqrt(rng.random(n)) * (0.5 if look.spots[1] <= 2 else 0.88)
        turn = rng.uniform(0, 7, n)
        squared = ((u - each(away * np.cos(turn))) * a) ** 2 + ((v - each(away * np.sin(turn))) * b) ** 2
        width = each(look.spot_um / 2 * rng.lognormal(0, 0.17, n))
        level = each(look.spot_level * (count > spot) * rng.lognormal(0, 0.25, n))
        density += level * np.exp(-((squared / width**2) ** 1.5))
    density *= mask * each(nuclei.gain * rng.lognormal(0, 0.12))

    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring_u = np.cos(turns)[None, None]
    along, across = ring_u * a, (np.sin(turns) * (1 - look.taper * ring_u * 0.7) + bend * ring_u**2) * b
    ring = np.stack([along * cos - across * sin, along * sin + across * cos], axis=-1)[:, 0]
    return density.astype(np.float32), mask.astype(np.float32), ring
