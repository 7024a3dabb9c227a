"""Cross-validate one of SECREIT's recipes on the folds of accuracy.py. Needs the train extra."""

import copy
import sys
from dataclasses import replace
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import numpy as np
import pandas as pd
import torch
import typer
from smear_folds import balanced_accuracy, folds, without

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_rgb
from gonadia.recipes.datasets import smear_labels, smear_training_rows
from gonadia.smear.photo import read_photo
from gonadia.smear.quadrants import split_quadrants
from gonadia.smear.stage import STAGES
from gonadia.training import quadrant_training
from gonadia.training.quadrant_networks import QuadrantNet
from gonadia.training.run import Run
from gonadia.training.splits import validation_rows


def with_few_views(network: QuadrantNet, views: int) -> None:
    """Give each quadrant only so many augmented versions, and run the frozen trunk once for each."""
    augmented, features, kept = quadrant_training.augmented, network.features, {}

    def view(rng: np.random.Generator, quadrant: np.ndarray) -> np.ndarray:
        return augmented(np.random.default_rng([crc32(quadrant.tobytes()), rng.integers(views)]), quadrant)

    def remembered(crop: torch.Tensor) -> torch.Tensor:
        if (key := crc32(crop.cpu().numpy().tobytes())) not in kept:
            kept[key] = features(crop)
        return kept[key]

    quadrant_training.augmented = view
    network.features = lambda batch: torch.cat([remembered(crop) for crop in batch.split(1)])


def main(recipe: str, data: Path, epochs: int = 0, views: int = 6) -> None:
    """EPOCHS train every layer. With 0, secreit's frozen phase sees VIEWS versions of each quadrant."""

    def quadrants(file: str) -> np.ndarray:
        return split_quadrants(read_photo(ArrayImage(read_rgb(data / "smear" / file))).pixels)

    @torch.no_grad()
    def call(field: np.ndarray) -> str:
        pixels = torch.from_numpy(field).to(network.whiten.weight).permute(0, 3, 1, 2)
        return STAGES[network(pixels)["probabilities"].mean(0).argmax()]

    plan = replace(quadrant_training.QUADRANT_RECIPES[recipe], epochs=epochs)
    if not plan.epochs + plan.frozen_epochs:
        raise typer.BadParameter(f"{recipe} has no frozen phase, so it needs --epochs")
    fields = smear_labels(data).query("source == 'secreit'").reset_index()
    torch.manual_seed(0)
    network = plan.network()
    # Colour statistics come from Giemsa smears that no fold scores, so that all folds share one frozen trunk.
    others = smear_training_rows(data).query("look == 'giemsa'").file
    network.fit_whitening(np.concatenate([quadrants(file)[:, ::8, ::8].reshape(-1, 3) for file in others]))
    start = copy.deepcopy(network.state_dict())
    read = [(quadrants(row.file), STAGES.index(row.stage)) for row in fields.itertuples()]
    if not epochs:
        with_few_views(network, views)

    for name, parts in folds(fields).items():
        scored = []
        for held_out in parts:
            rest = without(fields, held_out)
            own, rows = (
                [read[i] for i in rest.index],
                validation_rows(rest.stage.to_numpy(), list(rest.split_group), 0),
            )
            network.load_state_dict(start)
            with TemporaryDirectory() as scratch:
                run = Run(data, Path(scratch), say=lambda _: None)
                plan.train(run, network, list(compress(own, ~rows)), list(compress(own, rows)))
            scored.append(held_out.assign(called=[call(read[i][0]) for i in held_out.index]))
            right = (scored[-1].called == held_out.stage).mean()
            print(f"fold {len(scored)}/{len(parts)}: {right:.2f}", file=sys.stderr)
        print(balanced_accuracy(f"{name}: {recipe}", pd.concat(scored)).row(), flush=True)


if __name__ == "__main__":
    typer.run(main)
