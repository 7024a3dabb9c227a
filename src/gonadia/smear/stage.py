"""Read the estrous stage from the cells of a field."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gonadia.models.classifier import StageClassifier
from gonadia.smear.cells import CELL_TYPES, SOFT_DEFOCUS, Field

STAGES = ["diestrus", "proestrus", "estrus"]
FOUR_STAGES = [*STAGES, "metestrus"]
UNSCORABLE = "unscorable"
MIN_CELLS = 8
FEW_CELLS = 35
CLOSE_CALL = 0.7
CLUMPED = 0.4
MAX_FOREIGN = 0.4
UNFAMILIAR = 0.15
MAX_DEFOCUS = 0.1
SURE_SCORE = 0.75
METESTRUS_LEUKOCYTES = 0.27  # share of sure leukocytes at which half of estrus becomes metestrus
METESTRUS_CORNIFIED = 0.25  # share of cornified cells among them and leukocytes, at even odds


@dataclass(frozen=True)
class SmearCall:
    """`probabilities` is empty for an unscorable field, whose `flags` say why."""

    stage: str
    probabilities: dict[str, float]
    flags: list[str]


def smear_features(field: Field) -> dict[str, float]:
    """Shares by count and by covered area, which also sees the cells of a clump."""
    features: dict[str, float] = {}
    for measure, amounts in (("count", field.kinds.sum(axis=0)), ("cover", field.cover)):
        roots = np.sqrt(amounts / max(amounts.sum(), 1))
        features |= {f"{name}_{measure}": float(root) for name, root in zip(CELL_TYPES, roots, strict=True)}
    return features


def stage_probabilities(field: Field, classifier: StageClassifier) -> dict[str, float]:
    """The classifier's probabilities, except that cornified cells among many leukocytes are not estrus.

    That is metestrus, which counts as diestrus. The classifier cannot learn it: no staged field shows it, and
    in estrus fields it sees specks of stain counted as leukocytes. So only unmistakable ones count here.
    """
    probabilities = classifier.probabilities(smear_features(field))
    is_leukocyte = field.kinds.argmax(axis=1) == 0
    sure = (is_leukocyte & (field.scores >= SURE_SCORE)).sum()
    share = sure / max(sure + (~is_leukocyte).sum(), 1)
    gate = float(expit((share - METESTRUS_LEUKOCYTES) / 0.04))
    few_nucleated = float(expit((0.25 - field.counts[2] / max(len(field.kinds), 1)) / 0.03))
    estrus, proestrus = (
        probabilities["estrus"] * (1 - gate),
        probabilities["proestrus"] * (1 - gate * few_nucleated),
    )
    return {"diestrus": max(0.0, 1 - proestrus - estrus), "proestrus": proestrus, "estrus": estrus}


def obstacles(field: Field, waived: Collection[str] = ()) -> list[str]:
    """The first reason why a field is unscorable; empty if it is not."""
    found = {
        "not-a-smear": field.foreign > MAX_FOREIGN,
        "no-cells": len(field.kinds) < MIN_CELLS,
        "blurred": field.defocus > MAX_DEFOCUS,
    }
    return [flag for flag, raised in found.items() if raised and flag not in waived][:1]


def in_stages(field: Field, probabilities: dict[str, float], stages: int) -> dict[str, float]:
    """Metestrus joins diestrus in three stages. In four it takes its part, unless it has one already."""
    if len(probabilities) == stages:
        return probabilities
    diestrus = probabilities["diestrus"]
    if stages == 3:
        return {name: probabilities[name] for name in STAGES} | {
            "diestrus": diestrus + probabilities["metestrus"]
        }
    leukocytes, cornified, _ = field.counts
    part = float(expit((cornified / max(cornified + leukocytes, 1) - METESTRUS_CORNIFIED) / 0.05))
    return probabilities | {"diestrus": diestrus * (1 - part), "metestrus": diestrus * part}


def call_smear(field: Field, probabilities: dict[str, float], stages: int = 3) -> SmearCall:
    leukocytes, _, nucleated = field.counts / max(field.counts.sum(), 1)
    probabilities = in_stages(field, probabilities, stages)
    stage = max(probabilities, key=probabilities.__getitem__)
    # Cells of the stage before or after, in numbers that a settled smear does not have.
    in_transition = {
        "diestrus": leukocytes < 0.5,
        "proestrus": nucleated < 0.3 or leukocytes > 0.5,
        "estrus": nucleated > 0.3 or leukocytes > 0.4,
    }
    doubts = {
        "close-call": probabilities[stage] < CLOSE_CALL,
        "transition": in_transition.get(stage, False),
        "few-cells": len(field.kinds) <= FEW_CELLS,
        "clumps": field.clumped > CLUMPED,
        "soft-focus": field.defocus > SOFT_DEFOCUS,
        "unfamiliar": field.foreign > UNFAMILIAR,
    }
    return SmearCall(stage, probabilities, [flag for flag, raised in doubts.items() if raised])
