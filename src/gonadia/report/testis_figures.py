"""The charts of one protocol's stages, cells and markers, pooled by animal and group."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from operator import attrgetter

import numpy as np
import pandas as pd

from gonadia.analysis import ALPHA
from gonadia.analysis.cell_ratios import DEFAULT_RATIO
from gonadia.analysis.measures import LEAST_CELLS, PER_TUBULE, SIDES, Endpoint
from gonadia.analysis.plan import Members
from gonadia.drawing.colours import Colour, colours_for
from gonadia.report.charts.bars import bar_chart, stack_chart
from gonadia.report.charts.chart import Chart
from gonadia.report.charts.grid import grid_chart
from gonadia.testis.protocol import OTHER, SERTOLI, UNSTAGED, Protocol, Reference

RARE_PER_100UM = 0.8  # a type with a lower mean in the control does not belong to that stage
Charts = dict[str, Chart]  # by the name that their files get


@dataclass(frozen=True)
class ProtocolCharts:
    """Makes one protocol's charts from the table of `animal_values`. `groups` has each group's colour."""

    protocol: Protocol
    values: pd.DataFrame
    groups: Mapping[str, Colour]

    def of(self, *measures: str) -> pd.DataFrame:
        """The values of some measures, with both testes pooled."""
        return self.values[self.values.measure.isin(measures) & self.values.side.isna()]

    def stages(self, reference: Reference | None) -> Charts:
        own, stages, note = self.of("pct_tubules", "pct_area"), [*self.protocol.stages, UNSTAGED], ""
        own = own.assign(panel=np.where(own.measure == "pct_area", "By area", "By tubule"))
        if reference:
            own = own.assign(reference=own.stage.map(reference.percent), reference_source=reference.source)
            note = f"Reference: {reference.source.rstrip('.')}."
        charts = {}
        if len(own):
            charts["stage-frequency"] = bar_chart("Stage frequency", own, "stage", stages, self.groups, note)
        if len(own := self.of("pct_most_advanced").rename(columns={"value": "pct_tubules"})):
            title, note = "Tubules by their most advanced germ cell", f"{SERTOLI}: no germ cell."
            groups = list(own.group.unique())
            charts["most-advanced"] = stack_chart(title, own, "group", groups, self._types, note)
        return charts

    def cells(self, counts: pd.DataFrame) -> Charts:
        """The charts of cell types and of germ cells by stage. `counts` are rows of cell_counts.csv."""
        counts, (published, source) = counts[counts["type"] != OTHER], _published(self.protocol)
        if not counts.n_cells.any():
            return {}
        stages = [*self.protocol.stages, *{UNSTAGED} & {*counts.stage[counts.n_cells > 0]}]
        counts = pd.concat([*(counts[counts.group == group] for group in self.groups), *published])
        cells = counts.groupby(["group", "animal", "stage", "type"], sort=False).n_cells.sum().reset_index()
        totals = cells.groupby(["group", "animal", "stage"]).n_cells.transform("sum")
        cells = cells.assign(pct_cells=100 * cells.n_cells / totals)[totals > 0]
        stacks = stack_chart("Cell types by stage", cells, "stage", stages, self._types, source)
        charts = {"cell-types": stacks}
        own, title = self.of(DEFAULT_RATIO), "Germ cells by stage, per 100 µm of membrane"
        if len(own := own[own.stage.isin(stages) & own["type"].isin(self.protocol.germ_types)]):
            own = own.assign(panel=own["type"])
            charts["germ-cells"] = bar_chart(title, own, "stage", stages, self.groups)
        return charts

    def percent_of_control(self, comparisons: pd.DataFrame) -> Charts:
        """Cell counts by stage and type. A difference that may be chance stays pale."""
        own = comparisons[comparisons.protocol.eq(self.protocol.name) & comparisons.measure.eq(DEFAULT_RATIO)]
        own = own[((own.control_mean >= RARE_PER_100UM) | own.finding) & own.side.isna()]
        if (own := own.dropna(subset=["stage", "pct_of_control"])).empty:
            return {}
        change = np.log2(own.pct_of_control.clip(lower=1) / 100).abs()
        signs = np.select([own.finding, own.p_adjusted < ALPHA], ["*", "†"], "")
        table = own[["group", "stage", "type", "pct_of_control", "p_adjusted", "finding"]].assign(
            row=own.group + ", " + own.stage,
            column=own["type"],
            text=own.pct_of_control.map("{:,.0f}".format) + signs,
            shade=(np.sign(own.estimate) * np.where(own.finding, 0.9, (0.3 * change).clip(0, 0.35))).round(2),
        )
        stages = [*self.protocol.stages, *{UNSTAGED} & {*own.stage}]
        rows = [f"{group}, {stage}" for group in own.group.unique() for stage in stages]
        caption = (
            f"* A statistical finding. † p under {ALPHA}, which may be chance. "
            "Blank: the type is rare there in the control, or there is no such tubule."
        )
        title, label = f"Cells per 100 µm, as % of {own.control.iloc[0]}", "Cells per 100 µm, % of control"
        columns = [kind for kind in self.protocol.types if kind in set(table.column)]
        return {"percent-of-control": grid_chart(title, caption, table, rows, columns, label)}

    def sides(self) -> Charts:
        """The endpoints that were also taken for each testis."""
        own = self.values[self.values.stem.isin(self.values.stem[self.values.side.notna()])]
        if own.empty:
            return {}
        own = own.assign(panel=own.subject).fillna({"side": "both"})
        return {"sides": bar_chart("Left and right testes", own, "side", [*SIDES, "both"], self.groups)}

    def markers(self) -> Charts:
        """All markers by cell type and stage, and then each marker per tubule."""
        charts, stages = {}, colours_for([*self.protocol.stages, UNSTAGED])
        for measure, words in (("pct_positive", "positive cells"), ("mean_intensity", "mean intensity")):
            if len(own := self.of(measure).dropna(subset="stage").sort_values("marker", kind="stable")):
                panels = own.marker + ", " + own.group if len(self.groups) > 1 else own.marker
                own, title = own.assign(panel=panels, scale=own.marker), f"Markers by type and stage: {words}"
                note = f"An animal has a value if it has {LEAST_CELLS} such cells."
                charts[measure] = bar_chart(title, own, "type", list(self._types), stages, note, "stage", 1)
        for marker, own in self.of(*PER_TUBULE).sort_values("order", kind="stable").groupby("marker"):
            own = own.assign(panel=own.groupby("measure").subject.transform("first")).fillna({"stage": "all"})
            title, note = f"{marker} per tubule", "Tubules that the image's edge cuts are left out."
            chart = bar_chart(title, own, "stage", ["all", *stages], self.groups, note, columns=3)
            charts[f"{marker}-per-tubule"] = chart
        return charts

    @property
    def _types(self) -> dict[str, Colour]:
        colours = colours_for(self.protocol.types)
        return {kind: colours[kind] for kind in [SERTOLI, *self.protocol.germ_types]}


def animal_values(found: Sequence[Endpoint], members: Members) -> pd.DataFrame:
    """A row per endpoint and animal, in the order of the groups. `order` is the endpoint's."""
    about = ["stem", "subject", "measure", "unit", "stage", "type", "marker", "side"]
    rows = [
        (order, *attrgetter(*about)(endpoint), group, animal, value)
        for group, animals in members.items()
        for order, endpoint in enumerate(found)
        for animal, value in endpoint.by_animal.items()
        if animal in animals
    ]
    return pd.DataFrame(rows, columns=["order", *about, "group", "animal", "value"])


def _published(protocol: Protocol) -> tuple[list[pd.DataFrame], str]:
    """Any published counts with this protocol's stages and types, as one animal, and a sentence on them."""
    text = (files("gonadia.report") / "published_counts.toml").read_text(encoding="utf-8")
    for table in tomllib.loads(text)["tables"]:
        if table["stages"] == list(protocol.stages) and {*table["cells"], OTHER} == set(protocol.types):
            counts = pd.DataFrame(table["cells"] | {"stage": table["stages"]})
            counts = counts.melt("stage", var_name="type", value_name="n_cells")
            return [counts.assign(group=table["name"], animal="")], f"Published: {table['source']}."
    return [], ""
