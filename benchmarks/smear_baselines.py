"""Cross-validate one of SECREIT's recipes on the folds of accuracy.py. Needs the train extra."""

import copy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer
from smear_folds import balanced_accuracy, folds, without

from gonadia.recipes.datasets import smear_labels, smear_training_rows
from gonadia.smear.stage import STAGES
from gonadia.training.quadrant_model import read_quadrants
from gonadia.training.quadrant_training import QUADRANT_RECIPES, Trainer
from gonadia.training.splits import validation_split


def main(recipe: str, data: Path, epochs: int = 0, views: int = 6) -> None:
    """EPOCHS train every layer. With 0, secreit's frozen phase sees VIEWS versions of each quadrant."""

    def quadrants(file: str) -> np.ndarray:
        return read_quadrants(data / "smear" / file)

    plan = replace(QUADRANT_RECIPES[recipe], epochs=epochs)
    if not plan.epochs + plan.frozen_epochs:
        raise typer.BadParameter(f"{recipe} has no frozen phase, so it needs --epochs")
    fields = smear_labels(data).query("source == 'secreit'").reset_index()
    torch.manual_seed(0)
    network = plan.network()
    # Colour statistics come from Giemsa smears that no fold scores, so that all folds share one frozen trunk.
    others = smear_training_rows(data).query("look == 'giemsa'").file
    network.fit_whitening(np.concatenate([quadrants(file)[:, ::8, ::8].reshape(-1, 3) for file in others]))
    start = copy.deepcopy(network.state_dict())
    stages, groups = fields.stage.map(STAGES.index).to_numpy(), fields.split_group.to_numpy(str)
    trainer = Trainer(network, [quadrants(file) for file in fields.file], stages, 0, 0 if epochs else views)

    for name, parts in folds(fields).items():
        scored = []
        for held_out in parts:
            rows = without(fields, held_out).index.to_numpy()
            train, validation = validation_split(stages[rows], groups[rows], 0)
            network.load_state_dict(start)
            trainer.fit(plan, rows[train], rows[validation])
            calls = trainer.probabilities(held_out.index.to_numpy(), frozen=not epochs).argmax(axis=1)
            scored.append(held_out.assign(called=np.array(STAGES)[calls]))
            print(
                f"fold {len(scored)}/{len(parts)}: {(scored[-1].called == held_out.stage).mean():.2f}",
                file=sys.stderr,
            )
        print(balanced_accuracy(f"{name}: {recipe}", pd.concat(scored)).row(), flush=True)


if __name__ == "__main__":
    typer.run(main)
