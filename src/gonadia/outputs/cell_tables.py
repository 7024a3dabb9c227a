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
    """`cells` are from `ReviewedSlide.cell_batches`. `names` has the slide's `file`, `animal` and `group`."""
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
    """What the tables and figures need of each marker, in a form that can be stored as JSON.

    `counts` has rows of stage, type, cells, positive cells and mean intensity. `doubles` has, for each
    later marker, the cells of those rows that are positive for both. `by_tubule` has pairs of a tubule and
    its positive cells.
    """
    if not markers:
        return []
    names = [name for marker in markers for name in intensity_columns(marker.channel, marker.region)]
    cells = pd.concat([batch[["tubule", "type", *names]] for batch in batches], ignore_index=True)
    stages = {call.tubule: call.stage for call in calls if not call.excluded and call.counts}
    pools = [cells.tubule.map(stages).astype(object), cells["type"].astype(object)]
    every = pd.MultiIndex.from_product([[*protocol.stages, UNSTAGED], protocol.types])
    judged = [marker for marker in markers if marker.threshold is not None]

    def summed(values: pd.Series) -> list:
        return values.groupby(pools).sum().reindex(every, fill_value=0).tolist()

    def facts(marker: Marker) -> Row:
        means, positive = marker.means(cells).astype(float), marker.positive(cells)
        rows = zip(every, summed(means.notna()), summed(positive), summed(means), strict=True)
        by_tubule = positive[means.notna() & pools[0].notna()].groupby(cells.tubule).sum()
        later = [other for other in judged if other.key > marker.key and marker in judged]
        counts = [(*key, n, hits, float(f"{total / n:.6g}") if n else None) for key, n, hits, total in rows]
        return {
            "marker": asdict(marker),
            "counts": counts,
            "doubles": {other.name: summed(positive & other.positive(cells)) for other in later},
            "by_tubule": [(int(number), n) for number, n in by_tubule.items() if marker in judged],
            "histogram": _histogram(means.dropna().to_numpy(), marker.threshold or 0),
        }

    return list(map(facts, markers))


def _histogram(means: np.ndarray, threshold: float) -> Row:
    low = float(means.min(initial=0))
    high = 1.1 * max(1e-9, threshold, float(np.percentile(means, 99.9)) if len(means) else 1)
    counts, _ = np.histogram(means.clip(max=high), HISTOGRAM_BINS, (low, high))
    dim = float(np.percentile(means, 10)) if len(means) else None  # it follows the exposure
    return {"low": low, "high": high, "counts": counts.tolist(), "dim": dim}
