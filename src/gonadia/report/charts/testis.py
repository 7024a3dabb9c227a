"""Stages and germ cells, pooled by animal and then by group."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gonadia.drawing.colours import Colour, as_hex, colours_for
from gonadia.report.charts import marks
from gonadia.report.charts.chart import INK, PAGE_MM, Chart
from gonadia.testis.protocol import OTHER, UNSTAGED, Protocol, Reference

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REFERENCE = "reference"
PANEL_MM = 42
_WEIGHTS = {"pct_tubules": "% of tubules", "pct_area": "% of tubule area"}
BARS = "A bar is a group's mean, with its SD, and a dot is an animal."


def stage_frequency_chart(
    values: pd.DataFrame, protocol: Protocol, colours: Mapping[str, Colour], reference: Reference | None
) -> Chart:
    """`values` are the animals' endpoints."""
    table = values.loc[values.measure.isin(list(_WEIGHTS)), ["measure", "stage", "group", "animal", "value"]]
    table = marks.with_means(table, ["measure", "stage", "group"])
    caption = BARS
    if reference:
        table = table.assign(reference=table.stage.map(reference.percent), reference_source=reference.source)
        caption += f" Reference: {reference.source.rstrip('.')}."
    options = {"stages": [*protocol.stages, UNSTAGED], "colours": dict(colours)}
    size = PAGE_MM, 52
    return Chart("Stage frequency, by tubule and by area", caption, table, _draw_frequencies, size, options)


def germ_cell_chart(values: pd.DataFrame, protocol: Protocol, colours: Mapping[str, Colour]) -> Chart:
    """`values` are the animals' cells per 100 um in each stage."""
    table = values[values["type"].isin(protocol.germ_types)]
    table = marks.with_means(table[["type", "stage", "group", "animal", "value"]], ["type", "stage", "group"])
    options = {"types": protocol.germ_types, "stages": list(protocol.stages), "colours": dict(colours)}
    rows = -(-len(protocol.germ_types) // _columns(len(protocol.stages) * len(colours)))
    size = PAGE_MM, PANEL_MM * rows
    return Chart("Germ cells by stage, per 100 µm of membrane", BARS, table, _draw_germ_cells, size, options)


def cell_type_chart(
    counts: pd.DataFrame, protocol: Protocol, groups: list[str], published: pd.DataFrame, source: str
) -> Chart:
    """`counts` has `n_cells` by group, animal, stage and type, and `published` is a further group."""
    counts = pd.concat([part for part in (counts, published) if len(part)])
    counts = counts[(counts["type"] != OTHER) & (counts.stage != UNSTAGED)]
    by_animal = counts.groupby(["group", "animal", "stage", "type"], sort=False).n_cells.sum().reset_index()
    totals = by_animal.groupby(["group", "animal", "stage"]).n_cells.transform("sum")
    by_animal = by_animal.assign(pct=100 * by_animal.n_cells / totals)[totals > 0]
    table = by_animal.groupby(["group", "stage", "type"], sort=False).agg(
        n_animals=("animal", "size"), n_cells=("n_cells", "sum"), pct_cells=("pct", "mean"), sd=("pct", "std")
    )
    groups = [group for group in [*groups, *published.group.unique()] if group in set(by_animal.group)]
    colours = {name: colour for name, colour in colours_for(protocol.types).items() if name != OTHER}
    caption = "Each type's share of a stage's cells, as the mean over the animals."
    caption += f" Published: {source}." if len(published) else ""
    options = {"groups": groups, "stages": list(protocol.stages), "colours": colours}
    size = PAGE_MM, 52 * -(-len(groups) // 4)
    return Chart(
        "Cell types by stage", caption, table.round(3).reset_index(), _draw_cell_types, size, options
    )


def _columns(bars: int) -> int:
    """Of panels that have so many bars each."""
    return 3 if bars <= 12 else 2 if bars <= 36 else 1


def _draw_frequencies(
    figure: "Figure", table: pd.DataFrame, stages: list[str], colours: dict[str, Colour]
) -> None:
    for axes, (measure, label) in zip(figure.subplots(1, 2), _WEIGHTS.items(), strict=True):
        values = table[table.measure == measure]
        marks.bars_with_animals(axes, values, "stage", stages, "group", colours)
        if REFERENCE in values:
            known = values.drop_duplicates("stage")
            x = known.stage.map(stages.index)
            axes.hlines(known.reference, x - 0.46, x + 0.46, INK, linewidth=0.6, linestyle="--")
            axes.plot(x + 0.46, known.reference, "D", color=INK, zorder=6)
        marks.from_zero(axes)
        marks.label_x(axes, stages, 76)
        axes.set(xlabel="Stage", ylabel=label)
    marks.legend(figure, colours, {REFERENCE: "D"} if REFERENCE in table else {})


def _draw_germ_cells(
    figure: "Figure", table: pd.DataFrame, types: list[str], stages: list[str], colours: dict[str, Colour]
) -> None:
    columns = _columns(len(stages) * len(colours))
    for place, (axes, name) in enumerate(zip(marks.panels(figure, len(types), columns), types, strict=True)):
        marks.bars_with_animals(axes, table[table["type"] == name], "stage", stages, "group", colours)
        marks.from_zero(axes)
        marks.label_x(axes, stages, PAGE_MM / columns - 12)
        axes.set(title=marks.wrapped(name, 24, 1), ylabel="" if place % columns else "Cells per 100 µm")
    marks.legend(figure, colours)


def _draw_cell_types(
    figure: "Figure", table: pd.DataFrame, groups: list[str], stages: list[str], colours: dict[str, Colour]
) -> None:
    columns = min(4, len(groups))
    for place, (axes, group) in enumerate(
        zip(marks.panels(figure, len(groups), columns), groups, strict=True)
    ):
        shares = table[table.group == group].pivot(index="stage", columns="type", values="pct_cells")
        shares = shares.reindex(index=stages, columns=list(colours)).fillna(0)
        below, x = shares.cumsum(axis=1) - shares, np.arange(len(stages))
        for name, colour in colours.items():
            marks.boxes(axes, x - 0.4, below[name], 0.8, shares[name], as_hex(colour))
        axes.set(xlim=(-0.6, len(stages) - 0.4), ylim=(0, 100), yticks=range(0, 101, 25), xlabel="Stage")
        axes.set(title=marks.wrapped(group, 80 // columns, 1), ylabel="" if place % columns else "% of cells")
        marks.label_x(axes, stages, PAGE_MM / columns - 12)
    marks.legend(figure, colours)
