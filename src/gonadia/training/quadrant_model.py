"""Train one of SECREIT's recipes on a lab's staged smears, and write it as a model folder."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from gonadia.errors import GonadiaError, naming
from gonadia.images.files import open_image
from gonadia.models.card import Card, Source, Test
from gonadia.models.folder import SHIPPED, load_model, write_model
from gonadia.parallel import core_count, ordered_map
from gonadia.smear.photo import read_photo
from gonadia.smear.quadrants import HEIGHT_PX, WIDTH_PX, split_quadrants
from gonadia.smear.stage import STAGES
from gonadia.training.lab import CHECKPOINTS
from gonadia.training.networks import export
from gonadia.training.quadrant_networks import VGG_BACKBONE
from gonadia.training.quadrant_training import QUADRANT_RECIPES, Trainer
from gonadia.training.splits import validation_split


def train_quadrant_model(
    labels: pd.DataFrame, out: Path, recipe: str, seed: int, frozen_epochs: int | None, epochs: int | None
) -> Card:
    """`labels` is from `staged_images`. A stopped run resumes from the checkpoints in `out`."""
    plan = QUADRANT_RECIPES[recipe]
    if frozen_epochs and not plan.frozen_epochs:
        raise GonadiaError(f"{recipe} trains from scratch, so it has no frozen epochs")
    given = {"frozen_epochs": frozen_epochs, "epochs": epochs}
    plan = replace(plan, **{key: value for key, value in given.items() if value is not None})  # type: ignore[arg-type]
    if not plan.frozen_epochs + plan.epochs:
        raise GonadiaError("there is nothing to do in 0 epochs")
    stages = labels.stage.map(STAGES.index).to_numpy()
    if not (split := validation_split(stages, labels.group.to_numpy(str), seed)):
        raise GonadiaError(
            "no split by animal leaves every stage in both training and validation; label more animals"
        )
    train, validation = split
    shipped = load_model("smear")
    quadrants = list(ordered_map(read_quadrants, labels.path, core_count()))

    torch.manual_seed(seed)
    try:
        network = plan.network()
    except OSError as error:
        raise GonadiaError(
            f"cannot download the backbone {VGG_BACKBONE}: {' '.join(str(error).split())}"
        ) from error
    network.fit_whitening(np.concatenate([quadrants[row][:, ::16, ::16].reshape(-1, 3) for row in train]))
    command = f"gonadia train smear LABELS --out DIR --recipe {recipe} --seed {seed} --epochs {plan.epochs}"
    command += f" --frozen-epochs {plan.frozen_epochs}" * bool(plan.frozen_epochs)
    # Other images, labels or settings make another run, which must not resume from this one.
    digest = hashlib.sha256(command.encode() + stages.tobytes() + train.tobytes())
    for field in quadrants:
        digest.update(field.tobytes())
    checkpoints = out / CHECKPOINTS / digest.hexdigest()[:16]
    checkpoints.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(network, quadrants, stages, seed)
    met = trainer.fit(plan, train, validation, checkpoints)

    right = trainer.probabilities(validation).argmax(axis=1) == stages[validation]
    accuracy = float(np.mean([right[stages[validation] == stage].mean() for stage in range(len(STAGES))]))
    card = _card(shipped.card, recipe, command, len(train), met, by_animal=labels.group.duplicated().any())
    data = "The lab's validation images, which also chose the checkpoint"
    card.tests = [
        Test(
            data=data,
            measure="balanced accuracy",
            value=round(accuracy, 3),
            n=len(right),
            reference="the lab",
        )
    ]
    export(network, 3, out / "quadrants.onnx", (HEIGHT_PX, WIDTH_PX))
    shutil.copyfile(SHIPPED / "smear" / "cells.onnx", out / "cells.onnx")
    write_model(out, card, shipped.classifier)
    shutil.rmtree(checkpoints)
    if not any(checkpoints.parent.iterdir()):
        checkpoints.parent.rmdir()
    return card


def read_quadrants(path: Path) -> np.ndarray:
    with naming(path), open_image(path) as image:
        return split_quadrants(read_photo(image).pixels)


def _card(shipped: Card, recipe: str, command: str, images: int, met: bool, by_animal: bool) -> Card:
    sources = [
        Source(name=f"{images} staged smears", credit="the lab that trained it", licence="the lab's own")
    ]
    if recipe == "secreit":
        sources.append(
            Source(
                name="VGG16 weights, pretrained on ImageNet",
                credit=f"timm, {VGG_BACKBONE}",
                licence="BSD-3-Clause",
            )
        )
    limits = [
        f"Stages come from the {recipe} recipe of Sano et al. 2020; counts and flags from the cell network.",
        "It does not adapt to another zoom or stain than the lab's.",
        "The hinge loss pushes probabilities towards 0 and 1, so they are not calibrated.",
    ]
    if not by_animal:
        limits.append("The labels named no animals, so one animal may be in both training and validation.")
    fields = {
        "name": f"Smear model ({recipe})",
        "species": "the lab's animals",
        "stain": "the lab's",
        "command": command,
    }
    caution = (
        ""
        if met
        else "No checkpoint of this model reached 65% sensitivity in every stage on its validation images."
    )
    return shipped.model_copy(
        update=fields | {"training": sources + shipped.training, "limits": limits, "caution": caution}
    )
