"""Analyse one smear, from its pixels to a stage and the evidence for it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gonadia.images.base import Image
from gonadia.models.folder import Model
from gonadia.smear.call import UNLIKE, SmearCall, call_field
from gonadia.smear.cells import CELL_TYPES, Field, find_cells
from gonadia.smear.heat import Heat, field_heat, heat_in_stages
from gonadia.smear.photo import Photo, read_photo
from gonadia.smear.quadrants import judge_quadrants
from gonadia.smear.stage import STAGES, UNSCORABLE
from gonadia.smear.stager import stager_of


@dataclass(frozen=True)
class SmearAnalysis:
    """`heat` has a coarse map per stage of what spoke for it, unless the field is unscorable."""

    photo: Photo
    field: Field
    call: SmearCall
    heat: Heat

    @property
    def is_counted(self) -> bool:
        """Whether the cells are counted. In a blur or a tissue section, the network's finds are not cells."""
        return self.call.stage != UNSCORABLE or self.call.flags == ["no-cells"]

    def cell_table(self) -> pd.DataFrame:
        """A row per counted cell, as a study stores it."""
        field = self.field
        x_px, y_px, width_px = np.column_stack([field.xy_px, field.width_px]).round(1).T
        types, confidence = np.array(CELL_TYPES)[field.kinds.argmax(axis=1)], field.scores.round(3)
        cells = pd.DataFrame(
            {"x_px": x_px, "y_px": y_px, "width_px": width_px, "type": types, "confidence": confidence}
        )
        return cells if self.is_counted else cells[:0]


def analyse_photo(image: Image, model: Model, stages: int = 3) -> SmearAnalysis:
    photo, stager = read_photo(image), stager_of(model)
    field = find_cells(photo, model.networks["cells"])
    verdict, heat = None, {}
    if "quadrants" in model.networks:
        probabilities, planes = judge_quadrants(photo.pixels, model.networks["quadrants"])
        verdict = dict(zip(STAGES, probabilities.tolist(), strict=True))
        heat = dict(zip(STAGES, planes, strict=True))
    call = call_field(field, stager, stages, model.tuning, verdict)
    if call.stage == UNSCORABLE:
        return SmearAnalysis(photo, field, call, {})
    heat = heat or field_heat(field, stager, None if UNLIKE in call.flags else model.tuning)
    return SmearAnalysis(photo, field, call, heat_in_stages(heat, stages))
