"""The statistical tests, their intervals, and the adjustment of p-values.

`scipy.stats` takes a second to load, so only the functions that need it import it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from gonadia.analysis import ALPHA

Interval = tuple[float, float]
_UNKNOWN = (math.nan, math.nan)


@dataclass(frozen=True)
class Tested:
    """The 95% intervals are of the difference, and of the group's mean as a percentage of the control's."""

    test: str
    p: float
    difference: Interval
    percent: Interval = _UNKNOWN


def compare_means(group: np.ndarray, control: np.ndarray, least_sd: float, on_roots: bool = False) -> Tested:
    """The guarded t-test: Welch's, with a least SD and a limit on its degrees of freedom.

    The spread of counts grows with their mean, so they are tested `on_roots`.
    """
    means, sizes = np.array([group.mean(), control.mean()]), np.array([len(group), len(control)])
    errors = np.maximum([group.std(ddof=1), control.std(ddof=1)], least_sd) / np.sqrt(sizes)
    margins = special.stdtrit(_freedom(errors, sizes), 1 - ALPHA / 2) * errors
    difference, margin = means[0] - means[1], math.hypot(*margins)
    intervals = (difference - margin, difference + margin), _fieller(*means, *margins)
    if on_roots:
        roots = np.sqrt(group.clip(0)), np.sqrt(control.clip(0))
        least = np.sqrt(means.clip(0) + least_sd) - np.sqrt(means.clip(0))
        errors = np.maximum([sample.std(ddof=1) for sample in roots], least) / np.sqrt(sizes)
        difference = roots[0].mean() - roots[1].mean()
    p = _p(difference, errors, _freedom(errors, sizes))
    return Tested("guarded t-test" + (" on square roots" if on_roots else ""), p, *intervals)


def compare_paired_means(changes: np.ndarray, least_sd: float) -> Tested:
    error, freedom = max(changes.std(ddof=1), least_sd) / math.sqrt(len(changes)), len(changes) - 1
    mean, margin = changes.mean(), special.stdtrit(freedom, 1 - ALPHA / 2) * error
    return Tested("guarded paired t-test", _p(mean, [error], freedom), (mean - margin, mean + margin))


@cache
def compare_incidence(affected: int, animals: int, control_affected: int, control_animals: int) -> Tested:
    """Boschloo's test is exact like Fisher's, and finds more in small groups.

    The interval is Newcombe's, from each group's Wilson interval, in percentage points.
    """
    from scipy import stats

    share, control_share = affected / animals, control_affected / control_animals
    counts = [[affected, control_affected], [animals - affected, control_animals - control_affected]]
    p = float(stats.boschloo_exact(counts).pvalue) if share != control_share else 1.0
    (low, high), (control_low, control_high) = wilson(share, animals), wilson(control_share, control_animals)
    below = math.hypot(share - low, control_high - control_share)
    above = math.hypot(high - share, control_share - control_low)
    difference = share - control_share
    return Tested("Boschloo's exact test", p, (100 * (difference - below), 100 * (difference + above)))


def compare_paired_incidence(gained: int, lost: int, animals: int) -> Tested:
    """McNemar's test of the animals that changed, with Bonett and Price's interval in percentage points."""
    from scipy import stats

    p = stats.binomtest(gained, gained + lost).pvalue if gained + lost else 1.0
    up, down = (gained + 1) / (animals + 2), (lost + 1) / (animals + 2)
    margin = special.ndtri(1 - ALPHA / 2) * math.sqrt((up + down - (up - down) ** 2) / (animals + 2))
    interval = 100 * max(-1, up - down - margin), 100 * min(1, up - down + margin)
    return Tested("McNemar's exact test", float(p), interval)


def textbook_p(group: np.ndarray, control: np.ndarray, is_paired: bool) -> float:
    """The p of Welch's or the paired t-test with no guard. Values with no spread at all have none."""
    samples = [group - control] if is_paired else [group, control]
    if not any(np.ptp(own.round(9)) for own in samples):
        return math.nan
    sizes = np.array(list(map(len, samples)))
    errors = np.array([own.std(ddof=1) for own in samples]) / np.sqrt(sizes)
    return _p(group.mean() - control.mean(), errors, _welch_freedom(errors, sizes))


def trend(groups: Sequence[np.ndarray]) -> float:
    """The two-sided p of the Jonckheere-Terpstra test, which is Kendall's test between dose and value."""
    from scipy import stats

    values, doses = np.concatenate(groups), np.repeat(np.arange(len(groups)), list(map(len, groups)))
    return float(stats.kendalltau(doses, values, method="asymptotic").pvalue) if np.ptp(values) else 1.0


def holm(plain: Iterable[float], weights: np.ndarray | None = None) -> np.ndarray:
    """Adjust so that the chance of any false finding among all the tests stays within the level.

    Each test has a share of that level in proportion to its weight.
    """
    p = np.fromiter(plain, float)
    weights = np.ones(len(p)) if weights is None else weights
    order, adjusted = np.argsort(p / weights, kind="stable"), np.empty(len(p))
    remaining = weights[order][::-1].cumsum()[::-1]
    adjusted[order] = np.maximum.accumulate((p / weights)[order] * remaining).clip(max=1)
    return adjusted


def wilson(share: float, n: float) -> Interval:
    """The interval of a `share` of `n` independent trials."""
    pseudo = special.ndtri(1 - ALPHA / 2) ** 2 / n
    middle, reach = share + pseudo / 2, math.sqrt(pseudo * (share * (1 - share) + pseudo / 4))
    return max(0.0, (middle - reach) / (1 + pseudo)), min(1.0, (middle + reach) / (1 + pseudo))


def _p(difference: float, errors: Iterable[float], freedom: float) -> float:
    return float(2 * special.stdtr(freedom, -abs(difference) / math.hypot(*errors)))


def _welch_freedom(errors: np.ndarray, sizes: np.ndarray) -> float:
    return (errors**2).sum() ** 2 / (errors**4 / (sizes - 1)).sum()


def _freedom(errors: np.ndarray, sizes: np.ndarray) -> float:
    """Welch's degrees of freedom, held down where the groups differ in size.

    A small group whose animals agree by chance borrows the large group's freedom, and small p-values then
    come two to four times too often. The limit has no effect on groups of equal size.
    """
    small, large = sorted(sizes - 1)
    return min(_welch_freedom(errors, sizes), small * (1 + small / large))


def _fieller(mean: float, control: float, margin: float, control_margin: float) -> Interval:
    """Fieller's interval of a ratio, in percent. It has no ends if the control's interval reaches zero."""
    certain = control**2 - control_margin**2
    if certain <= 0:
        return _UNKNOWN
    reach = math.sqrt((mean * control_margin) ** 2 + margin**2 * certain)
    return max(0, 100 * (mean * control - reach) / certain), 100 * (mean * control + reach) / certain
