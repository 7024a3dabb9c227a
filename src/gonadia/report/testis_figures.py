"""The charts of one protocol's stages and cells, pooled by animal and group."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

import numpy as np
import pandas as pd

from gonadia.analysis import ALPHA
from gonadia.analysis.cell_ratios import DEFAULT_RATIO
from gonadia.analysis.measures import MEASURES, SIDES, Endpoint
from gonadia.drawing.colours import Colour, colours_for
from gonadia.report.charts.bars import bar_chart, stack_chart
from gonadia.report.charts.chart import Chart
from gonadia.report.charts.grid import grid_chart
from gonadia.testis.protocol import OTHER, SERTOLI, UNSTAGED, Protocol, Reference

RARE_PER_100UM = 0.8  # a type with a lower mean in the control does not belong to that stage
Charts = Iterator[tuple[str, Chart]]  # each with the folder of its files
Groups = Mapping[str, Colour]  # in order


def animal_values(found: Sequence[Endpoint], group_of: Mapping[str, str], groups: Groups) -> pd.DataFrame:
    """A row per endpoint and animal, in the order of the groups. `order` is the endpoint's."""
    about = ["stem", "subject", "measure", "unit", "stage", "type", "marker", "side"]
    rows = [
        (order, *(getattr(endpoint, name) for name in about), group_of[animal], animal, value)
        for order, endpoint in enumerate(found)
        for animal, value in endpoint.by_animal.items()
        if animal in group_of
    ]
    table = pd.DataFrame(rows, columns=["order", *about, "group", "animal", "value"])
    return table.sort_values("group", key=lambda names: names.map(list(groups).index), kind="stable")


def stage_charts(
    values: pd.DataFrame, protocol: Protocol, groups: Groups, reference: Reference | None
) -> Charts:
    if len(own := values[values.measure.isin(["pct_tubules", "pct_area"])]):
        own, note = own.assign(panel=np.where(own.measure == "pct_area", "By area", "By tubule")), ""
        if reference:
            own = own.assign(reference=own.stage.map(reference.percent), reference_source=reference.source)
            note = f"Reference: {reference.source.rstrip('.')}."
        yield (
            "stage-frequency",
            bar_chart("Stage frequency", own, "stage", [*protocol.stages, UNSTAGED], groups, note=note),
        )
    if len(own := values[values.measure == "pct_most_advanced"]):
        table = own.groupby(["group", "type"], sort=False).value.agg(
            n_animals="size", pct_tubules="mean", sd="std"
        )
        colours = {kind: colours_for(protocol.types)[kind] for kind in [SERTOLI, *protocol.germ_types]}
        title, caption = (
            "Tubules by their most advanced germ cell",
            f"The mean over the animals. {SERTOLI}: no germ cell.",
        )
        yield (
            "most-advanced",
            stack_chart(
                title,
                caption,
                table.round(3).reset_index(),
                "group",
                own.group.unique(),
                colours,
                "pct_tubules",
            ),
        )


def cell_charts(values: pd.DataFrame, counts: pd.DataFrame, protocol: Protocol, groups: Groups) -> Charts:
    """`counts` are rows of cell_counts.csv."""
    counts, (published, source) = counts[counts["type"] != OTHER], _published(protocol)
    if not counts.n_cells.any():
        return
    stages = [*protocol.stages, *[UNSTAGED] * bool(counts.n_cells[counts.stage == UNSTAGED].any())]
    counts = pd.concat([*(counts[counts.group == group] for group in groups), *published])
    cells = counts.groupby(["group", "animal", "stage", "type"], sort=False).n_cells.sum().reset_index()
    totals = cells.groupby(["group", "animal", "stage"]).n_cells.transform("sum")
    table = (
        cells.assign(pct=100 * cells.n_cells / totals)[totals > 0]
        .groupby(["group", "stage", "type"], sort=False)
        .agg(
            n_animals=("animal", "size"),
            n_cells=("n_cells", "sum"),
            pct_cells=("pct", "mean"),
            sd=("pct", "std"),
        )
    )
    colours = {kind: colour for kind, colour in colours_for(protocol.types).items() if kind != OTHER}
    caption = f"Each type's share of a stage's cells, as the mean over the animals.{source}"
    yield (
        "cell-types",
        stack_chart(
            "Cell types by stage",
            caption,
            table.round(3).reset_index(),
            "stage",
            stages,
            colours,
            "pct_cells",
        ),
    )
    own = values[
        (values.measure == DEFAULT_RATIO)
        & values.stage.isin(stages)
        & values["type"].isin(protocol.germ_types)
    ]
    if len(own):
        yield (
            "germ-cells",
            bar_chart(
                "Germ cells by stage, per 100 µm of membrane",
                own.assign(panel=own["type"]),
                "stage",
                stages,
                groups,
            ),
        )


def percent_of_control_charts(comparisons: pd.DataFrame, protocol: Protocol) -> Charts:
    """Cell counts by stage and type. A difference that may be chance stays pale."""
    own = comparisons[(comparisons.protocol == protocol.name) & (comparisons.measure == DEFAULT_RATIO)]
    own = own[((own.control_mean >= RARE_PER_100UM) | own.finding) & own.side.isna()].dropna(
        subset=["stage", "pct_of_control"]
    )
    if len(own):
        change = np.log2(own.pct_of_control.clip(lower=1) / 100).abs()
        table = own[["group", "stage", "type", "pct_of_control", "p_adjusted", "finding"]].assign(
            row=own.group + ", " + own.stage,
            column=own["type"],
            text=own.pct_of_control.map("{:,.0f}".format)
            + np.select([own.finding, own.p_adjusted < ALPHA], ["*", "†"], ""),
            shade=(np.sign(own.estimate) * np.where(own.finding, 0.9, (0.3 * change).clip(0, 0.35))).round(2),
        )
        stages = [*protocol.stages, *{UNSTAGED} & {*own.stage}]
        rows = [f"{group}, {stage}" for group in own.group.unique() for stage in stages]
        caption = (
            f"* A statistical finding. † p under {ALPHA}, which may be chance. "
            "Blank: the type is rare there in the control, or there is no such tubule."
        )
        title = f"Cells {MEASURES[DEFAULT_RATIO].unit}, as % of {own.control.iloc[0]}"
        columns = [kind for kind in protocol.types if kind in set(table.column)]
        yield (
            "percent-of-control",
            grid_chart(
                title, caption, table, rows, columns, title.replace(f"of {own.control.iloc[0]}", "of control")
            ),
        )


def side_charts(values: pd.DataFrame, groups: Groups) -> Charts:
    """The endpoints that were also taken for each testis."""
    if len(own := values[values.stem.isin(values.stem[values.side.notna()])]):
        own = own.assign(panel=own.subject).fillna({"side": "both"})
        yield "sides", bar_chart("Left and right testes", own, "side", [*SIDES, "both"], groups)


def _published(protocol: Protocol) -> tuple[list[pd.DataFrame], str]:
    """Any published counts with this protocol's stages and types, as one animal, and a sentence on them."""
    text = (files("gonadia.report") / "published_counts.toml").read_text(encoding="utf-8")
    for table in tomllib.loads(text)["tables"]:
        if table["stages"] == list(protocol.stages) and {*table["cells"], OTHER} == set(protocol.types):
            counts = pd.DataFrame(table["cells"] | {"stage": table["stages"]})
            counts = counts.melt("stage", var_name="type", value_name="n_cells")
            return [counts.assign(group=table["name"], animal="")], f" Published: {table['source']}."
    return [], ""
