"""The rows that nuclei have in the tables, and their sums for each marker."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from gonadia.study.database import Row
from gonadia.study.records import TubuleRecord
from gonadia.testis.cell_table import rays_of
from gonadia.testis.intensities import intensity_columns
from gonadia.testis.markers import Marker
from gonadia.testis.nucleus_shapes import shape_measures
from gonadia.testis.protocol import UNSTAGED, Protocol

HISTOGRAM_BINS = 80
CELL_COLUMNS = [
    *("cell", "tubule", "x_px", "y_px", "area_um2", "depth", "depth_um", "type", "raw_type", "confidence"),
]


def cell_table(
    cells: pd.DataFrame, calls: Sequence[TubuleRecord], markers: Sequence[Marker], names: Row
) -> pd.DataFrame:
    """`cells` are a batch of `reviewed_cells`. `names` has the slide's `file`, `animal` and `group`."""
    texts = {name: pd.Series(text, cells.index, "string") for name, text in names.items()}
    table = cells.filter(CELL_COLUMNS)
    table.insert(0, "file", texts.pop("file"))
    for marker in markers:
        table = table.assign(**marker.columns(cells))
    return table.assign(
        model_type=cells.model_type,
        reviewed=cells.reviewed,
        stage=cells.tubule.map({call.tubule: call.stage for call in calls}).astype("string"),
        excluded=~cells.tubule.isin([call.tubule for call in calls if not call.excluded]),
        **shape_measures(rays_of(cells)),
        nuclear_intensity=cells.get("nuclear_intensity", np.nan),
        **texts,
    )


def marker_facts(
    batches: Iterable[pd.DataFrame],
    calls: Sequence[TubuleRecord],
    markers: Sequence[Marker],
    protocol: Protocol,
) -> list[Row]:
    """Each marker's fields, its `histogram`, and its `counts`.

    Those are rows of stage, type, cells, positive cells and mean intensity.
    """
    if not markers:
        return []
    names = [name for marker in markers for name in intensity_columns(marker.channel, marker.region)]
    cells = pd.concat([batch[["tubule", "type", *names]] for batch in batches], ignore_index=True)
    return [_marker_summary(protocol, calls, cells, marker) for marker in markers]


def _marker_summary(
    protocol: Protocol, calls: Sequence[TubuleRecord], cells: pd.DataFrame, marker: Marker
) -> Row:
    stages = cells.tubule.map({call.tubule: call.stage for call in calls if not call.excluded})
    means = marker.means(cells).dropna()
    measured = pd.DataFrame({"positive": marker.positive(cells), "mean": means.astype(float)}).loc[
        means.index
    ]
    groups = measured.groupby([stages.astype(object), cells["type"].astype(object)])
    every = pd.MultiIndex.from_product([[*protocol.stages, UNSTAGED], protocol.types])
    counts = groups.agg(n=("mean", "size"), positive=("positive", "sum"), mean=("mean", "mean"))
    return {
        "marker": asdict(marker),
        "counts": [
            (*key, int(n), int(positive), float(f"{mean:.6g}") if n else None)
            for key, n, positive, mean in counts.reindex(every, fill_value=0).itertuples()
        ],
        "histogram": _histogram(means.to_numpy(float), marker.threshold or 0),
    }


def _histogram(means: np.ndarray, threshold: float) -> Row:
    low = float(means.min(initial=0))
    high = 1.1 * max(1e-9, threshold, float(np.percentile(means, 99.9)) if len(means) else 1)
    counts, _ = np.histogram(means.clip(max=high), HISTOGRAM_BINS, (low, high))
    return {"low": low, "high": high, "counts": counts.tolist()}
