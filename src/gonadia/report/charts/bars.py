"""Panels of bars: each group's mean with its animals, and shares stacked to 100%."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gonadia.drawing.colours import Colour, as_hex
from gonadia.report.charts import marks
from gonadia.report.charts.chart import COLUMN_MM, INK, PAGE_MM, Axes, Canvas, Chart

BARS = "A bar is the mean over the animals, with its SD, and a dot is an animal."


def bar_chart(
    title: str,
    values: pd.DataFrame,
    x: str,
    names: list[str],
    colours: Mapping[str, Colour],
    note: str = "",
    hue: str = "group",
    columns: int = 0,
) -> Chart:
    """A bar for each `hue` at each of the `names` in the column `x`, in each `panel` of `values`.

    `values` has a row per animal, with its `value` and `unit`. Panels of one `scale` share their y axis,
    and a `reference` is drawn as a line. By default there are as many `columns` of panels as fit.
    """
    kept = ["panel", "measure", "marker", "type", "stage", "side", "group", "animal", "value", "unit"]
    table = values.filter([*kept, "scale", "reference", "reference_source"]).dropna(axis=1, how="all")
    table, n_bars = marks.with_means(table, ["panel", x, hue]), len(names) * len(colours)
    columns = min(table.panel.nunique(), columns or (3 if n_bars <= 12 else 2 if n_bars <= 36 else 1))
    size = PAGE_MM, 8 + (42 if columns > 1 else 28) * -(-table.panel.nunique() // columns)

    def draw(figure: Canvas, table: pd.DataFrame) -> None:
        step = 0.84 / len(colours)
        place = table[x].map(names.index) + (table[hue].map(list(colours).index) + 0.5) * step - 0.42
        tops = np.fmax(table.value, table["mean"] + table.sd).groupby(table.get("scale", table.panel))
        panels = table.assign(place=place, top=1.07 * tops.transform("max")).groupby("panel", sort=False)
        for axes, (panel, own) in zip(marks.panels(figure, len(panels), columns), panels, strict=True):
            _bars_with_animals(axes, own, hue, colours, step, 2.4 if n_bars <= 24 else 1.7)
            if "reference" in own:
                known = own.drop_duplicates(x)
                middle = known[x].map(names.index)
                axes.hlines(known.reference, middle - 0.46, middle + 0.46, INK, linewidth=0.6, linestyle="--")
                axes.plot(middle + 0.46, known.reference, "D", color=INK, zorder=6)
            marks.from_zero(axes, own.top.max())
            marks.label_x(axes, names, PAGE_MM / columns - 14)
            axes.set_ylabel(own.unit.iloc[0])
            axes.set_title(marks.wrapped(panel, 96 // columns), loc="left")
        marks.legend(figure, colours, {"reference": "D"} if "reference" in table else {})

    return Chart(title, f"{BARS} {note}".strip(), table, draw, size)


def stack_chart(
    title: str, values: pd.DataFrame, x: str, names: list[str], colours: Mapping[str, Colour], note: str
) -> Chart:
    """At each of the `names` in the column `x`, the mean share of each `type`.

    `values` has a row per animal, with its share in `pct_cells` or `pct_tubules`. Unless `x` is the group,
    each group has a panel.
    """
    (unit,) = values.filter(like="pct_")
    pools = values.groupby([*dict.fromkeys(["group", x, "type"])], sort=False)
    table = pools[unit].agg(n_animals="size", **{unit: "mean"}, sd="std").round(3)
    table = table.join(pools[["n_cells"]].sum()) if "n_cells" in values else table
    n_panels = 1 if x == "group" else values.group.nunique()
    size = COLUMN_MM if x == "group" and len(names) <= 5 else PAGE_MM, 52 * -(-n_panels // 4)

    def draw(figure: Canvas, table: pd.DataFrame) -> None:
        panels = [("", table)] if x == "group" else list(table.groupby("group", sort=False))
        columns, places = min(4, len(panels)), np.arange(len(names))
        for axes, (panel, own) in zip(marks.panels(figure, len(panels), columns), panels, strict=True):
            shares = own.pivot(index=x, columns="type", values=unit)
            shares = shares.reindex(index=names, columns=list(colours)).fillna(0)
            below = shares.cumsum(axis=1) - shares
            for kind, colour in colours.items():
                marks.boxes(axes, places - 0.4, below[kind], 0.8, shares[kind], as_hex(colour))
            axes.set(ylim=(0, 100), yticks=range(0, 101, 25), title=marks.wrapped(panel, 80 // columns, 1))
            marks.label_x(axes, names, marks.width_mm(figure) / columns - 12)
        figure.axes[0].set_ylabel(unit.replace("pct_", "% of "))
        marks.legend(figure, colours)

    return Chart(title, f"The mean over the animals. {note}", table.reset_index(), draw, size)


def _bars_with_animals(
    axes: Axes, table: pd.DataFrame, hue: str, colours: Mapping[str, Colour], step: float, dot: float
) -> None:
    bars = table.drop_duplicates("place")
    for name, alike in bars.groupby(hue, sort=False):
        marks.boxes(axes, alike.place - 0.46 * step, 0, 0.92 * step, alike["mean"], as_hex(colours[name]))
    marks.error_bars(axes, bars.place, bars["mean"], bars.sd, 0.2 * step, table.value.min())
    if table.animal.nunique() > table.group.nunique():  # else each bar is one animal
        places = table.place + marks.side_by_side(table.value, table.place, 0.3 * step)
        axes.plot(places, table.value, "o", ms=dot, mfc="white", mec=INK, mew=0.4, zorder=5, clip_on=False)
