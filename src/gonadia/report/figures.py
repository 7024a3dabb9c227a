"""The report's charts, as SVG. Templates draw them; this works out where things go."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

import numpy as np
import pandas as pd
from markupsafe import Markup

from gonadia.drawing.colours import Colour
from gonadia.paths import FIGURES
from gonadia.report.templating import render
from gonadia.study.store import Row, Study

LABEL_CHARACTERS = 24
Shade = tuple[str, str, float]  # a grid cell's text, colour and opacity
_BLUE = "#004f80"


class Figures:
    """Collects the charts of the page, which become files too."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}
        self._taken: set[str] = set()

    def add(self, svg: str, folder: str, *about: object) -> Markup:
        """Name the file after `about`, which may be any text, and return the chart for the page."""
        words = "-".join(str(part) for part in about if pd.notna(part) and part != "")
        stem = re.sub(r"[^\w.-]+", "-", words).strip("-.").encode()[:170].decode(errors="ignore") or "all"
        names = (f"{folder}/{stem}{f'-{n}' * (n > 1)}" for n in count(1))
        return self.add_as(svg, next(name for name in names if name.casefold() not in self._taken))

    def add_as(self, svg: str, name: str) -> Markup:
        self._taken.add(name.casefold())
        self._files[f"{FIGURES}/{name}.svg"] = svg
        return Markup(svg)

    def write(self, study: Study) -> None:
        for output in study.outputs.written():
            if output.startswith(f"{FIGURES}/") and output not in self._files:
                study.outputs.remove(output)
        for output, svg in self._files.items():
            with study.writing(output) as scratch:
                scratch.write_text(svg, encoding="utf-8", errors="replace")


def label_width(labels: Iterable[object]) -> int:
    """Room for the longest label. Templates shorten one that has over `LABEL_CHARACTERS`."""
    return 14 + round(7.4 * min(LABEL_CHARACTERS, max((len(str(label)) for label in labels), default=0)))


def stacked_bars(title: str, values: pd.DataFrame, colours: dict[str, Colour], totals: bool = True) -> str:
    """A bar per row of `values`, with a segment per column. A row without values has no bar."""
    values = values.dropna(how="all").fillna(0)
    longest = max(float(values.sum(axis=1).max()), 1e-9) if len(values) else 1
    rows = [
        {
            "label": label,
            "total": row.sum() if totals else None,
            "segments": zip(values.columns, row, (row.cumsum() - row) / longest, row / longest, strict=True),
        }
        for label, row in zip(values.index, values.to_numpy(float), strict=True)
    ]
    colours = {name: colours[name] for name in values.columns}
    return render("bars.svg", title=title, rows=rows, colours=colours, left=label_width(values.index))


def grid(title: str, columns: Sequence[str], rows: Mapping[str, list[Shade | None]], note: str = "") -> str:
    return render("grid.svg", title=title, columns=columns, rows=rows, note=note, left=label_width(rows))


def percent_shade(percent: float, text: str) -> Shade | None:
    """The higher, the darker."""
    return None if pd.isna(percent) else (text, _BLUE, 0.05 + 0.0095 * percent)


def percent_grid(title: str, percents: pd.DataFrame) -> str:
    rows = {
        label: [percent_shade(value, f"{value:.0f}") for value in row] for label, row in percents.iterrows()
    }
    return grid(title, list(percents.columns), rows)


def dot_plot(title: str, unit: str, groups: list[Row], is_incidence: bool) -> str:
    """A row per group, the control first. Each has a `name`, `values` by animal, and a `result`."""
    highest = max((value for group in groups for value in group["values"].values()), default=0)
    ticks = {0.0: "no", 100.0: "yes"} if is_incidence else _ticks(highest)
    end, rows = max(ticks), []
    for group in groups:
        places = pd.Series(group["values"], dtype=float) / end
        crowds = places.groupby((places * 30).round())  # dots that would overlap are set one above another
        sizes = crowds.transform("size")
        lifts = (crowds.cumcount() - (sizes - 1) / 2) * np.minimum(7, 30 / sizes)
        dots = zip(places.index, places * end, places, lifts, strict=True)
        rows.append(group | {"dots": dots, "n": len(places), "mean": places.mean()})
    return render(
        "dots.svg",
        title=title,
        unit=unit,
        rows=rows,
        ticks={value / end: label for value, label in ticks.items()},
        left=label_width([*(group["name"] for group in groups), "n = 100"]),
    )


def marker_histogram(marker: Row, histogram: Row) -> str:
    """Heights are logarithmic, so that a rare positive type shows beside the rest."""
    heights, low, high = np.log1p(histogram["counts"]), histogram["low"], histogram["high"]
    places = [] if marker["threshold"] is None else [(marker["threshold"] - low) / (high - low)]
    return render(
        "histogram.svg",
        marker=marker,
        heights=heights / max(heights.max(), 1),
        places=places,
        low=low,
        high=high,
    )


def _ticks(highest: float) -> dict[float, str]:
    """Round values from zero to `highest` or just beyond."""
    highest = highest or 1
    power = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if highest / (power * factor) <= 5)
    return {n * step: f"{n * step:,g}" for n in range(math.ceil(highest / step - 1e-9) + 1)}
