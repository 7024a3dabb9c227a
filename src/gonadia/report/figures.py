"""Keep a study's `figures/` in step with its charts. One whose numbers are unchanged is not drawn again."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass

from gonadia.images.sources import numbered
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

    def add(self, chart: Chart, folder: str, *about: str) -> Figure:
        """Write the chart and its table, named after `about`, which may be any text."""
        name, read = self._free_name(folder, "-".join(about)), self._study.outputs.read_unedited
        present = {kind: read(f"{name}.{kind}") for kind in [*FORMATS, "csv"]}
        is_current = all(chart.fingerprint.encode() in present[kind] for kind in FORMATS)
        table = csv_bytes(chart.table.drop(columns=["text", "shade", "scale"], errors="ignore"))
        files = (present if is_current else render_chart(chart)) | {"csv": table}
        for kind in (kind for kind in files if files[kind] != present[kind]):
            with self._study.writing(f"{name}.{kind}") as scratch:
                scratch.write_bytes(files[kind])
        self._names[name.casefold()] = name
        return Figure(name, chart, files)

    def remove_others(self) -> None:
        """Remove the figures of earlier reports that have not been added to this one."""
        names = set(self._names.values())
        for output in self._written:
            if output.rpartition(".")[0] not in names:
                self._study.outputs.remove(output)

    def _free_name(self, folder: str, words: str) -> str:
        stem = legal_name(re.sub(r"[^\w-]+", "-", words).strip("-") or "all")
        names = numbered(f"{FIGURES}/{folder}/{stem}")
        name = next(name for name in names if name.casefold() not in self._names)
        # Where case is ignored, a group that was respelled would find its old files in the way.
        earlier = (output.rpartition(".")[0] for output in self._written)
        return next((old_name for old_name in earlier if old_name.casefold() == name.casefold()), name)
