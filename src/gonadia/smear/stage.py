"""Read the estrous stage from the cells of a field."""

from dataclasses import dataclass

import numpy as np

from gonadia.models.classifier import StageClassifier
from gonadia.smear.cells import CELL_TYPES, Field

STAGES = ["diestrus", "proestrus", "estrus"]
UNSCORABLE = "unscorable"
MIN_CELLS = 8
FEW_CELLS = 35
CLOSE_CALL = 0.7
MAX_FOREIGN = 0.5
MIN_SHARPNESS = 0.12


@dataclass(frozen=True)
class SmearCall:
    """`probabilities` is empty for an unscorable field, whose `flags` say why."""

    stage: str
    probabilities: dict[str, float]
    flags: list[str]


def smear_features(field: Field) -> dict[str, float]:
    """Shares by count and by covered area, which also sees the cells of a clump, and how crowded it is."""
    features: dict[str, float] = {}
    for measure, amounts in (("count", field.kinds.sum(axis=0)), ("cover", field.cover)):
        roots = np.sqrt(amounts / max(amounts.sum(), 1))
        features |= {f"{name}_{measure}": float(root) for name, root in zip(CELL_TYPES, roots, strict=True)}
    return features


def call_smear(field: Field, classifier: StageClassifier) -> SmearCall:
    cells = len(field.kinds)
    obstacles = {
        "not-a-smear": field.foreign > MAX_FOREIGN,
        "blurred": field.sharpness < MIN_SHARPNESS,
        "no-cells": cells < MIN_CELLS,
    }
    if any(obstacles.values()):
        return SmearCall(UNSCORABLE, {}, [flag for flag, raised in obstacles.items() if raised])
    probabilities = classifier.probabilities(smear_features(field))
    stage = max(probabilities, key=probabilities.__getitem__)
    doubts = {"close-call": probabilities[stage] < CLOSE_CALL, "few-cells": cells <= FEW_CELLS}
    return SmearCall(stage, probabilities, [flag for flag, raised in doubts.items() if raised])
