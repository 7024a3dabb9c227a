"""An antibody's profile by cell type and stage, and its cells' intensities beside the threshold."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gonadia.drawing.colours import Colour, as_hex, colours_for
from gonadia.report.charts import marks
from gonadia.report.charts.chart import COLUMN_MM, INK, PAGE_MM, Chart
from gonadia.testis.protocol import OTHER, Protocol

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANEL_MM = 32
_LABELS = {"pct_positive": "% positive", "mean_intensity": "mean intensity"}
_UNITS = {"pct_positive": "% positive", "mean_intensity": "Grey levels"}


def profile_chart(
    values: pd.DataFrame, marker: str, measure: str, protocol: Protocol, groups: list[str]
) -> Chart:
    """`values` are the animals' endpoints. There is a panel per group, and a colour per stage."""
    table = values[(values.marker == marker) & (values.measure == measure) & values.stage.notna()]
    table = marks.with_means(table[["group", "type", "stage", "animal", "value"]], ["group", "type", "stage"])
    groups, colours = (
        [group for group in groups if group in set(table.group)],
        colours_for(list(protocol.stages)),
    )
    types = [name for name in protocol.types if name != OTHER]
    options = {"groups": groups, "types": types, "colours": colours, "marker": marker, "measure": measure}
    size = PAGE_MM, 8 + PANEL_MM * len(groups)
    caption = (
        "By cell type and stage. A bar is the mean over the animals, with its SD, and a dot is an animal."
    )
    return Chart(f"{marker}: {_LABELS[measure]}", caption, table, _draw_profile, size, options)


def histogram_chart(bins: pd.DataFrame, marker: str, colours: Mapping[str, Colour]) -> Chart:
    """`bins` has `file`, `group`, `threshold`, `intensity` and `n_cells`."""
    colours = {group: colour for group, colour in colours.items() if group in set(bins.group)}
    caption = "A line is a slide, and a dashed line a threshold. The brightest cells share the last bin."
    size = COLUMN_MM, 48
    options = {"marker": marker, "colours": colours}
    return Chart(f"{marker}: intensity of the cells", caption, bins, _draw_histogram, size, options)


def _draw_profile(
    figure: "Figure",
    table: pd.DataFrame,
    groups: list[str],
    types: list[str],
    colours: dict[str, Colour],
    marker: str,
    measure: str,
) -> None:
    all_axes = marks.panels(figure, len(groups), 1, sharex=True, sharey=True)
    for axes, group in zip(all_axes, groups, strict=True):
        marks.bars_with_animals(axes, table[table.group == group], "type", types, "stage", colours)
        axes.set_title(marks.wrapped(f"{marker}, {group}", 80, 1), loc="left")
        axes.set_ylabel(_UNITS[measure])
    highest = np.fmax(table.value, table["mean"] + table.sd).max()
    marks.from_zero(all_axes[-1], 105 if measure == "pct_positive" else 1.05 * highest or 1)
    marks.label_x(all_axes[-1], types, PAGE_MM - 14)
    marks.legend(figure, colours)


def _draw_histogram(figure: "Figure", table: pd.DataFrame, marker: str, colours: dict[str, Colour]) -> None:
    """Heights are logarithmic, so that a rare positive type shows beside the rest."""
    axes = figure.subplots()
    for (_, group), bins in table.groupby(["file", "group"], sort=False):
        heights = np.log10(1 + bins.n_cells)
        axes.plot(bins.intensity, heights, drawstyle="steps-mid", color=as_hex(colours[group]), linewidth=0.6)
    for threshold in table.threshold.dropna().unique():
        axes.axvline(threshold, color=INK, linestyle="--", linewidth=0.7)
    counts = [0, *(10**power for power in range(1, int(np.log10(max(10, table.n_cells.max()))) + 1))]
    axes.set_yticks(np.log10(1 + np.array(counts)), [f"{count:,}" for count in counts])
    axes.locator_params(axis="x", nbins=5)
    axes.set(ylim=(0, None), ylabel="Cells", xlabel=f"{marks.wrapped(marker, 24, 1)} intensity, grey levels")
    marks.legend(figure, colours)
