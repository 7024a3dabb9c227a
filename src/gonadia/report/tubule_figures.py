"""Figures that show tubules: one of each stage, and the worst candidates beside a control."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gonadia.analysis.candidates import COLUMNS, KINDS
from gonadia.corrections.reviewed import ReviewedSlide, revision
from gonadia.drawing.colours import GREY, colours_for
from gonadia.drawing.gallery import Crop, marked, picked_out, tiled
from gonadia.errors import InputError
from gonadia.outputs.galleries import read_crops
from gonadia.outputs.results import Pool
from gonadia.report.charts import marks
from gonadia.report.charts.chart import COLUMN_MM, PAGE_MM, Canvas, Chart
from gonadia.report.figures import Figure, Figures
from gonadia.study.records import SlideInput
from gonadia.study.store import Study
from gonadia.testis.protocol import UNSTAGED

GROUPS_PICTURED, MOST_COLUMNS, CANDIDATES_PICTURED = 6, 6, 5
PANEL_PX = 416


class TubuleFigures:
    """The figures of one protocol. They are left out if their images cannot be read."""

    def __init__(self, study: Study, pool: Pool, figures: Figures) -> None:
        self._study, self._pool, self._figures = study, pool, figures
        self._slides, self._tubules = {entry.file: entry for entry in study.slides()}, pool.tables["tubules"]

    def stages(self) -> Iterator[Figure]:
        """For each group, a typical tubule of each stage, from the slide that has most stages."""
        typed = self._tubules[~self._tubules.excluded & self._tubules.condition.notna()]
        for group, own in self._by_group(typed):
            entry = self._slides[own.groupby("file").stage.nunique().idxmax()]
            own, stages = own[own.file == entry.file], [*entry.stages, UNSTAGED]
            # The best is a whole, unflagged cross-section of the median size.
            ranked = own.assign(
                order=own.stage.map({stage: place for place, stage in enumerate(stages)}),
                is_oblique=own.area_um2 > 1.1 * own.diameter_um**2,
                unusual=(own.diameter_um - own.diameter_um.median()).abs(),
            ).sort_values(["order", "touches_edge", "is_oblique", "needs_review", "unusual"])
            shown = ranked.dropna(subset="order").drop_duplicates("stage")
            table = shown[["file", "tubule", "stage", *(f"n_{kind}" for kind in entry.cell_types)]]
            headings = ["Unstaged" if stage == UNSTAGED else f"Stage {stage}" for stage in shown.stage]
            caption = f"{entry.file}. Above as scanned, below with its stage's colour and its nuclei by type."
            yield from self._added("Stages and cells", group, caption, table, headings)

    def candidates(self, candidates: pd.DataFrame, control: str | None) -> Iterator[Figure]:
        """For each group, the worst of each kind and then the next worst. Whole tubules come first."""
        counted = self._tubules[["file", "tubule", "animal", "group", "touches_edge"]]
        ranked = candidates[COLUMNS].merge(counted).sort_values("touches_edge", kind="stable")
        for group, own in self._by_group(ranked[ranked.group != control].drop_duplicates(["file", "tubule"])):
            worst = own.iloc[own.groupby("kind").cumcount().argsort(kind="stable")[:CANDIDATES_PICTURED]]
            caption = "Above the candidate, below a typical tubule to compare it with."
            for number, row in enumerate(worst.itertuples(), 1):
                caption += f" ({number}) {row.file}, tubule {row.tubule}, {row.stage}. {row.reason}"
            headings = [f"{number}. {KINDS[kind]}" for number, kind in enumerate(worst.kind, 1)]
            yield from self._added("Candidates", group, caption, worst, headings)

    def _by_group(self, table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
        groups = [group for group in self._pool.members if group in set(table.group)]
        return [(group, table[table.group == group]) for group in groups[:GROUPS_PICTURED]]

    def _added(
        self, title: str, group: str, caption: str, table: pd.DataFrame, headings: list[str]
    ) -> Iterator[Figure]:
        """Write a figure of the tubules in `table`. Below each is its control, or itself with marks."""
        tubules = table[["file", "tubule"]].to_numpy().tolist()
        controls = table[["control_file", "control_tubule"]].to_numpy().tolist() if "score" in table else []
        entries = [self._slides[file] for file in dict(tubules + controls)]
        colours = {} if controls else colours_for(entries[0].cell_types)
        panel_mm = min(PAGE_MM / (columns := min(len(table), MOST_COLUMNS)), 44)
        size = max(COLUMN_MM, panel_mm * columns), -(-len(table) // columns) * (2 * panel_mm + 4)
        pictures = partial(self._pictures, entries, tubules + controls, len(table))

        def draw(figure: Canvas, _: pd.DataFrame) -> None:
            shown, panels = list(pictures()), marks.panels(figure, len(headings), columns)
            for axes, heading, pixels in zip(panels, headings, shown, strict=True):
                axes.imshow(pixels, interpolation="none")
                axes.set_title(marks.wrapped(heading, 20), size=7)
                axes.set_axis_off()
            if colours:
                marks.legend(figure, colours)

        # The run's number is left out, so that a stopped run and a whole one write the same file.
        calls = [entry.fingerprint + revision(self._study, replace(entry, run=0)) for entry in entries]
        chart = Chart(f"{title}: {group}", caption, table, draw, size, " ".join(calls))
        with suppress(InputError):
            yield self._figures.add(chart, title.lower().replace(" ", "-"), self._pool.job, group)

    def _pictures(self, entries: list[SlideInput], tubules: list, n: int) -> Iterator[np.ndarray]:
        """A picture for each of the first `n` tubules, at one scale. Any further ones are their controls."""
        rows = pd.DataFrame(tubules, columns=["file", "tubule"]).merge(self._tubules, "left")
        widest_um = max(max(entry.width, entry.height) * entry.um_per_px for entry in entries)
        um_per_px = min(1.3 * max(100, rows.diameter_um.max()), 1.1 * widest_um) / PANEL_PX
        crops: dict[int, Crop] = {}
        for entry in entries:
            own = rows[rows.file == entry.file]
            read = read_crops(ReviewedSlide(self._study, entry), own.tubule.tolist(), um_per_px, PANEL_PX)
            crops |= dict(zip(own.index, read, strict=True))
        stages, types = colours_for([*entries[0].stages, UNSTAGED]), colours_for(entries[0].cell_types)
        for index, stage in rows.stage[:n].items():
            if len(rows) > n:
                yield tiled([picked_out(crops[index]), picked_out(crops[index + n])], 1, um_per_px)
            else:
                below = marked(crops[index], stages.get(stage, GREY), types)
                yield tiled([crops[index].pixels, below], 1, um_per_px)
