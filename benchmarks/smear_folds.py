"""The folds that smear models are scored on, and the classifier and gates refitted without each.

Refitting takes minutes, so `python benchmarks/smear_folds.py DATA` stores the shipped model's in `folds/`.
"""

import json
from pathlib import Path

import pandas as pd
import typer
from scoring import Figure, stage_figure

from gonadia.models.folder import Model, load_model
from gonadia.recipes.datasets import lavage_labels, smear_labels
from gonadia.recipes.smear_examples import examples
from gonadia.recipes.smear_stage import fit_smear_stage
from gonadia.smear.call import call_field
from gonadia.smear.stager import Stager
from gonadia.training.splits import grouped_folds

GROUPED, BY_EXPERIMENT = "SECREIT fields, grouped cross-validation", "SECREIT fields, one experiment left out"
BY_ANIMAL, ODES_TEST = "Unstained smears, one mouse left out", "Plain images of the ODES test split"
STORED = Path(__file__).parent / "folds" / "smear-stagers.json"

Folds = list[tuple[list[str], Stager]]  # the slides or animals held out, and what was fitted without them


def folds(fields: pd.DataFrame) -> dict[str, list[pd.DataFrame]]:
    """For each way of splitting SECREIT's fields, those that each fold holds out."""
    grouped = grouped_folds(fields.stage.to_numpy(str), fields.split_group.to_numpy(str))
    return {
        GROUPED: [fields.iloc[rows] for rows in grouped],
        BY_EXPERIMENT: [own for _, own in fields.groupby("experiment", dropna=False)],
    }


def without(rows: pd.DataFrame, held_out: pd.DataFrame) -> pd.DataFrame:
    """The rows that share no slide or animal with a held-out field."""
    return rows[~rows.split_group.isin(held_out.split_group)]


def refitted(data: Path, rows: pd.DataFrame) -> dict[str, Folds]:
    """Fit the examples in `rows` without each fold of each way of splitting."""
    labels = smear_labels(data)
    splits = {
        GROUPED: folds(labels[labels.source == "secreit"])[GROUPED],
        BY_ANIMAL: [own for _, own in lavage_labels(data).groupby("animal")],
        ODES_TEST: [labels.query("source == 'odes' and split == 'test'")],
    }
    return {
        name: [(sorted(set(part.split_group)), fit_smear_stage(without(rows, part))) for part in parts]
        for name, parts in splits.items()
    }


def stagers(data: Path, model: Model) -> dict[str, Folds]:
    """The stored folds if they are of this model's files, and else new ones."""
    stored = json.loads(STORED.read_bytes())
    if stored.pop("sha256") != model.card.sha256:
        return refitted(data, examples(data, model.networks["cells"], 0))
    return {name: [(groups, Stager(**own)) for groups, own in parts] for name, parts in stored.items()}


def called(rows: pd.DataFrame, parts: Folds) -> pd.DataFrame:
    """Add each field's `call`, and its stage as `called`, from the fold that held it out."""
    by_group = {group: stager for groups, stager in parts for group in groups}
    calls = [call_field(row.field, by_group[row.split_group]) for row in rows.itertuples()]
    return rows.assign(call=calls, called=[call.stage for call in calls])


def balanced_accuracy(
    data: str, scored: pd.DataFrame, floor: float | None = None, reference: str = "expert"
) -> Figure:
    """`scored` has the true `stage` and the model's `called`. An unscorable field counts as an error."""
    calls = pd.DataFrame({"animal": scored.split_group, "reference": scored.stage, "model": scored.called})
    return stage_figure(data, "balanced accuracy", calls, reference, floor)


def store(model: Model, splits: dict[str, Folds]) -> None:
    content = {
        name: [(groups, stager.model_dump(exclude_defaults=True)) for groups, stager in parts]
        for name, parts in splits.items()
    }
    STORED.write_text(json.dumps(content | {"sha256": model.card.sha256}) + "\n")


def main(data: Path) -> None:
    model = load_model("smear")
    store(model, refitted(data, examples(data, model.networks["cells"], 0)))


if __name__ == "__main__":
    typer.run(main)
