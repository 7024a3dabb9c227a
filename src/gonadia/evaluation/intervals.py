"""95% intervals from resampling whole animals, since the images of one animal are not independent.

A measure is computed for all resamples at once. Its first row is the sample itself.
"""

import numpy as np

from gonadia.analysis.significance import wilson

DRAWS = 2000
MIN_UNITS = 3
Estimate = tuple[float, float, float]  # a value, and the two ends of its interval


def resampled(units: int) -> np.ndarray:
    """Return how often each animal counts: once in the first row, and as it is drawn in each other row."""
    draws = np.random.default_rng(0).integers(units, size=(DRAWS if units >= MIN_UNITS else 0, units))
    return np.array([np.ones(units), *(np.bincount(draw, minlength=units) for draw in draws)])


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the whole is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def with_interval(values: np.ndarray, trials: float = 0) -> Estimate:
    """Return a measure's value and interval, from its value in each row of `resampled`.

    Resampling cannot show an error that the sample happens to lack: 24 right of 24 are all right in every
    draw. So the interval of a share of so many `trials` is no narrower than Wilson's.
    """
    known = values[1:][np.isfinite(values[1:])]
    if not len(known):
        return float(values[0]), np.nan, np.nan
    low, high = np.percentile(known, [2.5, 97.5])
    if trials > 0 and np.isfinite(values[0]):
        least = wilson(float(np.clip(values[0], 0, 1)), trials)
        low, high = min(low, least[0]), max(high, least[1])
    return float(values[0]), float(low), float(high)


def share(part: np.ndarray, whole: np.ndarray) -> Estimate:
    """Estimate the share that one count is of another."""
    return with_interval(ratio(part, whole), whole[0])
