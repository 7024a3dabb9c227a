"""The figures of one protocol's slides, pooled by animal and group."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.resources import files

import numpy as np
import pandas as pd

from gonadia.analysis.cell_ratios import DEFAULT_RATIO
from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.measures import MEASURES
from gonadia.corrections.reviewed import reviewed_cell_batches, reviewed_tubules, revision
from gonadia.drawing.colours import Colour
from gonadia.drawing.stage_panels import stage_panels
from gonadia.errors import InputError, input_errors
from gonadia.outputs.slide_exports import SlideExport
from gonadia.outputs.tables import Tables
from gonadia.report.charts.grid import percent_of_control_chart
from gonadia.report.charts.markers import histogram_chart, profile_chart
from gonadia.report.charts.testis import cell_type_chart, germ_cell_chart, stage_frequency_chart
from gonadia.report.charts.tubules import tubule_chart
from gonadia.report.figures import Figure, Figures
from gonadia.report.marker_method import marker_method
from gonadia.study.design import reference_of
from gonadia.study.originals import open_original
from gonadia.study.records import SlideInput
from gonadia.study.store import Row, Study
from gonadia.testis.markers import Marker
from gonadia.testis.protocol import OTHER, UNSTAGED, Protocol

RARE_PER_100UM = 0.8  # a type with a lower mean in the control does not belong to that stage
GROUPS_PICTURED = 6


@dataclass(frozen=True)
class ProtocolFigures:
    """Every row of `tables` has a group and an animal. `colours` are those of the groups, in order."""

    study: Study
    protocol: Protocol
    slides: list[SlideExport]
    tables: Tables
    colours: Mapping[str, Colour]
    figures: Figures

    def stages(self) -> list[Figure]:
        if not self._values.measure.eq("pct_tubules").any():
            return []
        reference = reference_of(self.study, self.protocol)
        chart = stage_frequency_chart(self._values, self.protocol, self.colours, reference)
        return [self.figures.add(chart, "stage-frequency", self.protocol.name)]

    def cells(self, comparisons: pd.DataFrame | None) -> list[Figure]:
        protocol, counts = self.protocol, self.tables["cell_counts"]
        if not counts.n_cells[(counts.stage != UNSTAGED) & (counts["type"] != OTHER)].any():
            return []
        charts = {"cell-types": cell_type_chart(counts, protocol, list(self.colours), *_published(protocol))}
        if len(by_stage := self._values[self._values.measure.eq(DEFAULT_RATIO) & self._values.stage.notna()]):
            charts["germ-cells"] = germ_cell_chart(by_stage, protocol, self.colours)
        if comparisons is not None:
            ratios = comparisons[
                (comparisons.protocol == protocol.name) & (comparisons.measure == DEFAULT_RATIO)
            ]
            is_usual = ratios.control_mean >= RARE_PER_100UM
            if len(ratios := ratios[is_usual | ratios.finding].dropna(subset=["stage", "pct_of_control"])):
                charts["percent-of-control"] = percent_of_control_chart(
                    ratios, MEASURES[DEFAULT_RATIO].unit, protocol, list(self.colours)
                )
        return [self.figures.add(chart, folder, protocol.name) for folder, chart in charts.items()]

    def tubules(self) -> Iterator[Figure]:
        """For each group, a typical tubule of each stage in the slide that has most stages."""
        tubules, entries = self.tables["tubules"], {slide.entry.file: slide.entry for slide in self.slides}
        staged = tubules[~tubules.excluded & tubules.stage.isin(list(self.protocol.stages))]
        for group in list(self.colours)[:GROUPS_PICTURED]:
            in_group = staged[
                (staged.group == group) & staged.file.map(lambda file: entries[file].has_nuclei).astype(bool)
            ]
            if len(in_group):
                entry = entries[in_group.groupby("file").stage.nunique().idxmax()]
                shown = _typical(in_group[in_group.file == entry.file], list(self.protocol.stages))
                # Without the run's number, so that a stopped run and a whole one write the same file.
                calls = entry.fingerprint + revision(self.study, replace(entry, run=0))
                chart = tubule_chart(shown, entry, group, calls)
                load = partial(self._panels, entry, shown.tubule.tolist())
                with suppress(InputError):  # a report needs no images
                    yield self.figures.add(chart, "stages-and-cells", self.protocol.name, group, load=load)

    def markers(self) -> Iterator[Row]:
        """Each marker's `name`, `figures`, and `method`."""
        groups = dict(
            zip(self.tables["stage_frequencies"].file, self.tables["stage_frequencies"].group, strict=True)
        )
        found = [(slide.entry.file, facts) for slide in self.slides for facts in slide.markers]
        for name in dict.fromkeys(facts["marker"]["name"] for _, facts in found):
            same = [(file, facts) for file, facts in found if facts["marker"]["name"] == name]
            values = self._values[(self._values.marker == name) & self._values.stage.notna()]
            charts = {
                measure: profile_chart(values, name, measure, self.protocol, list(self.colours))
                for measure in ("pct_positive", "mean_intensity")
                if values.measure.eq(measure).any()
            }
            bins = pd.concat([_bins(facts).assign(file=file, group=groups[file]) for file, facts in same])
            charts["histogram"] = histogram_chart(bins, name, self.colours)
            yield {
                "name": name,
                "method": marker_method([Marker(**facts["marker"]) for _, facts in same]),
                "figures": [
                    self.figures.add(chart, "markers", self.protocol.name, name, kind)
                    for kind, chart in charts.items()
                ],
            }

    @cached_property
    def _values(self) -> pd.DataFrame:
        """A row per endpoint and animal."""
        groups = dict(zip(self.tables["tubules"].animal, self.tables["tubules"].group, strict=True))
        rows = [
            (endpoint.measure, endpoint.stage, endpoint.type, endpoint.marker, groups[animal], animal, value)
            for endpoint in endpoints(self.tables, {self.protocol.name: self.protocol})
            for animal, value in endpoint.by_animal.items()
        ]
        return pd.DataFrame(rows, columns=["measure", "stage", "type", "marker", "group", "animal", "value"])

    def _panels(self, entry: SlideInput, numbers: list[int]) -> dict[str, object]:
        with input_errors(entry.path), open_original(entry) as image:
            by_number = {tubule.tubule: tubule for tubule in reviewed_tubules(self.study, entry)}
            tubules = [by_number[number] for number in numbers]
            batches = reviewed_cell_batches(self.study, entry)
            cells = pd.concat([batch[batch.tubule.isin(numbers)] for batch in batches])
            return {"panels": stage_panels(image, entry, tubules, cells)}


def _typical(tubules: pd.DataFrame, stages: list[str]) -> pd.DataFrame:
    """Of each stage, the whole and unflagged cross-section that is nearest to the median size."""
    ranked = tubules.assign(
        order=tubules.stage.map(stages.index),
        is_oblique=tubules.area_um2 > 1.1 * tubules.diameter_um**2,
        unusual=(tubules.diameter_um - tubules.diameter_um.median()).abs(),
    )
    return ranked.sort_values(
        ["order", "touches_edge", "is_oblique", "needs_review", "unusual"]
    ).drop_duplicates("stage")


def _bins(facts: Row) -> pd.DataFrame:
    histogram, threshold = facts["histogram"], facts["marker"]["threshold"]
    edges = np.linspace(histogram["low"], histogram["high"], len(histogram["counts"]) + 1)
    middles = [float(f"{middle:.5g}") for middle in (edges[1:] + edges[:-1]) / 2]
    return pd.DataFrame(
        {"intensity": middles, "n_cells": histogram["counts"], "threshold": np.float64(threshold)}
    )


def _published(protocol: Protocol) -> tuple[pd.DataFrame, str]:
    """The published counts that have this protocol's stages and types, as one animal, and their source."""
    text = (files("gonadia.report") / "published_counts.toml").read_text(encoding="utf-8")
    for table in tomllib.loads(text)["tables"]:
        if table["stages"] == list(protocol.stages) and {*table["cells"], OTHER} == set(protocol.types):
            counts = pd.DataFrame(table["cells"], pd.Index(table["stages"], name="stage"))
            counts = counts.melt(var_name="type", value_name="n_cells", ignore_index=False).reset_index()
            return counts.assign(group=table["name"], animal=""), table["source"]
    return pd.DataFrame(columns=["group"]), ""
