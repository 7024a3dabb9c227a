"""What the page shows of the comparisons between groups."""

import math
from collections import defaultdict

import pandas as pd
from markupsafe import Markup

from gonadia.analysis.comparisons import ALL_ALIKE, TOO_SMALL
from gonadia.analysis.endpoints import MEASURES
from gonadia.outputs.tables import Tables
from gonadia.report.effects import effects, percent_of_control, verdict
from gonadia.report.figures import Figures, Shade, dot_plot, grid
from gonadia.report.wording import brief
from gonadia.study.store import Row

FINDINGS_DRAWN = 12
ALWAYS_DRAWN = ["mean_cycle_days", "pct_days", "diameter_um", "pct_depleted"]
RARE = 8  # least standard deviations: a type with a lower mean in the control does not belong to that stage
_GRIDS = {"per_sertoli": "cells per Sertoli cell", "per_mm2": "cells per mm²"}


def group_section(tables: Tables, figures: Figures) -> Row:
    """`plots` and `grids` go by protocol, where cycles have the empty name."""
    comparisons = tables["comparisons"].fillna({"protocol": "", "note": ""})
    values: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for endpoint, animal, group, value in tables["animal_values"].itertuples(index=False):
        values[endpoint, group][animal] = value
    rows = [
        row
        | {"values": values[row["endpoint"], row["group"]], "percent": percent_of_control(row)}
        | {"control_values": values[row["endpoint"], row["control"]]}
        | {"is_incidence": MEASURES[row["measure"]].least_sd is None}
        for row in comparisons.to_dict("records")
    ]

    def plot(endpoint: str) -> Markup:
        return figures.add(
            _plot([row for row in rows if row["endpoint"] == endpoint]), "comparisons", endpoint
        )

    found = effects(comparisons)
    drawn = list(dict.fromkeys(row["endpoint"] for row in found))[:FINDINGS_DRAWN]
    has_values = comparisons[["mean", "control_mean"]].any(axis=1)
    usual = comparisons[
        comparisons.measure.isin(ALWAYS_DRAWN) & ~comparisons.endpoint.isin(drawn) & has_values
    ]
    plots, grids, by_group = defaultdict(list), defaultdict(list), defaultdict(list)
    for protocol, endpoint in usual[["protocol", "endpoint"]].drop_duplicates().itertuples(index=False):
        plots[protocol].append(plot(endpoint))
    counts = comparisons[comparisons.measure.isin(list(_GRIDS))]
    for key, own in counts.groupby(["protocol", "group", "measure"], sort=False):
        grids[key[0]].append(figures.add(_percent_grid(own, *key[1:]), "percent-of-control", *key))
    for row in rows:
        if any([*row["values"].values(), *row["control_values"].values()]):
            by_group[row["group"], row["protocol"]].append(row)
    return {
        "verdict": verdict(tables["comparisons"]),
        "effects": found,
        "effect_plots": [plot(endpoint) for endpoint in drawn],
        "plots": dict(plots),
        "grids": dict(grids),
        "tables": dict(by_group),
        "n_tested": int((comparisons.note == "").sum()),
        "all_alike": ALL_ALIKE,
    }


def _plot(rows: list[Row]) -> str:
    first = rows[0]
    control = {"name": first["control"], "values": first["control_values"], "finding": False}
    groups = [control | {"result": [_mean(first["control_values"], first), ""]}]
    for row in rows:
        interval = f"{brief(row['ci_low'])} to {brief(row['ci_high'])}" if pd.notna(row["ci_low"]) else ""
        if row["percent"] and (pd.notna(row["pct_ci_low"]) or not interval):
            size = row["percent"].replace("%", "% of control", 1)
        else:
            size = f"difference {interval}" * bool(interval)
        mean = _mean(row["values"], row) + ", not tested" * (row["note"] == TOO_SMALL and bool(row["values"]))
        groups.append(row | {"name": row["group"], "result": [mean, size]})
    return dot_plot(first["label"], first["unit"], groups, first["is_incidence"])


def _mean(values: dict[str, float], row: Row) -> str:
    if row["is_incidence"] and values:
        return f"{sum(map(bool, values.values()))} of {len(values)} animals"
    return f"mean {brief(sum(values.values()) / len(values))}" if values else "no value"


def _percent_grid(comparisons: pd.DataFrame, group: str, measure: str) -> str:
    usual = comparisons.control_mean >= RARE * (MEASURES[measure].least_sd or 0)
    cells = {
        (row.stage, row.type): _shade(row) for row in comparisons[usual | comparisons.finding].itertuples()
    }
    types = [name for name in comparisons["type"].unique() if any(name == own for _, own in cells)]
    rows = {stage: [cells.get((stage, name)) for name in types] for stage in comparisons.stage.unique()}
    note = "* A finding; the others may be chance. Blank: rare in the control, or no such tubule."
    return grid(f"{group}: {_GRIDS[measure]}, % of control", types, rows, note)


def _shade(row: pd.Series) -> Shade | None:
    """A difference that may be chance stays pale."""
    colour = "#b03a00" if row.estimate < 0 else "#004f80"
    if row.finding:
        return ("higher*" if pd.isna(row.pct_of_control) else f"{row.pct_of_control:,.0f}*"), colour, 0.9
    if pd.isna(row.pct_of_control):
        return None
    return (
        f"{row.pct_of_control:,.0f}",
        colour,
        min(0.35, 0.04 + 0.3 * abs(math.log2(max(row.pct_of_control, 1) / 100))),
    )
