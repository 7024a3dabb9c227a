"""Test one group of animals against the control, and say how large the difference may be."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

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
    margins = stats.t.ppf(1 - ALPHA / 2, freedom) * sd / np.sqrt(sizes)
    difference, margin = means[0] - means[1], math.hypot(*margins)
    return Tested(
        "Student's t-test", float(p), (difference - margin, difference + margin), _fieller(*means, *margins)
    )


def compare_incidence(group: np.ndarray, control: np.ndarray) -> Tested:
    """Values are 100 or 0. The interval is Newcombe's, from each group's Wilson interval."""
    counts = [(np.count_nonzero(values), len(values)) for values in (group, control)]
    p = stats.fisher_exact([[k, n - k] for k, n in counts]).pvalue
    (below, above), (control_below, control_above) = (
        100 * np.abs(np.array(stats.binomtest(k, n).proportion_ci(1 - ALPHA, "wilson")) - k / n)
        for k, n in counts
    )
    difference = group.mean() - control.mean()
    interval = difference - math.hypot(below, control_above), difference + math.hypot(above, control_below)
    return Tested("Fisher's exact test", float(p), interval)


def least_incidence_p(n_group: int, n_control: int) -> float:
    """The p of the clearest result that groups of these sizes can give."""
    return float(stats.fisher_exact([[n_group, 0], [0, n_control]]).pvalue)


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
