"""SECREIT's way of training: its augmentation, balanced sampling, hinge loss, phases and checkpoint rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import cv2
import numpy as np
import torch

from gonadia.errors import GonadiaError
from gonadia.labels.model import LabelledImage
from gonadia.models.card import Source
from gonadia.models.folder import QUADRANTS, TUNING, build_model
from gonadia.smear.photo import read_photo
from gonadia.smear.quadrants import HEIGHT_PX, WIDTH_PX, split_quadrants
from gonadia.smear.stage import STAGES
from gonadia.training.label_counts import LabelCounts
from gonadia.training.loop import Rank, Sample, fit, mixture
from gonadia.training.networks import Maps, export
from gonadia.training.quadrant_networks import VGG_BACKBONE, CbrLargeT, QuadrantNet, Secreit
from gonadia.training.run import Run
from gonadia.training.splits import validation_rows
from gonadia.training.task import Task, Trained

MIN_SENSITIVITY = 0.65
BATCH = 16
VGG = Source(name="VGG16, pretrained on ImageNet", credit=f"timm, {VGG_BACKBONE}", licence="BSD-3-Clause")
UNMET = "No checkpoint of this model reached 65% sensitivity in every stage on its validation images."
Fields = Sequence[tuple[np.ndarray, int]]  # each smear's four quadrants, and the index of its stage


def augmented(rng: np.random.Generator, quadrant: np.ndarray) -> np.ndarray:
    """Turn by up to 180 degrees, flip, scale and shear by 10%, dim by up to half, and shift RGB by 20."""
    angle, shear = rng.uniform(0, np.pi), [[1, rng.uniform(-0.1, 0.1)], [0, 1]]
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ shear @ np.diag(rng.uniform(0.9, 1.1, 2) * rng.choice([-1, 1], 2))
    middle = np.array([WIDTH_PX - 1, HEIGHT_PX - 1]) / 2
    view = np.column_stack([linear, middle - linear @ middle])
    turned = cv2.warpAffine(quadrant, view, (WIDTH_PX, HEIGHT_PX), borderMode=cv2.BORDER_REFLECT)
    return (turned * rng.uniform(0.5, 1) + rng.uniform(-20, 20, 3)).clip(0, 255)


@dataclass(frozen=True)
class QuadrantRecipe:
    """The head alone trains for `frozen_epochs`, and then every layer for `epochs`."""

    network: Callable[[], QuadrantNet]
    optimiser: Callable[..., torch.optim.Optimizer]
    rate: float
    frozen_epochs: int
    epochs: int

    def train(self, run: Run, network: QuadrantNet, train: Fields, validation: Fields) -> bool:
        """Leave the chosen weights in `network`, and say whether they meet the 65% rule."""

        def crop(rng: np.random.Generator, field: tuple[np.ndarray, int]) -> Sample:
            pixels = augmented(rng, field[0][rng.integers(4)]).transpose(2, 0, 1)
            return {"pixels": pixels, "stage": np.eye(len(STAGES))[field[1]]}

        sample = mixture([(1, [own for own in train if own[1] == stage]) for stage in range(3)], crop)
        per_epoch = max(1, 4 * len(train) // BATCH)
        for name, epochs in (("frozen", self.frozen_epochs), ("whole", self.epochs)):
            if epochs:
                network.trunk.requires_grad_(name == "whole")
                ranked = partial(_ranked, network, validation, is_final=name == "whole" or not self.epochs)
                plan, epoch = (epochs * per_epoch, BATCH, self.rate), (per_epoch, ranked)
                is_met, _ = fit(run, name, network, sample, _hinge, *plan, plain=self.optimiser, epoch=epoch)
        return is_met


QUADRANT_RECIPES = {
    "secreit": QuadrantRecipe(Secreit, torch.optim.NAdam, 2e-5, frozen_epochs=50, epochs=100),
    "cbr-larget": QuadrantRecipe(CbrLargeT, torch.optim.Adam, 1e-3, frozen_epochs=0, epochs=100),
}


@torch.no_grad()
def _ranked(network: QuadrantNet, validation: Fields, is_final: bool) -> Rank:
    """Stage the validation smears between two epochs, and rank the network by the result."""
    network.eval()
    batches = (torch.from_numpy(own).to(network.whiten.weight).permute(0, 3, 1, 2) for own, _ in validation)
    calls = np.array([network(batch)["probabilities"].mean(0).argmax().item() for batch in batches])
    network.train()
    return checkpoint_rank(np.array([stage for _, stage in validation]), calls, is_final)


def _hinge(output: Maps, truth: Maps) -> Maps:
    """The categorical hinge: the true stage should lead the best other one by 1."""
    called, true = output["probabilities"], truth["stage"]
    return {"hinge": ((called * (1 - true)).amax(1) - (called * true).sum(1) + 1).relu().mean()}


def checkpoint_rank(truth: np.ndarray, calls: np.ndarray, is_final: bool) -> Rank:
    """Higher is better. In the last phase, 65% sensitivity in every stage counts first, and then the mean."""
    right = truth == calls
    sensitivities = [right[truth == stage].mean() for stage in np.unique(truth)]
    if is_final:
        return bool(min(sensitivities) >= MIN_SENSITIVITY), float(np.mean(sensitivities))
    return True, float(right.mean())


def quadrant_model(
    task: Task, images: list[LabelledImage], recipe: str, frozen_epochs: int | None, epochs: int | None
) -> Trained:
    """Train a recipe on `images`, each of which has one of the three stages."""
    plan = QUADRANT_RECIPES[recipe]
    if frozen_epochs and not plan.frozen_epochs:
        raise GonadiaError(f"{recipe} trains from scratch, so it has no frozen epochs")
    frozen_epochs = plan.frozen_epochs if frozen_epochs is None else frozen_epochs
    plan = replace(plan, frozen_epochs=frozen_epochs, epochs=plan.epochs if epochs is None else epochs)
    if min(plan.frozen_epochs, plan.epochs) < 0 or not plan.frozen_epochs + plan.epochs:
        raise GonadiaError("there is nothing to do in 0 epochs or fewer")
    read = task.labels.map(_quadrants, images)
    images, fields = [image for image, _ in read], [(own, STAGES.index(image.stage)) for image, own in read]
    counts = task.require(LabelCounts([image.stage for image in images], STAGES), "images that can be read")
    animals = [image.animal or image.file for image in images]
    if (rows := validation_rows(np.array([image.stage for image in images]), animals, task.seed)) is None:
        raise GonadiaError("no split by animal has every stage on both sides; label more animals")
    torch.manual_seed(task.seed)
    try:
        network, train = plan.network(), list(compress(fields, ~rows))
    except OSError as error:
        cause = " ".join(str(error).split())
        raise GonadiaError(f"cannot download the backbone {VGG_BACKBONE}: {cause}") from error
    network.fit_whitening(np.concatenate([own[:, ::16, ::16].reshape(-1, 3) for own, _ in train]))
    met = plan.train(task.run, network, train, list(compress(fields, rows)))

    files = {name: content for name, content in task.start.files.items() if name != TUNING}
    sources = [VGG] * (recipe == "secreit") + task.start.card.training
    card = task.start.card.model_copy(update={"name": f"Smear model ({recipe})", "training": sources})
    model = build_model(card, files | {QUADRANTS: export(network, 3, (HEIGHT_PX, WIDTH_PX))})
    limits = [
        f"Stages come from the {recipe} recipe of Sano et al. 2020; counts and flags from the cell network.",
        "The hinge loss pushes probabilities towards 0 and 1, so they are not calibrated.",
    ]
    # Images that name no animal may choose a checkpoint, but they cannot test it.
    metrics = task.compared(model, list(compress(images, rows))) if all(i.animal for i in images) else []
    tested_on = "The lab's validation animals, which also chose the checkpoint"
    return task.finish(model, images, counts, metrics, tested_on, limits, "" if met else UNMET)


def _quadrants(image: LabelledImage) -> np.ndarray:
    with image.open() as opened:
        return split_quadrants(read_photo(opened).pixels)
