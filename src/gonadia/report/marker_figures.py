"""How a marker was measured and judged: in sentences, and as its cells' intensities beside the threshold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gonadia.drawing.colours import Colour, as_hex
from gonadia.report.charts import marks
from gonadia.report.charts.chart import COLUMN_MM, INK, Canvas, Chart
from gonadia.report.wording import counted
from gonadia.study.store import Row
from gonadia.testis.intensities import COVERAGE, RING_UM
from gonadia.testis.markers import Marker

BACKGROUNDS_DIFFER = 2  # times, from which one threshold may not suit all slides


def histogram_chart(
    by_file: Mapping[str, Row], groups: Mapping[str, str], colours: Mapping[str, Colour]
) -> Chart:
    """Each slide's histogram of one marker. `by_file` has each slide's facts, and `groups` its group."""
    parts, name = [], next(iter(by_file.values()))["marker"]["name"]
    for file, facts in by_file.items():
        histogram, threshold = facts["histogram"], facts["marker"]["threshold"]
        edges = np.linspace(histogram["low"], histogram["high"], len(histogram["counts"]) + 1)
        middles = [float(f"{middle:.5g}") for middle in (edges[1:] + edges[:-1]) / 2]
        bins = pd.DataFrame({"intensity": middles, "n_cells": histogram["counts"], "threshold": threshold})
        parts.append(bins.astype({"threshold": float}).assign(file=file, group=groups[file]))
    caption = "A line is a slide, and a dashed line a threshold. The brightest cells share the last bin."

    def draw(figure: Canvas, table: pd.DataFrame) -> None:
        """Heights are logarithmic, so that a rare positive type shows beside the rest."""
        axes = figure.subplots()
        for (_, group), bins in table.groupby(["file", "group"], sort=False):
            axes.step(bins.intensity, bins.n_cells, where="mid", color=as_hex(colours[group]), linewidth=0.6)
        for threshold in table.threshold.dropna().unique():
            axes.axvline(threshold, color=INK, linestyle="--", linewidth=0.7)
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params(axis="x", nbins=5)
        axes.set(ylim=(0, None), ylabel="Cells")
        axes.set_xlabel(f"{marks.wrapped(name, 24, 1)} intensity, grey levels")
        marks.legend(figure, colours)

    return Chart(f"{name}: intensity of the cells", caption, pd.concat(parts), draw, (COLUMN_MM, 48))


def marker_method(by_file: Mapping[str, Row]) -> str:
    """How one marker was measured and judged, in sentences."""
    markers = [Marker(**facts["marker"]) for facts in by_file.values()]
    first, thresholds = markers[0], sorted({own.threshold for own in markers if own.threshold is not None})
    region = "each nucleus" if first.region == "nucleus" else f"a ring of {RING_UM:g} µm around each nucleus"
    text = (
        f"{first.name} was measured in {counted(len(markers), 'slide')}, as the mean grey level of "
        f"{region}, with no background taken off. That assumes like staining and exposure throughout. "
    )
    dim = pd.Series({file: facts["histogram"]["dim"] for file, facts in by_file.items()}, dtype=float)
    if dim.max() > BACKGROUNDS_DIFFER * max(dim.min(), max(thresholds, default=0) / 10):
        high, low = (f"at {dim[file]:.3g} in {file}" for file in (dim.idxmax(), dim.idxmin()))
        text += f"Check this: the dim cells are {high}, and {low}. "
    if not thresholds:
        return text + "No slide had a group of brighter cells, so no cell was judged."
    text += (
        "A cell was positive if its mean was above the threshold, "
        f"and {COVERAGE[first.region]:.0%} of its pixels were above half of it. "
    )
    if len(thresholds) > 1:
        return text + f"The slides had different thresholds, from {thresholds[0]:g} to {thresholds[-1]:g}."
    how = "chosen automatically, as the median of the levels that part dim from bright cells in each slide"
    how = how if all(marker.automatic for marker in markers) else "set by the investigator"
    return text + f"The threshold was {thresholds[0]:g} for every slide, {how}."
