"""The model's calls on one input, indexed so that a place or an object costs no pass over the slide."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from scipy.spatial import KDTree

from gonadia.corrections.log import Kind
from gonadia.smear.stage import FOUR_STAGES, UNSCORABLE
from gonadia.study.store import Input, Row, Study
from gonadia.testis.protocol import UNSTAGED, Protocol
from gonadia.testis.retyping import types_in_stage

Bounds = tuple[float, float, float, float]  # left, top, right, bottom, in pixels
CONDITIONS = ["normal", "depleted", "sertoli-only"]


class ModelCalls:
    """`calls` go by tubule number; a smear's is number 0. Cells are read when they are first needed."""

    def __init__(self, entry: Input, calls: list[Row], read_cells: Callable[[], pd.DataFrame]) -> None:
        self.entry, self._read_cells = entry, read_cells
        self.calls = {call.get("tubule", 0): call for call in calls}
        self.kind: Kind = "smear" if entry.job == "smear" else "tubule"
        self.um_per_px: float = entry.facts["um_per_px"] or 1.0
        self._types_by_stage: dict[str, np.ndarray] = {}

    @classmethod
    def of(cls, study: Study, entry: Input, read_cells: Callable[[], pd.DataFrame] | None = None) -> Self:
        calls = study.calls("smears" if entry.job == "smear" else "tubules", entry)
        return cls(entry, calls, read_cells or partial(study.cells, entry))

    @cached_property
    def protocol(self) -> Protocol:
        return self.entry.protocol

    def choices(self, kind: Kind, field: str) -> list:
        """The values that a field may take, or none if this input has no such field."""
        if self.kind == "smear":
            return [*FOUR_STAGES, UNSCORABLE] if (kind, field) == ("smear", "stage") else []
        fields: dict[tuple[str, str], list] = {
            ("tubule", "stage"): [*self.protocol.stages, UNSTAGED],
            ("tubule", "condition"): CONDITIONS,
            ("tubule", "excluded"): [False, True],
            ("cell", "type"): self.protocol.types,
        }
        return fields.get((kind, field), [])

    @cached_property
    def outlines(self) -> dict[int, shapely.Polygon]:
        return {number: shapely.from_wkb(call["outline"]) for number, call in self.calls.items()}

    @cached_property
    def _outline_index(self) -> tuple[np.ndarray, shapely.STRtree]:
        return np.array(list(self.outlines), int), shapely.STRtree(list(self.outlines.values()))

    def tubules_at(self, place: shapely.Geometry, within_px: float = 0) -> list[int]:
        numbers, tree = self._outline_index
        return sorted(numbers[tree.query(place, "dwithin", within_px)].tolist())

    @cached_property
    def landmarks(self) -> KDTree:
        """The centres of a slide's tubules, or of a smear's cells."""
        if self.kind == "smear":
            return self.cell_index
        return KDTree(np.reshape([(call["x_px"], call["y_px"]) for call in self.calls.values()], (-1, 2)))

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
    def cell_count(self) -> int:
        return sum(sum(call["counts"].values()) for call in self.calls.values())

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
