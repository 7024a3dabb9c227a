"""Measure what each nucleus looks like, so that a lab's labels can teach more than cell counts show."""

import numpy as np
from scipy.ndimage import map_coordinates

from gonadia.models.network import Maps, Objects

# As multiples of a nucleus' own radius. The outer rings cross acrosomes and cytoplasm.
RINGS = np.array([0.3, 0.65, 0.95, 1.25, 1.6])


def nucleus_looks(maps: Maps, pixels: np.ndarray, found: Objects, ray_unit_px: float) -> np.ndarray:
    """Return (n, k): the network's last hidden layer at each nucleus, then its shape and rings of stain.

    Only a network that a lab has trained gives out that layer; for the others k is 0.
    """
    if "features" not in maps:
        return np.zeros((len(found.xy), 0), np.float16)
    columns, rows = (found.xy // 2).astype(int).T
    rays_px = found.sizes * ray_unit_px
    angles = np.linspace(0, 2 * np.pi, rays_px.shape[1], endpoint=False)
    radii = rays_px[:, None] * RINGS[:, None]
    x, y = found.xy.T[..., None, None] - 0.5
    places = [y + radii * np.sin(angles), x + radii * np.cos(angles)]
    rings = map_coordinates(pixels.mean(axis=2), places, order=1, mode="nearest")
    middle = np.median(rings, axis=2)
    stain = [middle, rings.max(axis=2) - middle, middle - rings.min(axis=2), rings.std(axis=2)]
    shape = [np.log(rays_px).mean(axis=1), np.log(rays_px).std(axis=1)]
    return np.column_stack([maps["features"][:, rows, columns].T, *shape, *stain]).astype(np.float16)
