"""The report's charts, as SVG. Templates draw them; this works out where things go."""

import numpy as np
import pandas as pd

from gonadia.report.colours import Colour
from gonadia.report.templating import render
from gonadia.testis.markers import Marker


def stacked_bars(title: str, values: pd.DataFrame, colours: dict[str, Colour]) -> str:
    """A bar per row of `values`, with a segment per column. A row without values has no bar."""
    values = values.dropna(how="all").fillna(0)
    longest = max(float(values.sum(axis=1).max()), 1e-9) if len(values) else 1
    rows = [
        {
            "label": label,
            "total": row.sum(),
            "segments": zip(row.index, row, (row.cumsum() - row) / longest, row / longest, strict=True),
        }
        for label, row in values.iterrows()
    ]
    return render(
        "bars.svg", title=title, rows=rows, colours={name: colours[name] for name in values.columns}
    )


def percent_grid(title: str, percents: pd.DataFrame) -> str:
    """A cell per row and column of `percents`, darker the higher it is."""
    rows = {label: [None if pd.isna(value) else value for value in row] for label, row in percents.iterrows()}
    return render("grid.svg", title=title, columns=list(percents.columns), rows=rows)


def marker_histogram(marker: Marker, means: np.ndarray) -> str:
    """Heights are logarithmic, so that a rare positive type shows beside the rest."""
    marks = [] if marker.threshold is None else [marker.threshold]
    low = min([0, *marks, float(means.min(initial=0))])
    high = max([1e-9, *marks, float(np.percentile(means, 99.9)) if len(means) else 1]) * 1.1
    heights = np.log1p(np.histogram(means.clip(max=high), 80, (low, high))[0])
    places = [(mark - low) / (high - low) for mark in marks]
    return render(
        "histogram.svg",
        marker=marker,
        heights=heights / max(heights.max(), 1),
        places=places,
        low=low,
        high=high,
    )
