"""One endpoint by group: each animal with the mean, incidences as bars, and lines from a baseline."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gonadia.analysis.measures import MEASURES
from gonadia.drawing.colours import Colour, as_hex
from gonadia.report.charts import marks
from gonadia.report.charts.chart import COLUMN_MM, INK, PAGE_MM, SMALL_MM, Chart
from gonadia.report.wording import p_is

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

HEIGHT_MM = 58
_FINDING = "#b03a00"


def group_chart(rows: pd.DataFrame, values: pd.DataFrame, colours: Mapping[str, Colour]) -> Chart:
    """`rows` are one endpoint's comparisons with the control, and `values` its animals."""
    first = rows.iloc[0]
    table = marks.with_means(values[["group", "animal", "value"]], ["group"])
    table = table.merge(rows[["group", "p_adjusted", "finding"]], how="left", on="group")
    is_incidence = MEASURES[first.measure].is_incidence
    groups = list(table.group.unique())
    options = {"title": first.label, "unit": first.unit, "colours": {name: colours[name] for name in groups}}
    caption = "Animals affected, of those judged" if is_incidence else "Each animal, with the mean and SD"
    draw = _draw_incidence if is_incidence else _draw_animals
    caption += f"; p is against {first.control}.{_finding_key(rows)}"
    return Chart(first.label, caption, table, draw, (_width_mm(len(groups)), HEIGHT_MM), options)


def paired_chart(rows: pd.DataFrame, pairs: pd.DataFrame, colours: Mapping[str, Colour]) -> Chart:
    """`rows` are one endpoint's comparisons with the baseline. `pairs` has `before` and `after`."""
    first = rows.iloc[0]
    table = pairs.merge(rows[["group", "control_mean", "mean", "p_adjusted", "finding"]], on="group")
    table = table.rename(columns={"control_mean": "mean_before", "mean": "mean_after"})
    groups, is_incidence = list(table.group.unique()), MEASURES[first.measure].is_incidence
    options = {"title": first.label, "unit": first.unit, "colours": {name: colours[name] for name in groups}}
    options |= {"periods": [first.baseline, first.period], "is_incidence": is_incidence}
    caption = "Animals affected in each period" if is_incidence else "A line is an animal, and a bar the mean"
    caption += f"; p is against the baseline.{_finding_key(rows)}"
    return Chart(first.label, caption, table, _draw_pairs, (_width_mm(2 * len(groups)), HEIGHT_MM), options)


def _finding_key(rows: pd.DataFrame) -> str:
    return " * A statistical finding." if rows.finding.any() else ""


def _width_mm(columns: int) -> float:
    return SMALL_MM if columns <= 3 else COLUMN_MM if columns <= 6 else PAGE_MM


def _draw_animals(
    figure: "Figure", table: pd.DataFrame, title: str, unit: str, colours: dict[str, Colour]
) -> None:
    axes, groups = figure.subplots(), table.drop_duplicates("group")
    places = table.group.map(list(colours).index) + marks.side_by_side(table.value, [table.group], 0.32)
    for name, animals in table.groupby("group", sort=False):
        style: dict[str, Any] = {"color": as_hex(colours[name]), "mec": "white", "mew": 0.3, "ms": 4.2}
        axes.plot(places[animals.index], animals.value, "o", clip_on=False, zorder=3, **style)
    x, least = np.arange(len(groups)), 0 if table.value.min() >= 0 else -np.inf
    axes.hlines(groups["mean"], x - 0.26, x + 0.26, INK, linewidth=1.2, zorder=4)
    marks.error_bars(axes, x, groups["mean"], groups.sd, 0.1, least)
    if least < 0:
        axes.axhline(0, color=INK, linewidth=0.4, linestyle=":")
    marks.from_zero(axes)
    _finish(figure, axes, groups, title, unit, x)
    marks.label_x(axes, list(colours), marks.width_mm(figure) - 14)


def _draw_incidence(
    figure: "Figure", table: pd.DataFrame, title: str, unit: str, colours: dict[str, Colour]
) -> None:
    axes, groups = figure.subplots(), table.drop_duplicates("group")
    for place, row in enumerate(groups.itertuples()):
        _incidence_bar(axes, place, row.mean, row.n, as_hex(colours[row.group]))
    _finish(figure, axes, groups, title, unit, np.arange(len(groups)))
    marks.label_x(axes, list(colours), marks.width_mm(figure) - 14)


def _draw_pairs(
    figure: "Figure",
    table: pd.DataFrame,
    title: str,
    unit: str,
    colours: dict[str, Colour],
    periods: Sequence[str],
    is_incidence: bool,
) -> None:
    axes = figure.subplots()
    for place, (name, animals) in enumerate(table.groupby("group", sort=False)):
        x, colour = np.array([2 * place, 2 * place + 1]), as_hex(colours[name])
        means = animals[["mean_before", "mean_after"]].iloc[0].to_numpy()
        if is_incidence:
            for column, mean in zip(x, means, strict=True):
                _incidence_bar(axes, column, mean, len(animals), colour)
        else:
            shifts = np.linspace(-0.14, 0.14, len(animals) + 2)[1:-1]
            values = animals[["before", "after"]].to_numpy().T
            axes.plot(x[:, None] + shifts, values, "o-", color=colour, linewidth=0.6, ms=2.6, clip_on=False)
            axes.hlines(means, x - 0.26, x + 0.26, INK, linewidth=1.2, zorder=4)
    if not is_incidence:
        marks.from_zero(axes)
    groups = table.drop_duplicates("group")
    _finish(figure, axes, groups, title, unit, 2 * np.arange(len(groups)) + 0.5)
    axes.set_xlim(-0.6, 2 * len(groups) - 0.4)
    marks.label_x(axes, [*periods] * len(groups), marks.width_mm(figure) - 14)
    marks.legend(figure, colours)


def _incidence_bar(axes: "Axes", place: float, percent: float, n: int, colour: str) -> None:
    marks.boxes(axes, place - 0.33, 0, 0.66, percent, colour)
    axes.text(place, percent + 2, f"{round(percent * n / 100)}/{n}", ha="center", va="bottom")
    axes.set_yticks(range(0, 101, 25))
    axes.set_ylim(0, 112)


def _finish(
    figure: "Figure", axes: "Axes", groups: pd.DataFrame, title: str, unit: str, x: np.ndarray
) -> None:
    """The title, the unit, and each group's p above it."""
    for place, row in zip(x, groups.itertuples(), strict=True):
        if pd.notna(row.p_adjusted):
            is_finding = row.finding == 1  # it is empty for the control
            text, colour = p_is(row.p_adjusted) + ("*" if is_finding else ""), _FINDING if is_finding else INK
            axes.text(
                place, 1.03, text, transform=axes.get_xaxis_transform(), ha="center", size=6, color=colour
            )
    axes.set_xlim(-0.6, len(groups) - 0.4)
    axes.set_ylabel(unit)
    marks.title(figure, title)
