"""The folds of the SECREIT fields, which every smear model is scored on."""

import pandas as pd
from scoring import Figure, stage_figure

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
    calls = pd.DataFrame({"animal": scored.split_group, "reference": scored.stage, "model": scored.called})
    return stage_figure(data, "balanced accuracy", calls, "expert", floor)
