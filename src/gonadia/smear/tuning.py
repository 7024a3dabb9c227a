"""Stage a smear by what a lab's labels have added to a model."""

from dataclasses import replace

import cv2
import numpy as np

from gonadia.models.classifier import LOOK, SmearTuning
from gonadia.smear.cells import CELL_TYPES, Field
from gonadia.smear.stage import (
    SmearCall,
    call_smear,
    in_stages,
    obstacles,
    smear_features,
    stage_probabilities,
)
from gonadia.smear.stager import Stager

UNLIKE = "unlike-training"
# The milder flags of each obstacle. Where a lab stages past the obstacle, they would be on every image.
MILDER = {"not-a-smear": ["unfamiliar"], "no-cells": ["few-cells", "transition"], "blurred": ["soft-focus"]}


def verdict_name(stage: str, stages: int) -> str:
    return f"log_p{stages}_{stage}"


def tuning_features(field: Field, stager: Stager) -> dict[str, float]:
    """The verdict of `stager`, the mix and density of cells, and the looks of the image itself."""
    features, verdict = smear_features(field), stage_probabilities(field, stager)
    for stages in (3, 4):
        own = in_stages(field, verdict, stages)
        features |= {verdict_name(stage, stages): float(np.log(p + 0.01)) for stage, p in own.items()}
    densities = np.sqrt(field.kinds.sum(axis=0) / field.area_px)
    features |= {
        f"{name}_density": float(root) * 100 for name, root in zip(CELL_TYPES, densities, strict=True)
    }
    return features | {f"{LOOK}{index}": value for index, value in enumerate(_looks(field).tolist())}


def tuned_call(field: Field, stager: Stager, tuning: SmearTuning, stages: int) -> SmearCall | None:
    """None for a field that is unlike the lab's, or has an obstacle that the lab's had not."""
    features = tuning_features(field, stager)
    waived = tuning.waived if detail(field) >= tuning.min_detail else []
    if obstacles(field, stager.gates, waived) or not tuning.familiar.holds(features):
        return None
    call = call_smear(field, stager, tuning.classifier.probabilities(features), stages)
    usual = [flag for obstacle in waived for flag in MILDER.get(obstacle, [])]
    return replace(call, flags=[flag for flag in call.flags if flag not in usual])


def tuned_heat(field: Field, tuning: SmearTuning, by_cells: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Add to the cells' evidence that of each look, whose term is shared out among the places behind it."""
    classifier, names = tuning.classifier, [f"{LOOK}{index}" for index in range(len(field.look_maps))]
    weights = np.array([classifier.weights.get(name, [0] * len(classifier.classes)) for name in names])
    steps = _looks(field) - [classifier.centres.get(name, 0) for name in names]
    terms = (weights - weights.mean(axis=1, keepdims=True)) * steps[:, None]
    shares = field.look_maps / (field.look_maps.sum(axis=(1, 2), keepdims=True) + 1e-9)
    heat = {}
    for stage, plane in zip(classifier.classes, np.tensordot(terms, shares, (0, 0)), strict=True):
        cells = by_cells.get(stage, (by_cells["diestrus"] + by_cells["estrus"]) / 2)
        spread = cv2.resize(plane.astype(np.float32), cells.shape[::-1]) * plane.size / cells.size
        heat[stage] = (cells + spread).clip(0)
    return heat


def detail(field: Field) -> float:
    """How unevenly fine contrast is spread. Empty glass has none, and noise has it everywhere."""
    plain, weighted = field.look_maps[[0, len(field.look_maps) // 2]].mean(axis=(1, 2))
    return float(np.sqrt(max(plain * (weighted - plain), 0)))


def _looks(field: Field) -> np.ndarray:
    return np.sqrt(field.look_maps.mean(axis=(1, 2)))
