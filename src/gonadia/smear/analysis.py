"""One smear from pixels to a call and its evidence."""

from dataclasses import dataclass

import cv2
import numpy as np

from gonadia.images.base import Image
from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import Model
from gonadia.smear.cells import CELL_TYPES, WORKING_WIDTH_PX, Field, find_cells
from gonadia.smear.photo import Photo, read_photo
from gonadia.smear.quadrants import judge_quadrants
from gonadia.smear.stage import (
    STAGES,
    UNSCORABLE,
    SmearCall,
    call_smear,
    obstacles,
    smear_features,
    stage_probabilities,
)


@dataclass(frozen=True)
class SmearAnalysis:
    """`heat` has a coarse map per stage of what spoke for it, unless the field is unscorable."""

    photo: Photo
    field: Field
    call: SmearCall
    heat: dict[str, np.ndarray]


def analyse_smear(image: Image, model: Model, stages: int = 3) -> SmearAnalysis:
    photo = read_photo(image)
    field = find_cells(photo, model.networks["cells"])
    if reasons := obstacles(field):
        return SmearAnalysis(photo, field, SmearCall(UNSCORABLE, {}, reasons), {})
    if "quadrants" in model.networks:
        verdict, heat = judge_quadrants(photo.pixels, model.networks["quadrants"])
        probabilities = dict(zip(STAGES, verdict.tolist(), strict=True))
    else:
        probabilities, heat = (
            stage_probabilities(field, model.classifier),
            cell_heat(field, model.classifier),
        )
    maps = dict(zip(STAGES, heat, strict=True))
    if stages == 4:
        maps["metestrus"] = (maps["diestrus"] + maps["estrus"]) / 2  # leukocytes among cornified cells
    return SmearAnalysis(photo, field, call_smear(field, probabilities, stages), maps)


def cell_heat(field: Field, classifier: StageClassifier) -> np.ndarray:
    """Return (stages, rows, columns): what each place adds to a stage's score, where it adds.

    A score sums one term per cell type and measure. Each term is shared out among the cells behind it.
    """
    features = smear_features(field)
    shape = field.cover_maps.shape[1:]
    places = tuple((field.xy_px * field.map_scale).astype(int).clip(0, np.array(shape[::-1]) - 1).T[::-1])
    heat = np.zeros((len(STAGES), *shape), np.float32)
    for kind, name in enumerate(CELL_TYPES):
        counted = np.zeros(shape, np.float32)
        np.add.at(counted, places, field.kinds[:, kind])
        for feature, amount in ((f"{name}_count", counted), (f"{name}_cover", field.cover_maps[kind])):
            weights = np.array(classifier.weights[feature], np.float32)
            term = (weights - weights.mean()) * features[feature]
            heat += term[:, None, None] * (amount / max(float(amount.sum()), 1e-6))
    return np.array([cv2.GaussianBlur(plane, (0, 0), WORKING_WIDTH_PX[1] / 12) for plane in heat]).clip(0)
