"""One endpoint by group: each animal with the mean, an incidence as bars, and lines from a baseline."""

from collections.abc import Mapping

import pandas as pd

from gonadia.analysis.measures import MEASURES
from gonadia.drawing.colours import Colour, as_hex
from gonadia.report.charts import marks
from gonadia.report.charts.chart import COLUMN_MM, INK, PAGE_MM, SMALL_MM, Axes, Canvas, Chart
from gonadia.report.wording import p_is

HEIGHT_MM = 58
_FINDING = "#b03a00"


def group_chart(rows: pd.DataFrame, values: pd.DataFrame, colours: Mapping[str, Colour]) -> Chart:
    """Chart one endpoint. `rows` are its comparisons, and `values` is the table of animal values."""
    first, period_of = rows.iloc[0], {rows.endpoint.iloc[0]: ""}
    if first.paired:
        stem = first.endpoint.removesuffix(f" ({first.period} against {first.baseline})")
        period_of = {f"{stem} ({period})": period for period in (first.baseline, first.period)}
    own = values[values.endpoint.isin(period_of)]
    own = own[own.groupby("animal").value.transform("size") == len(period_of)]
    table = own[["group", "animal", "value"]].assign(period=own.endpoint.map(period_of))
    table = marks.with_means(table, ["group", "period"])
    table = table.merge(rows[["group", "p_adjusted", "finding"]], "left")
    title, unit, is_incidence = first.label, first.unit, MEASURES[first.measure].is_incidence
    groups, periods = [name for name in colours if name in {*own.group}], list(period_of.values())
    caption = "Animals affected, of those judged" if is_incidence else "Each animal, with the mean and SD"
    caption += f"; p is against {first.control}.{' * A statistical finding.' * int(rows.finding.any())}"
    colours = {name: colours[name] for name in groups}
    names = periods * len(groups) if first.paired else groups
    width = SMALL_MM if len(names) <= 3 else COLUMN_MM if len(names) <= 6 else PAGE_MM

    def draw(figure: Canvas, table: pd.DataFrame) -> None:
        axes = figure.subplots()
        x = len(periods) * table.group.map(groups.index) + table.period.map(periods.index)
        table = table.assign(x=x, dot=x + marks.side_by_side(table.value, x, 0.32))
        for group, own in table.groupby("group", sort=False):
            if is_incidence:
                _bars(axes, own.drop_duplicates("x"), as_hex(colours[group]))
            else:
                _animals(axes, own, as_hex(colours[group]), table.value.min())
            if pd.notna(p := own.p_adjusted.iloc[0]):  # the control has none
                text, ink = (p_is(p) + "*", _FINDING) if own.finding.iloc[0] else (p_is(p), INK)
                above = axes.get_xaxis_transform()
                axes.text(own.x.unique().mean(), 1.03, text, transform=above, ha="center", size=6, c=ink)
        marks.from_zero(axes, 112 * is_incidence)
        axes.set_ylabel(unit)
        marks.label_x(axes, names, width - 14)
        marks.title(figure, title)
        if len(periods) > 1:
            marks.legend(figure, colours)

    return Chart(title, caption, table, draw, (width, HEIGHT_MM))


def _bars(axes: Axes, columns: pd.DataFrame, colour: str) -> None:
    marks.boxes(axes, columns.x - 0.33, 0, 0.66, columns["mean"], colour)
    for row in columns.itertuples():
        axes.text(row.x, row.mean + 2, f"{round(row.mean * row.n / 100)}/{row.n}", ha="center", va="bottom")


def _animals(axes: Axes, own: pd.DataFrame, colour: str, lowest: float) -> None:
    columns = own.drop_duplicates("x")
    x, y = (own.pivot(index="x", columns="animal", values=name).to_numpy() for name in ("dot", "value"))
    axes.plot(x, y, "o-", color=colour, linewidth=0.6, mec="white", mew=0.3, ms=4.2, clip_on=False)
    axes.hlines(columns["mean"], columns.x - 0.26, columns.x + 0.26, INK, linewidth=1.2, zorder=4)
    marks.error_bars(axes, columns.x, columns["mean"], columns.sd, 0.1, lowest)
