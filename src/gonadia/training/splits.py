"""Hold out whole animals or slides, with the stages spread evenly."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

FOLDS = 5


def grouped_folds(stages: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    """Return the row numbers of each of five folds. No group lies in two, so five groups are needed."""
    from sklearn.model_selection import StratifiedGroupKFold  # only the extra `train` has it

    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    return [held_out for _, held_out in splitter.split(stages, stages, groups)]


def animal_folds(animals: Sequence[str], strata: Sequence[object], count: int, seed: int) -> list[np.ndarray]:
    """Return a mask of the rows that each of up to `count` folds holds out. One animal gives no fold.

    Animals are dealt out in order of their commonest stratum, so that each stage spreads over the folds.
    """
    rows = pd.DataFrame({"animal": animals, "stratum": strata})
    commonest = rows.groupby("animal").stratum.agg(lambda values: values.mode()[0])
    order = commonest.sample(frac=1, random_state=seed).sort_values(kind="stable").index
    folds = order.get_indexer(rows.animal) % count
    return [folds == fold for fold in range(min(count, len(order)))] if len(order) > 1 else []


def validation_rows(stages: np.ndarray, animals: Sequence[str], seed: int) -> np.ndarray | None:
    """Return a mask of about a fifth of the animals, such that both sides have every stage, or else None."""
    folds = (rows for n in range(FOLDS, 1, -1) for rows in animal_folds(animals, list(stages), n, seed))
    return next((rows for rows in folds if set(stages[rows]) == set(stages[~rows])), None)
