"""A tubule of each stage as it was scanned, above the same tubule with its stage and cells marked."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gonadia.drawing.colours import Colour, colours_for
from gonadia.drawing.stage_panels import PANEL_PX, StagePanels
from gonadia.report.charts import marks
from gonadia.report.charts.chart import INK, PAGE_MM, Chart
from gonadia.study.records import SlideInput

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_COLUMNS = 5
BAR_UM = 50
_GUTTER_PX, _TITLE_PX = 8, 48


def tubule_chart(tubules: pd.DataFrame, entry: SlideInput, label: str, revision: str) -> Chart:
    """`tubules` are rows of tubules.csv. It is drawn with their `panels`, which change with `revision`."""
    table = tubules[["file", "tubule", "stage", *(f"n_{name}" for name in entry.protocol.types)]]
    colours = colours_for(entry.protocol.types)
    columns = min(len(table), MOST_COLUMNS)
    panel_mm = min(PAGE_MM / columns, 60)
    width = max(120, panel_mm * columns)
    size = width, -(-len(table) // columns) * 2.12 * panel_mm + 2
    caption = (
        f"{entry.file}. Above as scanned, below with the outline in its stage's colour and nuclei by type."
    )
    options = {"colours": colours, "revision": revision}
    return Chart(f"Stages and cells: {label}", caption, table.reset_index(drop=True), _draw, size, options)


def _draw(
    figure: "Figure", table: pd.DataFrame, colours: dict[str, Colour], revision: str, panels: StagePanels
) -> None:
    from gonadia.report.charts.photograph import show_photograph  # it loads Matplotlib

    columns, step = min(len(table), MOST_COLUMNS), PANEL_PX + _GUTTER_PX
    block = 2 * step + _TITLE_PX
    page = np.full((-(-len(table) // columns) * block, columns * step - _GUTTER_PX, 3), 255, np.uint8)
    axes = figure.subplots()
    for index, row in enumerate(table.itertuples()):
        top, left = index // columns * block + _TITLE_PX, index % columns * step
        page[top : top + PANEL_PX, left : left + PANEL_PX] = panels.plain[index]
        page[top + step : top + step + PANEL_PX, left : left + PANEL_PX] = panels.marked[index]
        axes.text(
            left + PANEL_PX / 2,
            top - 12,
            marks.wrapped(f"Stage {row.stage}", 20, 1),
            ha="center",
            size=8,
        )
    show_photograph(axes, page)
    bar_px, y = BAR_UM / panels.um_per_px, _TITLE_PX + PANEL_PX - 22
    marks.boxes(axes, 14, y, bar_px, 8, INK, edgecolor="white", linewidth=0.7)
    backing = {"facecolor": "white", "pad": 0.8, "linewidth": 0}
    axes.text(bar_px + 28, y + 4, f"{BAR_UM} µm", va="center", size=6, bbox=backing)
    axes.set_axis_off()
    marks.legend(figure, colours)
