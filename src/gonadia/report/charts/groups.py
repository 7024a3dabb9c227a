"""One endpoint by group: each animal with the mean, an incidence as bars, and lines from a baseline."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from gonadia.analysis.measures import MEASURES
from gonadia.drawing.colours import Colour, as_hex
from gonadia.report.charts import marks
from gonadia.report.charts.chart import COLUMN_MM, INK, PAGE_MM, SMALL_MM, Chart
from gonadia.report.wording import p_is

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEIGHT_MM = 58
_FINDING = "#b03a00"


def group_chart(rows: pd.DataFrame, values: pd.DataFrame, colours: Mapping[str, Colour]) -> Chart:
    """`rows` are one endpoint's comparisons, and `values` is the table of animal values."""
    first, periods = rows.iloc[0], {rows.endpoint.iloc[0]: ""}
    if first.paired:
        stem = first.endpoint.removesuffix(f" ({first.period} against {first.baseline})")
        periods = {f"{stem} ({period})": period for period in (first.baseline, first.period)}
    own = values[values.endpoint.isin(periods)]
    own = own[own.groupby("animal").value.transform("size") == len(periods)]
    table = own[["group", "animal", "value"]].assign(period=own.endpoint.map(periods))
    table = marks.with_means(table, ["group", "period"]).merge(
        rows[["group", "p_adjusted", "finding"]], "left"
    )
    is_incidence, groups = (
        MEASURES[first.measure].is_incidence,
        [name for name in colours if name in {*own.group}],
    )
    caption = "Animals affected, of those judged" if is_incidence else "Each animal, with the mean and SD"
    caption += f"; p is against {first.control}.{' * A statistical finding.' * int(rows.finding.any())}"
    options = {"title": first.label, "unit": first.unit, "colours": {name: colours[name] for name in groups}}
    options |= {"periods": list(periods.values()), "is_incidence": is_incidence}
    columns = len(groups) * len(periods)
    width = SMALL_MM if columns <= 3 else COLUMN_MM if columns <= 6 else PAGE_MM
    return Chart(first.label, caption, table, _draw, (width, HEIGHT_MM), options)


def _draw(
    figure: "Figure",
    table: pd.DataFrame,
    title: str,
    unit: str,
    colours: dict[str, Colour],
    periods: list[str],
    is_incidence: bool,
) -> None:
    axes, is_paired = figure.subplots(), len(periods) > 1
    table = table.assign(
        x=len(periods) * table.group.map(list(colours).index) + table.period.map(periods.index)
    )
    table = table.assign(dot=table.x + marks.side_by_side(table.value, [table.x], 0.32))
    for group, own in table.groupby("group", sort=False):
        columns, first, colour = own.drop_duplicates("x"), own.iloc[0], as_hex(colours[group])
        if is_incidence:
            marks.boxes(axes, columns.x - 0.33, 0, 0.66, columns["mean"], colour)
            for row in columns.itertuples():
                axes.text(
                    row.x, row.mean + 2, f"{round(row.mean * row.n / 100)}/{row.n}", ha="center", va="bottom"
                )
        else:
            x, y = (
                own.pivot(index="x", columns="animal", values=name).to_numpy() for name in ("dot", "value")
            )
            axes.plot(x, y, "o-", color=colour, linewidth=0.6, mec="white", mew=0.3, ms=4.2, clip_on=False)
            axes.hlines(columns["mean"], columns.x - 0.26, columns.x + 0.26, INK, linewidth=1.2, zorder=4)
            marks.error_bars(axes, columns.x, columns["mean"], columns.sd, 0.1, table.value.min())
        if pd.notna(first.p_adjusted):  # the control has none
            text, colour = (
                p_is(first.p_adjusted) + "*" * int(first.finding),
                _FINDING if first.finding else INK,
            )
            axes.text(
                columns.x.mean(),
                1.03,
                text,
                transform=axes.get_xaxis_transform(),
                ha="center",
                size=6,
                color=colour,
            )
    marks.from_zero(axes, 112 * is_incidence)
    names = periods * len(colours) if is_paired else list(colours)
    axes.set(xlim=(-0.6, len(names) - 0.4), ylabel=unit)
    marks.label_x(axes, names, marks.width_mm(figure) - 14)
    marks.title(figure, title)
    if is_paired:
        marks.legend(figure, colours)
