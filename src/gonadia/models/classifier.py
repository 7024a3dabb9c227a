"""The small models that read a stage from measurements of the cells."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel, model_validator
from scipy.special import softmax

LOOK = "look_"  # starts the name of each feature that is read from the image itself, and not from cell counts


class StageClassifier(BaseModel):
    """Multinomial logistic regression. `weights` has, for each feature, one number per class.

    A feature counts from its entry in `centres`, and has no say where it is NaN or absent.
    """

    classes: list[str]
    bias: list[float]
    weights: dict[str, list[float]]
    centres: dict[str, float] = {}

    @model_validator(mode="after")
    def _one_number_per_class(self) -> Self:
        if any(len(row) != len(self.classes) for row in [self.bias, *self.weights.values()]):
            raise ValueError("each feature needs one weight per class")
        return self

    def probabilities(self, features: Mapping[str, float]) -> dict[str, float]:
        values = [features.get(name, np.nan) - self.centres.get(name, 0) for name in self.weights]
        weights = np.reshape(list(self.weights.values()), (-1, len(self.classes)))
        scores = self.bias + np.nan_to_num(values) @ weights
        return dict(zip(self.classes, softmax(scores).tolist(), strict=True))


class TrainingDistribution(BaseModel):
    """What a lab's labelled images look like: each feature's mean and spread, and how far they stray."""

    spreads: dict[str, tuple[float, float]]
    reach: float

    def distance(self, features: Mapping[str, float]) -> float:
        steps = [(features[name] - mean) / spread for name, (mean, spread) in self.spreads.items()]
        return float(np.sqrt(np.mean(np.square(steps))))

    def holds(self, features: Mapping[str, float]) -> bool:
        return self.distance(features) <= self.reach


class SmearTuning(BaseModel):
    """What a lab's labels add to a smear model.

    `waived` names the obstacles, such as too few cells, that did not stop the lab from giving a stage. They
    do not stop the model either, on an image that is `familiar` and has `min_detail`.
    """

    classifier: StageClassifier
    familiar: TrainingDistribution
    waived: list[str]
    min_detail: float
