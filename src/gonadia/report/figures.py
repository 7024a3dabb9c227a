"""Keep a study's `figures/` in step with its charts. One whose numbers are unchanged is not drawn again."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count

import pandas as pd

from gonadia.outputs.table_files import csv_bytes
from gonadia.paths import FIGURES, legal_name
from gonadia.report.charts.chart import FORMATS, Chart, render_chart
from gonadia.study.store import Study


@dataclass(frozen=True)
class Figure:
    """A chart as a page shows it. `name` is the path of its files, without their endings."""

    name: str
    chart: Chart
    files: Mapping[str, bytes]

    @property
    def svg_url(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.files["svg"]).decode()


class Figures:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._written = study.outputs.written(f"{FIGURES}/")
        self._names: dict[str, str] = {}  # by their case-folded form, as some file systems see them

    def add(
        self, chart: Chart, folder: str, *about: object, load: Callable[[], Mapping[str, object]] = dict
    ) -> Figure:
        """Write the chart and its table, named after `about`, which may be any text.

        `load` gives what the chart needs beyond its table, and is called only if it must be drawn.
        """
        name = self._free_name(folder, about)
        files = self._current_files(name, chart)
        if len(files) < len(FORMATS):
            files = render_chart(chart, **load())
            self._write(name, files)
        self._write(
            name, {"csv": csv_bytes(chart.table.drop(columns=["text", "shade", "scale"], errors="ignore"))}
        )
        self._names[name.casefold()] = name
        return Figure(name, chart, files)

    def remove_others(self) -> None:
        """Remove the figures of earlier reports that have not been added to this one."""
        names = set(self._names.values())
        for output in self._written:
            if output.rpartition(".")[0] not in names:
                self._study.outputs.remove(output)

    def _free_name(self, folder: str, about: tuple[object, ...]) -> str:
        words = "-".join(str(part) for part in about if pd.notna(part) and part != "")
        stem = legal_name(re.sub(r"[^\w-]+", "-", words).strip("-") or "all")
        names = (f"{FIGURES}/{folder}/{stem}" + (f"-{n}" if n > 1 else "") for n in count(1))
        name = next(name for name in names if name.casefold() not in self._names)
        # Where case is ignored, a group that was respelled would find its old files in the way.
        earlier = (output.rpartition(".")[0] for output in self._written)
        return next((old_name for old_name in earlier if old_name.casefold() == name.casefold()), name)

    def _current_files(self, name: str, chart: Chart) -> dict[str, bytes]:
        """Those that show the chart's numbers, and that nobody has edited."""
        files = {kind: self._study.outputs.read_unedited(f"{name}.{kind}") for kind in FORMATS}
        return {kind: content for kind, content in files.items() if chart.fingerprint.encode() in content}

    def _write(self, name: str, files: Mapping[str, bytes]) -> None:
        for kind, content in files.items():
            if content != self._study.outputs.read_unedited(f"{name}.{kind}"):
                with self._study.writing(f"{name}.{kind}") as scratch:
                    scratch.write_bytes(content)
