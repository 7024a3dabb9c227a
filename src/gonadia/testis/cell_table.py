"""The table of a slide's cells. A slide may hold millions, so it is made and read in batches."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gonadia.testis.features import type_probabilities
from gonadia.testis.intensities import IntensityMeter
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import Protocol
from gonadia.testis.retyping import types_in_stage
from gonadia.testis.spill import Spill, rows_by_group
from gonadia.testis.staging import TubuleCall


class CellBatches:
    """Iterating gives each batch as a table and its nuclei, row for row. A tubule lies in one batch.

    With a `meter`, the tables also have each channel's intensities, once it has measured them.
    """

    def __init__(self, protocol: Protocol, um_per_px: float, meter: IntensityMeter | None) -> None:
        self._protocol, self._um_per_px, self.meter = protocol, um_per_px, meter
        self._batches: Spill[tuple[pd.DataFrame, Nuclei]] = Spill()
        self.count = 0

    def add(self, nuclei: Nuclei, calls: Sequence[TubuleCall]) -> None:
        """Number and type `nuclei`, whose `tubule` is an index into `calls`."""
        table = _cell_table(nuclei, calls, self._protocol, self._um_per_px, self.count + 1)
        batch = len(self._batches.groups())
        self._batches.add(batch, (table, nuclei))
        if self.meter:
            self.meter.add(batch, nuclei)
        self.count += len(nuclei)

    def nuclei(self) -> Iterator[Nuclei]:
        """Each batch's nuclei alone."""
        return (self._batches.parts(batch)[0][1] for batch in self._batches.groups())

    def __iter__(self) -> Iterator[tuple[pd.DataFrame, Nuclei]]:
        for batch in self._batches.groups():
            ((table, nuclei),) = self._batches.parts(batch)
            yield table.join(self.meter.table(batch)) if self.meter else table, nuclei


def _cell_table(
    nuclei: Nuclei, calls: Sequence[TubuleCall], protocol: Protocol, um_per_px: float, first_number: int
) -> pd.DataFrame:
    names, placed = np.array(protocol.types, object), type_probabilities(nuclei, protocol)
    anytime = placed * [name not in protocol.only_in for name in protocol.types]
    choices = pd.DataFrame(
        {"placed_type": names[placed.argmax(axis=1)], "anytime_type": names[anytime.argmax(axis=1)]}
    )
    types, depth = np.empty(len(nuclei), object), np.empty(len(nuclei))
    stages = np.array([call.stage for call in calls], object)[nuclei.tubule]
    for stage, rows in choices.groupby(stages).indices.items():
        types[rows] = types_in_stage(choices.iloc[rows], str(stage), protocol)
    for _, rows in rows_by_group(nuclei.tubule):
        depth[rows] = nuclei.depth_um[rows] / max(np.percentile(nuclei.depth_um[rows], 95), 20)
    kinds = pd.Index(names).get_indexer(types)
    table = {
        "cell": np.arange(len(kinds)) + first_number,
        "tubule": nuclei.tubule + 1,
        "x_px": nuclei.xy_um[:, 0] / um_per_px,
        "y_px": nuclei.xy_um[:, 1] / um_per_px,
        "area_um2": nuclei.area_um2.astype(float),
        "depth": depth.clip(max=1),
        "depth_um": nuclei.depth_um,
        "type": pd.array(names[kinds], "string"),
        "raw_type": pd.array(names[nuclei.probabilities.argmax(axis=1)], "string"),
        "confidence": nuclei.probabilities[np.arange(len(kinds)), kinds].astype(float),
    }
    return (
        pd.DataFrame(table)
        .join(choices.astype("string"))
        .round({"x_px": 2, "y_px": 2, "area_um2": 2, "depth": 3, "depth_um": 2, "confidence": 3})
    )
