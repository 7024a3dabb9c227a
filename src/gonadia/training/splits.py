"""Hold out whole animals or slides, with the stages spread evenly."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold


def grouped_folds(stages: np.ndarray, groups: np.ndarray, count: int = 5, seed: int = 0) -> list[np.ndarray]:
    """The row numbers of each fold. No group lies in two."""
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    return [held_out for _, held_out in splitter.split(stages, stages, groups)]


def validation_split(
    stages: np.ndarray, groups: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Rows to train on, and about a fifth to validate on. None unless both can hold every stage."""
    fewest = min(len(set(groups[stages == stage])) for stage in set(stages))
    if fewest >= 2:
        for held_out in grouped_folds(stages, groups, min(5, fewest), seed):
            rest = np.setdiff1d(np.arange(len(stages)), held_out)
            if set(stages[held_out]) == set(stages[rest]) == set(stages):
                return rest, held_out
    return None


def animal_folds(animals: Sequence[str], strata: Sequence[str], count: int, seed: int) -> list[np.ndarray]:
    """For each of up to `count` folds, which rows it holds out. With one animal there is no fold.

    Animals are dealt out in order of their commonest stratum, so that a stage spreads over the folds.
    """
    rows = pd.DataFrame({"animal": animals, "stratum": strata})
    commonest = rows.groupby("animal").stratum.agg(lambda values: values.mode()[0])
    order = commonest.sample(frac=1, random_state=seed).sort_values(kind="stable").index
    folds = order.get_indexer(rows.animal) % count
    return [folds == fold for fold in range(min(count, len(order)))] if len(order) > 1 else []
