"""A model's ROC curve for each stage, with each human reader's point."""

from collections.abc import Mapping
from itertools import cycle

import pandas as pd

from gonadia.drawing.colours import Colour, as_hex
from gonadia.report.charts import marks
from gonadia.report.charts.chart import INK, PAGE_MM, Canvas, Chart

_SIGNS = "o^sDvP*X"


def roc_chart(
    curves: pd.DataFrame, readers: pd.DataFrame, areas: Mapping[str, float], colours: Mapping[str, Colour]
) -> Chart:
    """Both tables have `stage`, `false_positive_rate` and `sensitivity`, and `readers` has `reader`."""
    table = pd.concat([part for part in (curves.assign(reader=""), readers) if len(part)], ignore_index=True)
    stages, signs = list(curves.stage.unique()), dict(zip(readers.reader.unique(), cycle(_SIGNS)))
    columns = len(stages) if len(stages) <= 4 else 3 if len(stages) <= 6 else 4
    side = min(60, PAGE_MM / columns)
    size = side * max(2, columns), (side + 3) * -(-len(stages) // columns)
    caption = "The curve is the model's."
    if signs:
        caption += " A point is a reader, against the same reference; having a say in it flatters a reader."

    def draw(figure: Canvas, table: pd.DataFrame) -> None:
        for axes, stage in zip(marks.panels(figure, len(stages), columns), stages, strict=True):
            axes.plot([0, 1], [0, 1], ":", color=INK, linewidth=0.5)
            for reader, rates in table[table.stage == stage].groupby("reader"):
                points = rates.false_positive_rate, rates.sensitivity
                if reader:
                    axes.plot(*points, signs[reader], color=INK, ms=3.5, zorder=3)
                else:
                    axes.plot(*points, color=as_hex(colours[stage]), linewidth=1.4)
            axes.text(0.97, 0.05, f"AUC {areas[stage]:.3f}", ha="right")
            axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
            axes.set(title=marks.wrapped(stage, 20, 1), xlabel="False positive rate", ylabel="Sensitivity")
        if signs:
            marks.legend(figure, {}, signs)

    return Chart("ROC of each stage against the rest", caption, table, draw, size)
