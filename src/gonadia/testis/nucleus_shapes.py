"""Measure the shapes of nuclei from their outlines."""

import numpy as np

from gonadia.testis.nuclei import nucleus_outlines

LEAST_RAY_UM = 0.05  # so that every outline has an area


def shape_measures(rays_um: np.ndarray) -> dict[str, np.ndarray]:
    """The axes of the ellipse that has each outline's second moments, and 4 pi area / perimeter squared."""
    x, y = nucleus_outlines(np.zeros((1, 2)), rays_um.clip(LEAST_RAY_UM)).transpose(2, 0, 1)
    next_x, next_y = np.roll(x, -1, axis=1), np.roll(y, -1, axis=1)
    triangles = (x * next_y - next_x * y) / 2
    area = triangles.sum(axis=1)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", triangles, values) / area

    sum_x, sum_y = x + next_x, y + next_y
    centre_x, centre_y = mean(sum_x) / 3, mean(sum_y) / 3
    xx = mean(sum_x**2 - x * next_x) / 6 - centre_x**2
    yy = mean(sum_y**2 - y * next_y) / 6 - centre_y**2
    xy = mean(sum_x * sum_y + x * y + next_x * next_y) / 12 - centre_x * centre_y
    middle, apart = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    perimeter = np.sqrt((next_x - x) ** 2 + (next_y - y) ** 2).sum(axis=1)
    return {
        "length_um": (4 * np.sqrt(middle + apart)).round(2),
        "width_um": (4 * np.sqrt(middle - apart)).round(2),
        "circularity": (4 * np.pi * area / perimeter**2).round(3),
    }
