"""Map where a field speaks for each stage."""

import cv2
import numpy as np

from gonadia.models.classifier import LOOK, SmearTuning, StageClassifier
from gonadia.smear.cells import CELL_TYPES, Field
from gonadia.smear.stage import STAGES, smear_features
from gonadia.smear.tuning import looks
from gonadia.smear.zoom import WORKING_WIDTH_PX

Heat = dict[str, np.ndarray]  # a coarse map for each stage


def field_heat(field: Field, classifier: StageClassifier, tuning: SmearTuning | None) -> Heat:
    """The evidence of the cells, and of the looks that `tuning` weighs."""
    heat = dict(zip(classifier.classes, _cell_heat(field, classifier), strict=True))
    return _tuned_heat(field, tuning, heat) if tuning else heat


def heat_in_stages(heat: Heat, stages: int) -> Heat:
    """Convert maps to three or four stages. A metestrus that is missing mixes diestrus and estrus."""
    if len(heat) == stages:
        return heat
    if stages == 4:
        return heat | {"metestrus": (heat["diestrus"] + heat["estrus"]) / 2}
    return {name: heat[name] for name in STAGES} | {
        "diestrus": np.maximum(heat["diestrus"], heat["metestrus"])
    }


def _cell_heat(field: Field, classifier: StageClassifier) -> np.ndarray:
    """Return (stages, rows, columns): what each place adds to a stage's score, where it adds.

    A score sums one term per cell type and measure. Each term is shared out among the cells behind it.
    """
    features = smear_features(field)
    shape = field.cover_maps.shape[1:]
    places = tuple((field.xy_px * field.map_scale).astype(int).clip(0, np.array(shape[::-1]) - 1).T[::-1])
    heat = np.zeros((len(classifier.classes), *shape), np.float32)
    for kind, name in enumerate(CELL_TYPES):
        amounts = {"cover": field.cover_maps[kind]}
        for measure, say in (("count", 1), ("sure", field.sureness), ("unmistakable", field.unmistakable)):
            amounts[measure] = np.zeros(shape, np.float32)
            np.add.at(amounts[measure], places, field.kinds[:, kind] * say)
        for measure, amount in amounts.items():
            used = [feature for feature in classifier.weights if feature.startswith(f"{name}_{measure}")]
            if used:
                term = np.array([features[f] for f in used]) @ [classifier.weights[f] for f in used]
                term = (term - term.mean()).astype(np.float32)
                heat += term[:, None, None] * (amount / max(float(amount.sum()), 1e-6))
    return np.array([cv2.GaussianBlur(plane, (0, 0), WORKING_WIDTH_PX[1] / 12) for plane in heat]).clip(0)


def _tuned_heat(field: Field, tuning: SmearTuning, by_cells: Heat) -> Heat:
    """Add to the cells' evidence that of each look, whose term is shared out among the places behind it."""
    classifier, names = tuning.classifier, [f"{LOOK}{index}" for index in range(len(field.look_maps))]
    weights = np.array([classifier.weights.get(name, [0] * len(classifier.classes)) for name in names])
    steps = looks(field) - [classifier.centres.get(name, 0) for name in names]
    terms = (weights - weights.mean(axis=1, keepdims=True)) * steps[:, None]
    shares = field.look_maps / (field.look_maps.sum(axis=(1, 2), keepdims=True) + 1e-9)
    heat, by_cells = {}, heat_in_stages(by_cells, len(classifier.classes))
    for stage, plane in zip(classifier.classes, np.tensordot(terms, shares, (0, 0)), strict=True):
        cells = by_cells[stage]
        spread = cv2.resize(plane.astype(np.float32), cells.shape[::-1]) * plane.size / cells.size
        heat[stage] = (cells + spread).clip(0)
    return heat
