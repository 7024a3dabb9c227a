"""Measures of calls ranked by confidence. Rows are sorted once; each resample only gives them new weights."""

import numpy as np

RECALL_STEPS = np.linspace(0, 1, 101)


class Roc:
    def __init__(self, is_positive: np.ndarray, scores: np.ndarray) -> None:
        negated, self._ranks = np.unique(-scores, return_inverse=True)
        self.thresholds, self._is_positive = np.append(np.inf, -negated), is_positive

    def curve(self, weights: np.ndarray | float = 1) -> tuple[np.ndarray, np.ndarray]:
        """The false and the true positive rate at each of `thresholds`. NaN unless both kinds occur."""
        false, true = (
            np.bincount(self._ranks + 1, weights * rows, len(self.thresholds)).cumsum()
            for rows in (~self._is_positive, self._is_positive)
        )
        return false / (false[-1] or np.nan), true / (true[-1] or np.nan)

    def area(self, weights: np.ndarray | float = 1) -> float:
        false, true = self.curve(weights)
        return float(np.trapezoid(true, false))


def average_precision(is_hit: np.ndarray, positives: float, weights: np.ndarray | None = None) -> float:
    """COCO's: the best precision from each of 101 recalls on. `is_hit` is in order of falling confidence."""
    if not positives:
        return np.nan
    weights = np.ones(len(is_hit)) if weights is None else weights
    hits, calls = (weights * is_hit).cumsum(), weights.cumsum()
    best = np.maximum.accumulate((hits / np.maximum(calls, 1))[::-1])[::-1]
    return float(np.append(best, 0)[np.searchsorted(hits / positives, RECALL_STEPS)].mean())
