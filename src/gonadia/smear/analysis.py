"""One smear from pixels to a call and its evidence."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd

from gonadia.images.base import Image
from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import Model
from gonadia.smear.cells import CELL_TYPES, Field, find_cells
from gonadia.smear.photo import Photo, read_photo
from gonadia.smear.quadrants import judge_quadrants
from gonadia.smear.stage import (
    STAGES,
    UNSCORABLE,
    SmearCall,
    call_by_cells,
    call_smear,
    obstacles,
    smear_features,
)
from gonadia.smear.stager import stager_of
from gonadia.smear.tuning import UNLIKE, tuned_call, tuned_heat
from gonadia.smear.zoom import WORKING_WIDTH_PX

TINY_PX = 60_000


@dataclass(frozen=True)
class SmearAnalysis:
    """`heat` has a coarse map per stage of what spoke for it, unless the field is unscorable."""

    photo: Photo
    field: Field
    call: SmearCall
    heat: dict[str, np.ndarray]

    @property
    def is_counted(self) -> bool:
        """What the network finds in a section or a blur are no cells, so they are not counted."""
        return self.call.stage != UNSCORABLE or self.call.flags == ["no-cells"]

    def cell_table(self) -> pd.DataFrame:
        """A row per counted cell, as a study stores it."""
        field = self.field
        cells = pd.DataFrame(
            np.column_stack([field.xy_px, field.width_px]), columns=["x_px", "y_px", "width_px"]
        )
        cells = cells.round(1).assign(type=np.array(CELL_TYPES)[field.kinds.argmax(axis=1)])
        cells["confidence"] = field.scores.round(3)
        return cells if self.is_counted else cells[:0]


def analyse_smear(image: Image, model: Model, stages: int = 3) -> SmearAnalysis:
    photo, stager = read_photo(image), stager_of(model)
    field = find_cells(photo, model.networks["cells"])
    if "quadrants" in model.networks and not obstacles(field, stager.gates):
        verdict, planes = judge_quadrants(photo.pixels, model.networks["quadrants"])
        call = call_smear(field, stager, dict(zip(STAGES, verdict.tolist(), strict=True)), stages)
        heat = dict(zip(STAGES, planes, strict=True))
    else:
        call = stage_field(field, model, stages)
        heat = _heat(field, model, call) if call.probabilities else {}
    # So few pixels cannot show many cells well, whatever the networks make of them.
    if photo.pixels[..., 0].size < TINY_PX and not call.flags and not model.tuning:
        call = replace(call, flags=["soft-focus"])
    if heat and stages == 4 and "metestrus" not in heat:
        heat["metestrus"] = (heat["diestrus"] + heat["estrus"]) / 2  # leukocytes among cornified cells
    elif stages == 3 and "metestrus" in heat:
        heat["diestrus"] = np.maximum(heat["diestrus"], heat.pop("metestrus"))
    return SmearAnalysis(photo, field, call, heat)


def stage_field(field: Field, model: Model, stages: int) -> SmearCall:
    """By what a lab taught the model, if the field is like the lab's, and else by its cells alone."""
    stager = stager_of(model)
    if model.tuning and (call := tuned_call(field, stager, model.tuning, stages)):
        return call
    call = call_by_cells(field, stager, stages)
    return replace(call, flags=[*call.flags, UNLIKE]) if model.tuning and call.probabilities else call


def _heat(field: Field, model: Model, call: SmearCall) -> dict[str, np.ndarray]:
    heat = dict(zip(STAGES, cell_heat(field, stager_of(model)), strict=True))
    if model.tuning and UNLIKE not in call.flags:
        return tuned_heat(field, model.tuning, heat)
    return heat


def cell_heat(field: Field, classifier: StageClassifier) -> np.ndarray:
    """Return (stages, rows, columns): what each place adds to a stage's score, where it adds.

    A score sums one term per cell type and measure. Each term is shared out among the cells behind it.
    """
    features = smear_features(field)
    shape = field.cover_maps.shape[1:]
    places = tuple((field.xy_px * field.map_scale).astype(int).clip(0, np.array(shape[::-1]) - 1).T[::-1])
    heat = np.zeros((len(STAGES), *shape), np.float32)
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
