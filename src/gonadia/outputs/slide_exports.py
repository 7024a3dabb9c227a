"""Keep each slide's own files, and what the tables need of its cells, in step with its calls.

A slide may hold a million cells. They are read when its calls have changed, and at no other time.
"""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from gonadia import __version__
from gonadia.annotations import qupath
from gonadia.corrections.reviewed import reviewed_cell_batches, reviewed_markers, reviewed_tubules, revision
from gonadia.drawing.stage_map import reviewed_map
from gonadia.outputs.call_rows import tubule_row
from gonadia.paths import TABLES
from gonadia.pipeline.markers import draw_marker_overlays
from gonadia.study.parquet import as_arrow, write_parquet
from gonadia.study.records import SlideInput, TubuleRecord
from gonadia.study.store import Row, Study
from gonadia.testis.intensities import intensity_columns
from gonadia.testis.markers import Marker
from gonadia.testis.protocol import UNSTAGED

HISTOGRAM_BINS = 80
CELL_COLUMNS = [
    "cell",
    "tubule",
    "x_px",
    "y_px",
    "area_um2",
    "depth",
    "depth_um",
    "type",
    "raw_type",
    "confidence",
]


@dataclass(frozen=True)
class SlideExport:
    """Each of `markers` has the marker's fields, its `histogram`, and its `counts`.

    Those are rows of stage, type, cells, positive cells and mean intensity.
    """

    entry: SlideInput
    tubule_rows: list[Row]
    markers: list[Row]


def publish_slide(study: Study, entry: SlideInput) -> SlideExport:
    wanted, cell_file = f"{__version__} {revision(study, entry)}", f"{TABLES}/cells/{entry.name}.parquet"
    stored = study.db.get("SELECT facts FROM published WHERE input = ? AND revision = ?", entry.id, wanted)
    if stored and all(
        (study.folder / file).is_file() for file in [cell_file, *qupath.export_names(entry.name)]
    ):
        return SlideExport(entry, **stored[0]["facts"])
    earlier = study.db.get("SELECT revision FROM published WHERE input = ?", entry.id)
    have_changed = any(not row["revision"].endswith(revision(study, entry)) for row in earlier)
    study.db.execute("DELETE FROM published WHERE input = ?", (entry.id,))
    calls, markers = reviewed_tubules(study, entry), reviewed_markers(study, entry)
    with study.writing(cell_file) as scratch:
        tables = (_cell_table(entry, cells, markers) for cells in reviewed_cell_batches(study, entry))
        write_parquet(scratch, map(as_arrow, tables))
    facts = {
        "tubule_rows": [tubule_row(call, entry.um_per_px) for call in calls],
        "markers": _marker_facts(study, entry, calls, markers),
    }
    qupath.write_exports(study, entry, calls, reviewed_cell_batches(study, entry))
    draw_marker_overlays(study, entry, have_changed)
    picture = reviewed_map(entry, study.preview(entry), calls)
    study.db.put("published", {"input": entry.id, "revision": wanted, "facts": facts, "picture": picture})
    return SlideExport(entry, **facts)


def stage_map(study: Study, entry: SlideInput) -> bytes:
    """The JPEG that `publish_slide` drew."""
    return study.db.get("SELECT picture FROM published WHERE input = ?", entry.id)[0]["picture"]


def _cell_table(entry: SlideInput, cells: pd.DataFrame, markers: list[Marker]) -> pd.DataFrame:
    table = cells.filter(CELL_COLUMNS)
    table.insert(0, "file", pd.Series(entry.file, table.index, "string"))
    for marker in markers:
        means, positive = marker.means(cells), marker.positive(cells)
        table[f"{marker.name}_mean"] = means
        # Nothing was measured on a cell that a person added.
        table[f"{marker.name}_positive"] = positive.astype("boolean").mask(means.isna())
    return table.assign(model_type=cells.model_type, reviewed=cells.reviewed)


def _marker_facts(
    study: Study, entry: SlideInput, calls: list[TubuleRecord], markers: list[Marker]
) -> list[Row]:
    if not markers:
        return []
    names = [name for marker in markers for name in intensity_columns(marker.channel, marker.region)]
    batches = reviewed_cell_batches(study, entry)
    cells = pd.concat([batch[["tubule", "type", *names]] for batch in batches], ignore_index=True)
    return [_marker_summary(entry, calls, cells, marker) for marker in markers]


def _marker_summary(entry: SlideInput, calls: list[TubuleRecord], cells: pd.DataFrame, marker: Marker) -> Row:
    stages = cells.tubule.map({call.tubule: call.stage for call in calls if not call.excluded})
    means = marker.means(cells).dropna()
    measured = pd.DataFrame({"positive": marker.positive(cells), "mean": means.astype(float)}).loc[
        means.index
    ]
    groups = measured.groupby([stages.astype(object), cells["type"].astype(object)])
    every = pd.MultiIndex.from_product([[*entry.protocol.stages, UNSTAGED], entry.protocol.types])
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
