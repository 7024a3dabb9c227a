"""Test one group of animals against the control, and say how large the difference may be."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats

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


def compare_means(group: np.ndarray, control: np.ndarray, least_sd: float) -> Tested:
    sizes = np.array([len(group), len(control)])
    means, freedom = (group.mean(), control.mean()), sizes.sum() - 2
    sd = max(least_sd, math.sqrt(sizes @ [group.var(), control.var()] / freedom))
    p = stats.ttest_ind_from_stats(means[0], sd, sizes[0], means[1], sd, sizes[1]).pvalue
    margins = special.stdtrit(freedom, 1 - ALPHA / 2) * sd / np.sqrt(sizes)
    difference, margin = means[0] - means[1], math.hypot(*margins)
    return Tested(
        "Student's t-test", float(p), (difference - margin, difference + margin), _fieller(*means, *margins)
    )


@cache
def compare_incidence(affected: int, animals: int, control_affected: int, control_animals: int) -> Tested:
    """The interval is Newcombe's, from each group's Wilson interval, in percentage points."""
    counts = [(affected, animals), (control_affected, control_animals)]
    p = stats.fisher_exact([[k, n - k] for k, n in counts]).pvalue
    (below, above), (control_below, control_above) = (
        100 * np.abs(np.array(stats.binomtest(k, n).proportion_ci(1 - ALPHA, "wilson")) - k / n)
        for k, n in counts
    )
    difference = 100 * (affected / animals - control_affected / control_animals)
    interval = difference - math.hypot(below, control_above), difference + math.hypot(above, control_below)
    return Tested("Fisher's exact test", float(p), interval)


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust so that the chance of any false finding among all of `p` stays within the level."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def _fieller(mean: float, control: float, margin: float, control_margin: float) -> Interval:
    """It has no ends where the control's own interval reaches zero."""
    certain = control**2 - control_margin**2
    if certain <= 0:
        return _UNKNOWN
    reach = math.sqrt((mean * control_margin) ** 2 + margin**2 * certain)
    return max(0, 100 * (mean * control - reach) / certain), 100 * (mean * control + reach) / certain
