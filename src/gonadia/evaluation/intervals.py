"""95% intervals from resampling whole animals, since the images of one animal are not independent."""

import numpy as np

DRAWS = 2000
MIN_UNITS = 3


def resampled(units: int) -> np.ndarray:
    """How often each unit counts: once in the first row, and as drawn with replacement in the others."""
    draws = np.random.default_rng(0).integers(units, size=(DRAWS if units >= MIN_UNITS else 0, units))
    return np.array([np.ones(units), *(np.bincount(draw, minlength=units) for draw in draws)])


def with_interval(values: np.ndarray) -> tuple[float, float, float]:
    """The value and its interval, from a measure of each row of `resampled`."""
    known = values[1:][np.isfinite(values[1:])]
    low, high = np.percentile(known, [2.5, 97.5]) if len(known) else (np.nan, np.nan)
    return float(values[0]), float(low), float(high)
