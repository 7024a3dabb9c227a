"""SECREIT's way of training: its augmentation, balanced sampling, hinge loss, phases and checkpoint rule."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from gonadia.paths import replacing
from gonadia.smear.quadrants import HEIGHT_PX, WIDTH_PX
from gonadia.smear.stage import STAGES
from gonadia.training.loop import training_device, use_half
from gonadia.training.quadrant_networks import CbrLargeT, QuadrantNet, Secreit

MIN_SENSITIVITY = 0.65
BATCH = 16


@dataclass(frozen=True)
class QuadrantRecipe:
    """The head alone trains for `frozen_epochs`, then every layer for `epochs`."""

    network: Callable[[], QuadrantNet]
    optimiser: Callable[..., torch.optim.Optimizer]
    rate: float
    frozen_epochs: int
    epochs: int


QUADRANT_RECIPES = {
    "secreit": QuadrantRecipe(Secreit, torch.optim.NAdam, 2e-5, frozen_epochs=50, epochs=100),
    "cbr-larget": QuadrantRecipe(CbrLargeT, torch.optim.Adam, 1e-3, frozen_epochs=0, epochs=100),
}


def augmented(rng: np.random.Generator, quadrant: np.ndarray) -> np.ndarray:
    """Turn by up to 180 degrees, flip, scale and shear by 10%, dim by up to half, and shift RGB by 20."""
    angle = rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = (
        turn
        @ [[1, rng.uniform(-0.1, 0.1)], [0, 1]]
        @ np.diag(rng.uniform(0.9, 1.1, 2) * rng.choice([-1, 1], 2))
    )
    middle = np.array([WIDTH_PX - 1, HEIGHT_PX - 1]) / 2
    view = np.column_stack([linear, middle - linear @ middle])
    turned = cv2.warpAffine(quadrant, view, (WIDTH_PX, HEIGHT_PX), borderMode=cv2.BORDER_REFLECT)
    return (turned * rng.uniform(0.5, 1) + rng.uniform(-20, 20, 3)).clip(0, 255)


def hinge_loss(probabilities: torch.Tensor, stages: torch.Tensor) -> torch.Tensor:
    """The categorical hinge: the true stage should lead the best other one by 1."""
    true = torch.nn.functional.one_hot(stages, len(STAGES))
    return ((probabilities * (1 - true)).amax(1) - (probabilities * true).sum(1) + 1).relu().mean()


def checkpoint_rank(truth: np.ndarray, calls: np.ndarray, is_final: bool) -> tuple[bool, float]:
    """Higher is better. The last phase wants 65% sensitivity in every stage, then the best mean."""
    right = truth == calls
    sensitivities = [right[truth == stage].mean() for stage in np.unique(truth)]
    if is_final:
        return bool(min(sensitivities) >= MIN_SENSITIVITY), float(np.mean(sensitivities))
    return True, float(right.mean())


class Trainer:
    """Trains `network` on fields, each given as its four `quadrants` and the index of its stage.

    With `views`, each quadrant has only that many augmented versions, and a frozen trunk's features for them
    are computed once. That makes cross-validation affordable on a CPU.
    """

    def __init__(
        self,
        network: QuadrantNet,
        quadrants: Sequence[np.ndarray],
        stages: np.ndarray,
        seed: int,
        views: int = 0,
        say: Callable[[str], object] = print,
    ) -> None:
        self._say = say
        self.device = training_device()
        self.network = network.to(self.device).to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
        self._quadrants, self._stages, self._seed, self._views = quadrants, stages, seed, views
        self._frozen_features: dict[tuple[int, int, int], torch.Tensor] = {}

    def fit(
        self,
        recipe: QuadrantRecipe,
        train: np.ndarray,
        validation: np.ndarray,
        checkpoints: Path | None = None,
    ) -> bool:
        """Leave the chosen weights in the network, and say whether they met the 65% rule."""
        met = False
        if recipe.frozen_epochs:
            met = self._phase(recipe, train, validation, True, checkpoints and checkpoints / "frozen.pt")
        if recipe.epochs:
            self._frozen_features.clear()
            met = self._phase(recipe, train, validation, False, checkpoints and checkpoints / "whole.pt")
        return met

    @torch.no_grad()
    def probabilities(self, fields: np.ndarray, frozen: bool = False) -> np.ndarray:
        self.network.eval()
        batches = ([(int(field), quadrant, 0) for quadrant in range(4)] for field in fields)
        return np.array([self._forward(batch, frozen).mean(0).cpu().numpy() for batch in batches])

    def _phase(
        self,
        recipe: QuadrantRecipe,
        train: np.ndarray,
        validation: np.ndarray,
        frozen: bool,
        checkpoint: Path | None,
    ) -> bool:
        learner = self.network.head if frozen else self.network
        optimiser = recipe.optimiser([p for p in learner.parameters() if p.requires_grad], recipe.rate)
        epochs, done, best_rank, best = (
            recipe.frozen_epochs if frozen else recipe.epochs,
            0,
            (False, -1.0),
            {},
        )
        if checkpoint and checkpoint.exists():
            done, best_rank, best, weights, moments = torch.load(checkpoint, map_location=self.device)
            learner.load_state_dict(weights)
            optimiser.load_state_dict(moments)
        chance = 1 / np.bincount(self._stages[train])[self._stages[train]]
        for epoch in range(done, epochs):
            rng = np.random.default_rng([self._seed, frozen, epoch])
            torch.manual_seed(rng.integers(2**31))
            learner.train()
            for _ in range(max(1, 4 * len(train) // BATCH)):
                fields = rng.choice(train, BATCH, p=chance / chance.sum()).tolist()
                crops = [
                    (f, int(rng.integers(4)), 1 + int(rng.integers(self._views or 2**31))) for f in fields
                ]
                optimiser.zero_grad()
                stages = torch.from_numpy(self._stages[fields]).long().to(self.device)
                hinge_loss(self._forward(crops, frozen), stages).backward()
                optimiser.step()
            calls = self.probabilities(validation, frozen).argmax(axis=1)
            rank = checkpoint_rank(self._stages[validation], calls, is_final=not frozen or not recipe.epochs)
            # A small validation set ties often; of equals, the longer-trained is kept.
            if rank >= best_rank:
                best_rank, best = rank, copy.deepcopy(learner.state_dict())
            if checkpoint:
                self._say(f"{checkpoint.stem} epoch {epoch + 1}/{epochs}: validation {rank[1]:.3f}")
                state = epoch + 1, best_rank, best, learner.state_dict(), optimiser.state_dict()
                with replacing(checkpoint) as scratch:
                    torch.save(state, scratch)
        learner.load_state_dict(best)
        return best_rank[0]

    def _forward(self, crops: list[tuple[int, int, int]], frozen: bool) -> torch.Tensor:
        """Probabilities for crops named by field, quadrant and view. View 0 is the quadrant as it is."""
        if frozen and self._views:
            for crop in set(crops) - self._frozen_features.keys():
                self._frozen_features[crop] = self._features([crop], frozen)
            features = torch.cat([self._frozen_features[crop] for crop in crops])
        else:
            features = self._features(crops, frozen)
        return self.network.head(features.float()).softmax(1)

    def _features(self, crops: list[tuple[int, int, int]], frozen: bool) -> torch.Tensor:
        pixels = [
            augmented(np.random.default_rng([self._seed, f, q, view]), self._quadrants[f][q])
            if view
            else self._quadrants[f][q]
            for f, q, view in crops
        ]
        batch = torch.from_numpy(np.array(pixels, np.float32)).permute(0, 3, 1, 2).to(self.device)
        learns = torch.is_grad_enabled() and not frozen
        with (
            torch.set_grad_enabled(learns),
            torch.autocast(self.device, torch.bfloat16, use_half(self.device)),
        ):
            return self.network.features(batch)
