"""A table of numbers with shaded cells."""

import pandas as pd

from gonadia.report.charts import marks
from gonadia.report.charts.chart import INK, PAGE_MM, Canvas, Chart

ROW_MM = 6
_HIGH, _LOW = "#004f80", "#b03a00"


def grid_chart(
    title: str, caption: str, table: pd.DataFrame, rows: list[str], columns: list[str], x_label: str
) -> Chart:
    """`table` has a `row`, `column`, `text` and `shade` per cell. A shade runs from -1, red, to 1, blue."""
    size = min(PAGE_MM, 56 + 18 * len(columns)), 22 + ROW_MM * len(rows)

    def draw(figure: Canvas, table: pd.DataFrame) -> None:
        axes = figure.subplots()
        table = table.assign(x=table.column.map(columns.index), y=table.row.map(rows.index))
        for shade, cells in table.groupby(table.shade.round(1)):
            colour = _LOW if shade < 0 else _HIGH
            marks.boxes(axes, cells.x - 0.48, cells.y - 0.46, 0.96, 0.92, colour, alpha=max(0.04, abs(shade)))
        for cell in table.itertuples():
            ink = "white" if abs(cell.shade) > 0.55 else INK
            axes.text(cell.x, cell.y, cell.text, ha="center", va="center", size=6.5, c=ink, in_layout=False)
        marks.label_x(axes, columns, marks.width_mm(figure) - 45)
        axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5), xlabel=x_label)
        axes.set_yticks(range(len(rows)), [marks.wrapped(row, 30) for row in rows])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    return Chart(title, caption, table, draw, size)
