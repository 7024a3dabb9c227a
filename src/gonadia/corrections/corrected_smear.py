"""A smear's call with a person's corrections applied."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from scipy.spatial import KDTree

from gonadia.corrections.anchors import Landmarks
from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.log import WHOLE_IMAGE, Correction, Kind, with_stage
from gonadia.study.records import SmearInput, SmearRecord
from gonadia.study.store import Study

LANDMARKS, LANDMARK_REACH_PX = 16, 2


class CorrectedSmear(CorrectedImage):
    """Only a smear's stage can be corrected. `read_cells` gives the model's cells."""

    entry: SmearInput

    def __init__(self, study: Study, entry: SmearInput, read_cells: Callable[[], pd.DataFrame]) -> None:
        self.call, self.read_cells = study.smear_call(entry), read_cells
        super().__init__(study, entry)

    def calls(self) -> list[tuple[int, SmearRecord]]:
        return [(WHOLE_IMAGE, self.call)]

    def stage_call(self, number: int) -> SmearRecord:
        return self.call

    def has(self, kind: Kind, number: int) -> bool:
        return (kind, number) == (self.entry.staged_object, WHOLE_IMAGE)

    def value(self, kind: Kind, number: int, field: str) -> Any:
        return self.call.stage

    def _landmarks(self) -> Landmarks:
        centres = KDTree(self.read_cells()[["x_px", "y_px"]].to_numpy(float), balanced_tree=False)
        return Landmarks(centres, LANDMARKS, LANDMARK_REACH_PX)

    def _apply(self, row: Correction, number: int) -> None:
        self.call = with_stage(self.call, row)

    def _find_again(self, row: Correction) -> int | None:
        return WHOLE_IMAGE if self._is_same_picture(row) else None
