"""Real tubules, bent to fit each other as tightly as those of a mouse do.

Most real pictures show loose tubules with glass between them. A network that knows no others takes two
that share a wall for one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from gonadia.simulate.noise import blur, smooth_noise
from gonadia.training.scans import slow_waves
from gonadia.training.tubule_crops import TubuleField, labelled_field

SIDE = 320
ANGLES = np.linspace(0, 2 * np.pi, 90, endpoint=False)
INSIDE_UM = 3  # from this depth on, neighbours do not touch
MIN_RADIUS_UM = 50


@dataclass(frozen=True)
class _CutOut:
    """A whole profile of a field, in its pixels."""

    centre: np.ndarray
    radii: np.ndarray  # at `ANGLES`
    is_duct: bool


def collages(seeds: Sequence[int], fields: Sequence[TubuleField], um_per_px: float) -> list[TubuleField]:
    """Each is made from one of `fields`, so that no change of colour gives a wall away."""
    usable = [(field, cut_outs) for field in fields if (cut_outs := _cut_outs(field, um_per_px))]
    draws = map(np.random.default_rng, seeds)
    return [_collage(rng, *usable[rng.integers(len(usable))], um_per_px) for rng in draws]


def _cut_outs(field: TubuleField, um_per_px: float) -> list[_CutOut]:
    """The roundish profiles whose whole wall is in view."""
    distance_um, known, is_duct = field.truth.transpose(2, 0, 1)
    (labels, count), cut_outs = ndimage.label(distance_um > INSIDE_UM), []
    is_known = np.pad(known[2:-2, 2:-2] > 0.5, 2)
    for mask in (labels == label for label in range(1, count + 1)):
        centre, reach = np.argwhere(mask).mean(axis=0)[::-1], max(mask.shape)
        rays = cv2.warpPolar(mask.view(np.uint8), (reach, len(ANGLES)), centre, reach, cv2.WARP_FILL_OUTLIERS)
        radii = ndimage.uniform_filter1d(rays.argmin(axis=1) + INSIDE_UM / um_per_px - 0.5, 3, mode="wrap")
        is_round = radii.min() > max(radii.max() / 2, MIN_RADIUS_UM / um_per_px)
        if is_round and is_known[ndimage.binary_dilation(mask, iterations=2)].mean() > 0.995:
            cut_outs.append(_CutOut(centre, radii, is_duct[mask].mean() > 0.5))
    return cut_outs


def _collage(
    rng: np.random.Generator, field: TubuleField, cut_outs: list[_CutOut], um_per_px: float
) -> TubuleField:
    radius = cut_outs[rng.integers(len(cut_outs))].radii.mean()
    cut_outs = [own for own in cut_outs if 0.8 < own.radii.mean() / radius < 1.25]
    owner, angle, reach = _packing(rng, radius)
    source = np.zeros((SIDE, SIDE, 2), np.float32)
    is_duct = np.zeros((SIDE, SIDE))
    for index in np.unique(owner):
        own, at = cut_outs[rng.integers(len(cut_outs))], owner == index
        turned = angle[at] * rng.choice([-1, 1]) + rng.uniform(0, 2 * np.pi)
        far = reach[at] * np.interp(turned, ANGLES, own.radii, period=2 * np.pi)
        source[at] = own.centre + far[:, None] * np.column_stack([np.cos(turned), np.sin(turned)])
        is_duct[at] = own.is_duct
    pasted = cv2.remap(field.pixels, source[..., 0], source[..., 1], cv2.INTER_CUBIC).astype(np.float32)
    pasted = np.atleast_3d(pasted)
    outside = np.interp((reach - 1) * radius, [0.5, 2], [0, 1])[..., None]
    pixels = pasted + (_interstitium(rng, pasted, reach < 1) - pasted) * outside
    stored = pixels.clip(0, 255).astype(np.uint8).squeeze()
    return labelled_field(stored, (owner + 1) * (reach < 1), um_per_px, 1, is_duct)


def _packing(rng: np.random.Generator, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel: its tubule, its angle there, and how far out it lies, with the wall at 1."""
    spacing = 1.95 * radius
    row, column = np.mgrid[-2 : SIDE / spacing * 1.6 + 2, -2 : SIDE / spacing * 1.4 + 2].reshape(2, -1)
    centres = np.column_stack([column + row % 2 / 2, row * 0.866]) + rng.normal(0, 0.11, (len(row), 2))
    places = np.dstack([axis + 3 * slow_waves(rng, axis.shape, 7) for axis in np.indices((SIDE, SIDE))])
    places = places / spacing * np.exp(rng.uniform(0, 0.2) * np.array([1, -1]))
    nearest = KDTree(centres).query(places, k=5)[1]
    offset = places - centres[nearest[..., 0]]
    steps = centres[nearest[..., 1:]] - centres[nearest[..., :1]]
    to_neighbours = 2 * (steps * offset[..., None, :]).sum(-1) / (steps**2).sum(-1)
    to_circle = np.linalg.norm(offset, axis=-1, keepdims=True) / rng.uniform(0.55, 0.75)
    # A high power is nearly the maximum, with rounded corners.
    power = rng.uniform(10, 40)
    reach = (np.dstack([to_neighbours.clip(0), to_circle]) ** power).sum(-1) ** (1 / power)
    return nearest[..., 0], np.arctan2(offset[..., 1], offset[..., 0]), reach * rng.uniform(0.99, 1.03)


def _interstitium(rng: np.random.Generator, pasted: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Patches of glass, and of grain in the tubules' own colours."""
    glass = np.percentile(pasted[inside], 1 if pasted.shape[2] == 1 else 99.5, axis=0)
    grain = np.atleast_3d(blur(rng.choice(pasted[inside], inside.shape), 0.5))
    filled = (smooth_noise(rng, inside.shape, 30) + rng.uniform(-0.5, 1.5)).clip(0, 1)[..., None]
    return glass + (grain - glass) * filled
