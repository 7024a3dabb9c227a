"""95% intervals from resampling whole animals, since the images of one animal are not independent."""

import numpy as np

from gonadia.analysis.significance import wilson

DRAWS = 2000
MIN_UNITS = 3
Estimate = tuple[float, float, float]  # a value, and the two ends of its interval


def resampled(units: int) -> np.ndarray:
    """How often each unit counts: once in the first row, and as drawn with replacement in the others."""
    draws = np.random.default_rng(0).integers(units, size=(DRAWS if units >= MIN_UNITS else 0, units))
    return np.array([np.ones(units), *(np.bincount(draw, minlength=units) for draw in draws)])


def with_interval(values: np.ndarray, trials: float = 0) -> Estimate:
    """The value and its interval, from a measure of each row of `resampled`.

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


def f1_with_interval(values: np.ndarray, objects: float) -> Estimate:
    """F1 is 2J / (1 + J), where J is the share of hits among all the `objects` on either side."""
    value, low, high = (2 * share / (1 + share) for share in with_interval(values / (2 - values), objects))
    return value, low, high


def kappa_with_interval(values: np.ndarray, chance: float, n: float) -> Estimate:
    """Kappa is the share of `n` that agree, on a scale that starts at the agreement by `chance`."""
    if chance >= 1:
        return with_interval(values)
    _, low, high = with_interval(chance + values * (1 - chance), n)
    return float(values[0]), (low - chance) / (1 - chance), (high - chance) / (1 - chance)
