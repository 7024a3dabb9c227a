"""The model's calls on one slide, indexed so that finding an object costs no pass over the slide."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from scipy.spatial import KDTree

from gonadia.models.classifier import StageClassifier
from gonadia.study.records import SlideInput, TubuleRecord
from gonadia.testis.retyping import types_in_stage

Bounds = tuple[float, float, float, float]  # left, top, right, bottom, in pixels


class ModelCalls:
    """`calls` go by tubule number. Cells are read when they are first needed."""

    def __init__(
        self, entry: SlideInput, calls: list[TubuleRecord], read_cells: Callable[[], pd.DataFrame]
    ) -> None:
        self.entry, self._read_cells = entry, read_cells
        self.protocol, self.um_per_px = entry.protocol, entry.um_per_px
        self.calls = {call.tubule: call for call in calls}
        self.outlines = {call.tubule: call.outline for call in calls}
        self._types_by_stage: dict[str, np.ndarray] = {}

    @cached_property
    def classifier(self) -> StageClassifier | None:
        """None for a slide that was analysed before studies kept it."""
        stored = self.entry.stage_classifier
        return StageClassifier(**stored) if stored else None

    @cached_property
    def _outline_index(self) -> tuple[np.ndarray, shapely.STRtree]:
        return np.array(list(self.outlines), int), shapely.STRtree(list(self.outlines.values()))

    def tubules_at(self, place: shapely.Geometry, within_px: float = 0) -> list[int]:
        numbers, tree = self._outline_index
        return sorted(numbers[tree.query(place, "dwithin", within_px)].tolist())

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Cell `n` of a slide is row `n - 1`."""
        cells = self._read_cells()
        for name in cells.select_dtypes("string"):
            # Arrow joins a column's chunks to take even one row, which is a pass over the slide.
            if isinstance(texts := pa.array(cells[name]), pa.ChunkedArray):
                cells[name] = pd.array(texts.combine_chunks(), cells[name].dtype)
        return cells

    @cached_property
    def cell_xy(self) -> np.ndarray:
        return self.cells[["x_px", "y_px"]].to_numpy(float)

    @cached_property
    def cell_tubules(self) -> np.ndarray:
        return self.cells.tubule.to_numpy(int)

    @cached_property
    def cell_index(self) -> KDTree:
        return KDTree(self.cell_xy, balanced_tree=False)

    def rows_within(self, bounds: Bounds) -> np.ndarray:
        low, high = np.reshape(bounds, (2, 2))
        square = self.cell_index.query_ball_point((low + high) / 2, (high - low).max() / 2, p=np.inf)
        rows = np.sort(np.array(square, int))
        return rows[((self.cell_xy[rows] >= low) & (self.cell_xy[rows] <= high)).all(axis=1)]

    @cached_property
    def _typings(self) -> tuple[np.ndarray, pd.DataFrame]:
        """The few distinct ways in which cells were typed, and which of them each cell has."""
        typed = self.cells.filter(["type", "placed_type", "anytime_type"])
        codes = typed.groupby(list(typed), sort=False).ngroup().to_numpy()
        return codes, typed.iloc[np.unique(codes, return_index=True)[1]]

    def cell_types(self, rows: np.ndarray, stage: str | None = None) -> np.ndarray:
        """The types at `rows` as they were called, or as they would be in a tubule at `stage`."""
        codes, typings = self._typings
        if (key := stage or "") not in self._types_by_stage:
            self._types_by_stage[key] = (
                types_in_stage(typings, stage, self.protocol) if stage else typings["type"].to_numpy(object)
            )
        return self._types_by_stage[key][codes[rows]]
