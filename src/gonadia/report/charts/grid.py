"""A table of numbers with shaded cells."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gonadia.analysis import ALPHA
from gonadia.report.charts import marks
from gonadia.report.charts.chart import INK, PAGE_MM, Chart
from gonadia.testis.protocol import Protocol

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROW_MM = 6
_HIGH, _LOW = "#004f80", "#b03a00"


def grid_chart(
    title: str, caption: str, table: pd.DataFrame, rows: Sequence[str], columns: Sequence[str], x_label: str
) -> Chart:
    """`table` has a `row`, `column`, `text` and `shade` per cell. A shade runs from -1, red, to 1, blue."""
    options = {"rows": list(rows), "columns": list(columns), "x_label": x_label}
    size = min(PAGE_MM, 56 + 18 * len(columns)), 22 + ROW_MM * len(rows)
    return Chart(title, caption, table, _draw, size, options)


def _draw(figure: "Figure", table: pd.DataFrame, rows: list[str], columns: list[str], x_label: str) -> None:
    axes = figure.subplots()
    table = table.assign(x=table.column.map(columns.index), y=table.row.map(rows.index))
    for shade, cells in table.groupby(table.shade.round(1)):
        colour = _LOW if shade < 0 else _HIGH
        marks.boxes(axes, cells.x - 0.48, cells.y - 0.46, 0.96, 0.92, colour, alpha=max(0.04, abs(shade)))
    for cell in table.itertuples():
        colour = "white" if abs(cell.shade) > 0.55 else INK
        axes.text(
            cell.x, cell.y, cell.text, ha="center", va="center", size=6.5, color=colour, in_layout=False
        )
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5), xlabel=x_label)
    axes.set_yticks(range(len(rows)), [marks.wrapped(row, 30) for row in rows])
    marks.label_x(axes, columns, marks.width_mm(figure) - 45)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def percent_of_control_chart(
    comparisons: pd.DataFrame, unit: str, protocol: Protocol, groups: list[str]
) -> Chart:
    """Cell counts by stage and type. A difference that may be chance stays pale."""
    change = np.log2(comparisons.pct_of_control.clip(lower=1) / 100)
    shade = np.sign(comparisons.estimate) * np.where(
        comparisons.finding, 0.9, (0.3 * change.abs()).clip(0, 0.35)
    )
    sign = np.select([comparisons.finding, comparisons.p_adjusted < ALPHA], ["*", "†"], "")
    table = comparisons[["group", "stage", "type", "pct_of_control", "p_adjusted", "finding"]].assign(
        row=comparisons.group + ", " + comparisons.stage,
        column=comparisons["type"],
        text=comparisons.pct_of_control.map("{:,.0f}".format) + sign,
        shade=shade.round(2),
    )
    rows = [f"{group}, {stage}" for group in groups if group in set(table.group) for stage in protocol.stages]
    caption = (
        f"* A finding. † p under {ALPHA}, which may be chance. "
        "Blank: the type is rare there in the control, or there is no such tubule."
    )
    columns = [name for name in protocol.types if name in set(table.column)]
    title = f"Cells {unit}, as % of {comparisons.control.iloc[0]}"
    return grid_chart(title, caption, table, rows, columns, f"Cells {unit}, % of control")
