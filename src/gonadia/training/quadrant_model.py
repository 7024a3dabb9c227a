"""Train one of SECREIT's recipes on a lab's staged smears."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from gonadia.errors import GonadiaError
from gonadia.images.files import open_image
from gonadia.labels.map_images import checked, map_images
from gonadia.models.card import Source
from gonadia.models.folder import TUNING, build_model
from gonadia.smear.photo import read_photo
from gonadia.smear.quadrants import HEIGHT_PX, WIDTH_PX, split_quadrants
from gonadia.smear.stage import STAGES
from gonadia.training.lab_card import Learned
from gonadia.training.label_counts import count_labels
from gonadia.training.networks import export
from gonadia.training.quadrant_networks import VGG_BACKBONE
from gonadia.training.quadrant_training import QUADRANT_RECIPES, Trainer
from gonadia.training.splits import validation_split
from gonadia.training.task import Task

VGG = Source(
    name="VGG16 weights, pretrained on ImageNet", credit=f"timm, {VGG_BACKBONE}", licence="BSD-3-Clause"
)
UNMET = "No checkpoint of this model reached 65% sensitivity in every stage on its validation images."


def train_quadrant_model(task: Task, recipe: str, frozen_epochs: int | None, epochs: int | None) -> Learned:
    """Every image of `task` has one of the three stages. A stopped run resumes from its checkpoints."""
    plan = QUADRANT_RECIPES[recipe]
    if frozen_epochs and not plan.frozen_epochs:
        raise GonadiaError(f"{recipe} trains from scratch, so it has no frozen epochs")
    given = {"frozen_epochs": frozen_epochs, "epochs": epochs}
    plan = replace(plan, **{key: value for key, value in given.items() if value is not None})  # type: ignore[arg-type]
    if not plan.frozen_epochs + plan.epochs:
        raise GonadiaError("there is nothing to do in 0 epochs")
    look = checked(lambda image: read_quadrants(image.path, image.scene))
    read, failed = map_images(task.labels, look, task.workers, task.say)
    images, quadrants = [image for image, _ in read], [pixels for _, pixels in read]
    names = [image.stages.labels[0].name or "" for image in images]
    label_counts = task.require(count_labels(names, STAGES, 0, None), "images that can be read")
    stages = np.array([STAGES.index(name) for name in names])
    if not (split := validation_split(stages, np.array([i.animal or i.file for i in images]), task.seed)):
        raise GonadiaError(
            "no split by animal leaves every stage in both training and validation; label more animals"
        )
    train, validation = split

    torch.manual_seed(task.seed)
    try:
        network = plan.network()
    except OSError as error:
        raise GonadiaError(
            f"cannot download the backbone {VGG_BACKBONE}: {' '.join(str(error).split())}"
        ) from error
    network.fit_whitening(np.concatenate([quadrants[row][:, ::16, ::16].reshape(-1, 3) for row in train]))
    checkpoints = task.checkpoints()
    checkpoints.mkdir(parents=True, exist_ok=True)
    met = Trainer(network, quadrants, stages, task.seed, say=task.say).fit(
        plan, train, validation, checkpoints
    )

    files = {name: content for name, content in task.start.files.items() if name != TUNING}
    files["quadrants.onnx"] = export(network, 3, (HEIGHT_PX, WIDTH_PX))
    card = task.start.card
    sources = [VGG, *card.training] if recipe == "secreit" else card.training
    model = build_model(
        card.model_copy(update={"name": f"Smear model ({recipe})", "training": sources}), files
    )
    limits = [
        f"Stages come from the {recipe} recipe of Sano et al. 2020; counts and flags from the cell network.",
        "The hinge loss pushes probabilities towards 0 and 1, so they are not calibrated.",
    ]
    # Images that name no animal may choose a checkpoint, but they cannot test it.
    metrics = (
        task.compared(model, [images[row] for row in validation]) if all(i.animal for i in images) else None
    )
    about = "The lab's validation animals, which also chose the checkpoint"
    return Learned(model, images, label_counts, metrics, about, failed, limits, "" if met else UNMET)


def read_quadrants(path: Path, scene: int = 0) -> np.ndarray:
    with open_image(path, True, scene) as image:
        return split_quadrants(read_photo(image).pixels)
