"""What several figures draw alike: labels, boxes, error bars and legends."""

import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gonadia.drawing.colours import Colour, as_hex
from gonadia.report.charts.chart import INK, Axes, Canvas
from gonadia.report.wording import printable

CHARACTER_MM = 1.45  # the width of an average letter, with some to spare


def wrapped(text: object, width: int, lines: int = 2) -> str:
    """Broken into lines of `width` characters. What does not fit is cut from the middle."""
    text = printable(text)
    while len(parts := textwrap.wrap(text, max(width, 3))) > lines:
        kept = min(len(text) - 2, width * lines - 1)
        text = text[: (kept + 1) // 2] + "…" + text[len(text) - kept // 2 :]
    return "\n".join(parts)


def width_mm(figure: Canvas) -> float:
    return figure.get_figwidth() * 25.4


def panels(figure: Canvas, n: int, columns: int) -> list[Axes]:
    """`n` axes, in rows of up to `columns`."""
    columns = min(n, columns)
    return [figure.add_subplot(-(-n // columns), columns, place + 1) for place in range(n)]


def label_x(axes: Axes, names: Sequence[str], room_mm: float) -> None:
    """Write `names` along the x axis. They are slanted if a word does not fit its share of `room_mm`."""
    axes.set_xlim(-0.6, len(names) - 0.4)
    places, width = range(len(names)), int(room_mm / len(names) / CHARACTER_MM)
    if all(_length(word) <= width for name in names for word in name.split()):
        axes.set_xticks(places, [wrapped(name, width, 3) for name in names])
    else:
        labels = [wrapped(name, 18, 2 if width > 5 else 1) for name in names]
        axes.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor")


def _length(word: str) -> int:
    """A Chinese, Japanese or Korean letter is as wide as two others."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in word)


def from_zero(axes: Axes, top: float = 0) -> None:
    """A y axis with few ticks, which starts at zero unless there are values below it, and reaches `top`."""
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 2.5, 5, 10])
    low, high = min(0, axes.dataLim.y0), max(0, axes.dataLim.y1)
    margin = 0.07 * (high - low) or 1
    if low:
        axes.axhline(0, color=INK, linewidth=0.4, linestyle=":")
    axes.set_ylim(low - margin if low else 0, max(top, high + margin))


def boxes(
    axes: Axes, x: ArrayLike, y: ArrayLike, width: ArrayLike, height: ArrayLike, colour: str, **style: Any
) -> None:
    """Rectangles of one colour, as one shape. A shape for each would make a heat map slow and large."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    left, low, wide, tall = (np.ravel(part) for part in np.broadcast_arrays(x, y, width, height))
    corners = np.array([[left, low], [left + wide, low], [left + wide, low + tall], [left, low + tall]])
    corners = corners.transpose(2, 0, 1).astype(float)
    path = Path.make_compound_path_from_polys(corners)
    axes.add_artist(PathPatch(path, facecolor=colour, linewidth=0, **style))
    axes.update_datalim(corners.reshape(-1, 2))


def error_bars(axes: Axes, x: ArrayLike, mean: pd.Series, sd: pd.Series, cap: float, lowest: float) -> None:
    """Draw one SD above and below each mean. A bar stops at zero, unless the `lowest` value is lower."""
    low, high = (mean - sd).clip(lower=0 if lowest >= 0 else None), mean + sd
    axes.vlines(x, low, high, INK, linewidth=0.6, zorder=4)
    axes.hlines([*low, *high], np.tile(x, 2) - cap, np.tile(x, 2) + cap, INK, linewidth=0.6, zorder=4)


def side_by_side(values: pd.Series, places: pd.Series, reach: float) -> np.ndarray:
    """Offsets within `reach` either way, which part the dots at one place that would overlap."""
    span = max(values.max(), 0) - min(values.min(), 0) or 1
    near = values.groupby([places, (values / span * 16).round()])
    sizes = near.transform("size")
    return ((near.cumcount() - (sizes - 1) / 2) * np.minimum(0.55 * reach, 2 * reach / sizes)).to_numpy()


def legend(figure: Canvas, colours: Mapping[str, Colour], signs: Mapping[str, str] | None = None) -> None:
    """A square for each of `colours`, then the marker of each of `signs`. The figure grows to hold them."""
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], marker="s", ms=5, ls="", color=as_hex(colour)) for colour in colours.values()]
    handles += [Line2D([], [], marker=sign, ls="", color=INK) for sign in (signs or {}).values()]
    labels = [wrapped(name, 40, 1) for name in [*colours, *(signs or {})]]
    for columns in range(len(labels), 0, -1):
        drawn = figure.legend(handles, labels, loc="outside lower center", ncols=columns, handlelength=1)
        extent = drawn.get_window_extent()
        if extent.width < 0.98 * figure.bbox.width or columns == 1:
            figure.set_figheight(figure.get_figheight() + extent.height / figure.dpi)
            return
        drawn.remove()


def title(figure: Canvas, text: str) -> None:
    """Write a title above the figure, in as many lines as it needs."""
    for characters in range(int(width_mm(figure) / CHARACTER_MM), 8, -4):
        drawn = figure.suptitle(wrapped(text, characters, 3), size=8)
        if drawn.get_window_extent().width < 0.97 * figure.bbox.width:
            return


def with_means(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Add the `n`, `mean` and `sd` of `value` among the rows that share `keys`."""
    values = table.groupby(keys).value
    mean, sd = values.transform("mean").round(4), values.transform("std").round(4)
    return table.assign(value=table.value.round(4), n=values.transform("size"), mean=mean, sd=sd)
