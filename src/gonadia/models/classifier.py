"""The small models that read a stage from measurements of the cells."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel, model_validator
from scipy.special import softmax

LOOK = "look_"  # starts the name of each feature that is read from the image itself, and not from cell counts


class Scores(BaseModel):
    """A linear score for each class. `weights` has, for each feature, one number per class."""

    bias: list[float]
    weights: dict[str, list[float]]

    def of(self, features: Mapping[str, float], centres: Mapping[str, float]) -> np.ndarray:
        """Score each class. A feature is measured from its centre, and a missing one has no effect."""
        values = [features.get(name, np.nan) - centres.get(name, 0) for name in self.weights]
        weights = np.reshape(list(self.weights.values()), (-1, len(self.bias)))
        return self.bias + np.nan_to_num(values) @ weights


class StageClassifier(Scores):
    """Multinomial logistic regression.

    A tubule that has lost a cell type may look like a sound one of another stage. So each stage may also be
    explained by a loss: `losses` has, by the lost type, what that adds to the stage's score.
    """

    classes: list[str]
    centres: dict[str, float] = {}
    losses: dict[str, Scores] = {}
    max_rival: float = 1  # probability of other stages with a loss, above which no stage is called
    close_call: float = 0.7  # probability of the best stage, below which the call is flagged

    @model_validator(mode="after")
    def _one_number_per_class(self) -> Self:
        parts: list[Scores] = [self, *self.losses.values()]
        rows = (row for part in parts for row in (part.bias, *part.weights.values()))
        if any(len(row) != len(self.classes) for row in rows):
            raise ValueError("each feature needs one weight per class")
        return self

    def explanations(self, features: Mapping[str, float]) -> np.ndarray:
        """The probability of each class (columns) when sound (first row), and with each of the `losses`."""
        added = [np.zeros(len(self.classes)), *(loss.of(features, {}) for loss in self.losses.values())]
        return softmax(self.of(features, self.centres) + added)

    def probabilities(self, features: Mapping[str, float]) -> dict[str, float]:
        return dict(zip(self.classes, self.explanations(features).sum(axis=0).tolist(), strict=True))


class TrainingDistribution(BaseModel):
    """What a lab's labelled images look like: each feature's mean and spread, and how far they stray."""

    spreads: dict[str, tuple[float, float]]
    reach: float

    def holds(self, features: Mapping[str, float]) -> bool:
        """Whether an image with these `features` looks like the labelled ones."""
        steps = [(features[name] - mean) / spread for name, (mean, spread) in self.spreads.items()]
        return bool(np.sqrt(np.mean(np.square(steps))) <= self.reach)


class SmearTuning(BaseModel):
    """What a lab's labels add to a smear model.

    `waived` names the obstacles, such as too few cells, that did not stop the lab from giving a stage. They
    do not stop the model either, on an image that is `familiar` and has `min_detail`.
    """

    classifier: StageClassifier
    familiar: TrainingDistribution
    waived: list[str]
    min_detail: float
