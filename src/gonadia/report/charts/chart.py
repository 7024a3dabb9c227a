"""A figure as a table and a function that draws it, and the files that it becomes."""

import hashlib
import io
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from inspect import getclosurevars
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from gonadia import __version__

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

# Matplotlib is slow to load, so it is loaded only when a chart must be drawn.
Axes: TypeAlias = "matplotlib.axes.Axes"
Canvas: TypeAlias = "matplotlib.figure.Figure"
FORMATS = ("svg", "pdf", "png")
PAGE_MM, COLUMN_MM, SMALL_MM = 180, 88, 58  # the widths that journals print
DPI = 300
INK = "#222222"
_STYLE: dict[Any, Any] = {
    "font.size": 7,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",  # text stays text, in both
    "pdf.fonttype": 42,
    "pdf.compression": 1,
    "svg.hashsalt": "gonadia",
    "axes.titlesize": 8,  # and nothing is bold: each face takes a fifth of a second to embed in a PDF
    "axes.titley": 1,  # or every drawing measures the ticks anew, to look for any above the axes
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 8),
    "lines.linewidth": 0.8,
    "lines.markersize": 3,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "legend.columnspacing": 1.2,
}


@dataclass(frozen=True)
class Chart:
    """`draw(figure, table)` draws it. The page shows `title` and `caption` below it."""

    title: str
    caption: str
    table: pd.DataFrame
    draw: Callable[[Canvas, pd.DataFrame], None]
    size_mm: tuple[float, float]
    source: str = ""  # a text that changes with anything else that is drawn, such as a photograph

    @property
    def options(self) -> dict[str, object]:
        """The variables that `draw` takes from the function around it. Keep them to plain values."""
        return {name: own for name, own in getclosurevars(self.draw).nonlocals.items() if not callable(own)}

    @cached_property
    def fingerprint(self) -> str:
        """It changes whenever the figure would."""
        parts = __version__, self.draw.__qualname__, self.size_mm, self.options, self.source
        return hashlib.sha256(ascii([parts, self.table.to_csv()]).encode()).hexdigest()[:24]


def render_chart(chart: Chart) -> dict[str, bytes]:
    """The content of each of `FORMATS`, with the fingerprint in its metadata."""
    # Without dates, the same numbers give the same bytes.
    options: dict[str, dict[str, Any]] = {
        "svg": {"metadata": {"Description": chart.fingerprint, "Date": None, "Creator": None}},
        "pdf": {"metadata": {"Subject": chart.fingerprint, "CreationDate": None}},
        "png": {"metadata": {"Description": chart.fingerprint}, "pil_kwargs": {"compress_type": zlib.Z_RLE}},
    }
    files = {kind: io.BytesIO() for kind in FORMATS}
    with styled(f"{chart.title}{chart.options}{chart.table.to_csv()}") as lacking:
        figure = laid_out(chart)
        # An SVG keeps every letter, because the computer that shows it may have other fonts.
        printed = laid_out(chart, lacking) if lacking else figure
        for kind, file in files.items():
            (figure if kind == "svg" else printed).savefig(file, format=kind, dpi=DPI, **options[kind])
    return {kind: file.getvalue() for kind, file in files.items()}


@contextmanager
def styled(text: str = "") -> Iterator[set[str]]:
    """Set Matplotlib up alike for every figure, whatever the user's own settings are.

    Yields the letters of `text` that no installed font has.
    """
    from matplotlib import style

    from gonadia.report.charts.fonts import fonts_for

    names, lacking = fonts_for(text)
    settings = _STYLE | {"font.family": [*names, "sans-serif"]}
    with style.context(settings, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield lacking


def laid_out(chart: Chart, lacking: set[str] | None = None) -> Canvas:
    """The drawn figure, with room made for its text. That is done once, and not for each format."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    from gonadia.report.charts.fonts import tag_names

    engine = ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.05)
    figure = Figure((chart.size_mm[0] / 25.4, chart.size_mm[1] / 25.4), DPI, layout=engine)
    FigureCanvasAgg(figure)
    chart.draw(figure, chart.table)
    if lacking:
        tag_names(figure, lacking)
    engine.execute(figure)
    figure.set_layout_engine(None)  # with any other, even "none", saving would draw it twice
    return figure
