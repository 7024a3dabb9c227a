"""The folds of the SECREIT fields, which every smear model is scored on."""

import numpy as np
import pandas as pd
from scoring import Figure, bootstrapped

from gonadia.smear.stage import STAGES
from gonadia.training.splits import grouped_folds

GROUPED, BY_EXPERIMENT = "SECREIT fields, grouped cross-validation", "SECREIT fields, one experiment left out"


def folds(fields: pd.DataFrame) -> dict[str, list[pd.DataFrame]]:
    """For each way of splitting, the fields that each fold holds out."""
    grouped = grouped_folds(fields.stage.to_numpy(str), fields.split_group.to_numpy(str))
    return {
        GROUPED: [fields.iloc[rows] for rows in grouped],
        BY_EXPERIMENT: [own for _, own in fields.groupby("experiment", dropna=False)],
    }


def without(rows: pd.DataFrame, held_out: pd.DataFrame) -> pd.DataFrame:
    """The rows that share no slide with a held-out field."""
    return rows[~rows.split_group.isin(held_out.split_group)]


def balanced_accuracy(data: str, scored: pd.DataFrame, floor: float | None = None) -> Figure:
    """`scored` has the true `stage` and the model's `called`. An unscorable field counts as an error."""
    truth = scored.stage.to_numpy(str)
    right = truth == scored.called.to_numpy(str)

    def statistic(rows: np.ndarray) -> float:
        return float(np.mean([right[rows][truth[rows] == stage].mean() for stage in np.unique(truth[rows])]))

    slides = scored.split_group.to_numpy(str)
    test = bootstrapped(data, "balanced accuracy", statistic, slides, len(truth), "expert")
    return Figure(
        test, ", ".join(f"{s} {right[truth == s].sum()}/{(truth == s).sum()}" for s in STAGES), floor
    )
