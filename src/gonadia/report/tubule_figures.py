"""Figures that show tubules: one of each stage, and the worst candidates beside a control."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from gonadia.analysis.candidates import KINDS
from gonadia.corrections.reviewed import revision
from gonadia.drawing.colours import GREY, Colour, colours_for
from gonadia.drawing.gallery import Crop, marked, picked_out, tiled
from gonadia.errors import InputError
from gonadia.outputs.galleries import read_crops
from gonadia.report.charts import marks
from gonadia.report.charts.chart import COLUMN_MM, PAGE_MM, Chart
from gonadia.report.figures import Figure, Figures
from gonadia.study.records import SlideInput
from gonadia.study.store import Study
from gonadia.testis.protocol import UNSTAGED

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

GROUPS_PICTURED, MOST_COLUMNS, CANDIDATES_PICTURED = 6, 6, 5
PANEL_PX = 416


@dataclass(frozen=True)
class TubuleFigures:
    """`slides` go by file, and `tubules` are their rows of tubules.csv that count, each with a group."""

    study: Study
    slides: Mapping[str, SlideInput]
    tubules: pd.DataFrame
    figures: Figures

    def stages(self, groups: list[str]) -> Iterator[Figure]:
        """For each group, a typical tubule of each stage, from the slide that has most stages."""
        typed = self.tubules[~self.tubules.excluded & self.tubules.condition.notna()]
        for group in [group for group in groups if group in set(typed.group)][:GROUPS_PICTURED]:
            entry = self.slides[typed[typed.group == group].groupby("file").stage.nunique().idxmax()]
            own, stages = typed[typed.file == entry.file], [*entry.stages, UNSTAGED]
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

    def candidates(self, candidates: pd.DataFrame, groups: list[str]) -> Iterator[Figure]:
        """For each group, the worst of each kind and then the next worst. Whole tubules come first."""
        ranked = candidates.merge(self.tubules[["file", "tubule", "touches_edge"]])
        ranked = ranked.sort_values("touches_edge", kind="stable").drop_duplicates(["file", "tubule"])
        for group in [group for group in groups if group in set(ranked.group)][:GROUPS_PICTURED]:
            own = ranked[ranked.group == group]
            worst = own.iloc[own.groupby("kind").cumcount().argsort(kind="stable")[:CANDIDATES_PICTURED]]
            caption = "Above the candidate, below a typical tubule to compare it with."
            for number, row in enumerate(worst.itertuples(), 1):
                caption += f" ({number}) {row.file}, tubule {row.tubule}, {row.stage}. {row.reason}"
            headings = [f"{number}. {KINDS[kind]}" for number, kind in enumerate(worst.kind, 1)]
            yield from self._added("Candidates", group, caption, worst, headings)

    def _added(
        self, title: str, group: str, caption: str, table: pd.DataFrame, headings: list[str]
    ) -> Iterator[Figure]:
        """Below each tubule of `table` is its control if it has one, and else the same tubule, marked."""
        shown = table[["file", "tubule"]].to_numpy().tolist()
        controls = table[["control_file", "control_tubule"]].to_numpy().tolist() if "score" in table else []
        entries = [self.slides[file] for file in dict.fromkeys(file for file, _ in shown + controls)]
        colours, columns = (
            {} if controls else colours_for(entries[0].cell_types),
            min(len(table), MOST_COLUMNS),
        )
        # The run's number is left out, so that a stopped run and a whole one write the same file.
        calls = [entry.fingerprint + revision(self.study, replace(entry, run=0)) for entry in entries]
        options = {"headings": headings, "colours": colours, "calls": calls}
        panel_mm = min(PAGE_MM / columns, 44)
        size = max(COLUMN_MM, panel_mm * columns), -(-len(table) // columns) * (2 * panel_mm + 4)
        chart = Chart(f"{title}: {group}", caption, table, _draw, size, options)
        load = partial(self._pictures, entries, shown, controls)
        with suppress(InputError):  # a report needs no images
            yield self.figures.add(chart, title.lower().replace(" ", "-"), entries[0].job, group, load=load)

    def _pictures(self, entries: list[SlideInput], shown: list, controls: list) -> dict[str, object]:
        """A picture for each column, all at one scale."""
        rows = pd.DataFrame(shown + controls, columns=["file", "tubule"]).merge(self.tubules, "left")
        widest_um = max(max(entry.width, entry.height) * entry.um_per_px for entry in entries)
        um_per_px = min(1.3 * max(100, rows.diameter_um.max()), 1.1 * widest_um) / PANEL_PX
        crops: dict[int, Crop] = {}
        for entry in entries:
            own = rows[rows.file == entry.file]
            read = read_crops(self.study, entry, own.tubule.tolist(), um_per_px, PANEL_PX)
            crops |= dict(zip(own.index, read, strict=True))
        stages, types = colours_for([*entries[0].stages, UNSTAGED]), colours_for(entries[0].cell_types)
        pictures = []
        for index, stage in rows.stage[: len(shown)].items():
            pair = [crops[index].pixels, marked(crops[index], stages.get(stage, GREY), types)]
            pair = [picked_out(crops[index]), picked_out(crops[index + len(shown)])] if controls else pair
            pictures.append(tiled(pair, 1, um_per_px))
        return {"pictures": pictures}


def _draw(
    figure: "Canvas",
    _: object,
    headings: list[str],
    colours: dict[str, Colour],
    calls: object,
    pictures: list,
) -> None:
    all_axes = marks.panels(figure, len(pictures), MOST_COLUMNS)
    for axes, heading, pixels in zip(all_axes, headings, pictures, strict=True):
        axes.imshow(pixels, interpolation="none")
        axes.set_title(marks.wrapped(heading, 20), size=7)
        axes.set_axis_off()
    if colours:
        marks.legend(figure, colours)
