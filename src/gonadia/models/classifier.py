"""The small model that reads a stage from a few measurements of the cells."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel
from scipy.special import softmax


class StageClassifier(BaseModel):
    """Multinomial logistic regression. `weights` has, for each feature, one number per class."""

    classes: list[str]
    bias: list[float]
    weights: dict[str, list[float]]

    def probabilities(self, features: Mapping[str, float]) -> dict[str, float]:
        scores = np.array(self.bias) + sum(
            features[name] * np.array(row) for name, row in self.weights.items()
        )
        return dict(zip(self.classes, softmax(scores).tolist(), strict=True))
