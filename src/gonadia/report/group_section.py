"""What the page shows of the comparisons between groups, and with a baseline."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import pandas as pd

from gonadia.analysis.comparisons import ALL_ALIKE
from gonadia.analysis.measures import CYCLES, MEASURES
from gonadia.analysis.plan import Plan
from gonadia.drawing.colours import group_colours
from gonadia.outputs.results import Tables
from gonadia.report import effects
from gonadia.report.charts.groups import group_chart
from gonadia.report.figures import Figure, Figures
from gonadia.report.wording import brief, p_is, p_value
from gonadia.study.store import Row

OTHERS_LISTED, OTHERS_DRAWN = 15, 3
MOST_DRAWN = 18  # of the findings, and of each job's other primary endpoints
GROUPS_PER_TABLE = 4  # beside the control, as many as a printed page holds


def group_section(tables: Tables, figures: Figures, plan: Plan) -> Row:
    """The findings, figures and tables of the comparisons. Most figures and tables are given by job."""
    comparisons, values = tables["comparisons"], tables["animal_values"]
    comparisons = comparisons.assign(job=comparisons.protocol.fillna(CYCLES))
    is_nonzero = comparisons[["mean", "control_mean"]].any(axis=1)
    shown = comparisons[is_nonzero.groupby(comparisons.endpoint).transform("any").astype(bool)]
    drawable, primary = shown[shown.n_animals > 0], comparisons[comparisons.primary]
    colours = {job: group_colours(plan.groups_of(job), plan.control) for job in set(comparisons.job)}

    def plots(names: Iterable[str]) -> list[Figure]:
        drawn = []
        for name in list(dict.fromkeys(names))[:MOST_DRAWN]:
            if len(rows := drawable[drawable.endpoint == name]):
                chart = group_chart(rows, values, colours[rows.job.iloc[0]])
                drawn.append(figures.add(chart, "comparisons", name))
        return drawn

    found, others = comparisons.endpoint[comparisons.finding], effects.other_effects(comparisons)
    # The lines from the baseline go with a primary endpoint, whichever form of it is tested.
    subjects = drawable.groupby(["job", "measure", "period", "stage", "type"], dropna=False).ngroup()
    usual = drawable[drawable.primary | (drawable.paired & subjects.isin(subjects[drawable.primary]))]
    further = dict.fromkeys(row["endpoint"] for row in others if row["endpoint"] not in set(usual.endpoint))
    return {
        "headline": effects.headline(comparisons),
        "effects": effects.effects(comparisons),
        "effect_plots": plots(found),
        "by_chance": effects.by_chance(comparisons),
        "others": others[:OTHERS_LISTED],
        "other_plots": plots(list(further)[:OTHERS_DRAWN]),
        "n_others": len(others),
        "remarks": [*effects.remarks(comparisons), *effects.without_value(tables["missing_values"])],
        "plots": {job: plots(own.endpoint) for job, own in usual[~usual.endpoint.isin(found)].groupby("job")},
        "primary_tables": {job: _side_by_side(rows) for job, rows in primary.groupby("job")},
        "side_tables": {job: _side_by_side(rows) for job, rows in shown[shown.side.notna()].groupby("job")},
        "primary_labels": {job: list(own.label.unique()) for job, own in primary.groupby("job", sort=False)},
        "key_labels": list(primary.label[primary.key].unique()),
        "tables": {job: _side_by_side(rows) for job, rows in shown.groupby("job", sort=False)},
        "tests": set(comparisons.test.dropna()),
        "has_trend": comparisons.p_trend.notna().any(),
    }


def _side_by_side(comparisons: pd.DataFrame) -> list[Row]:
    """Tables with a row per endpoint and a column per group: first against the control, then paired."""
    tables = []
    for is_paired, part in comparisons.groupby("paired"):
        by_endpoint: dict[str, dict[str, Row]] = defaultdict(dict)
        for row in part.to_dict("records"):
            by_endpoint[row["endpoint"]][row["group"]] = row
        has_trend = part.p_trend.notna().any()
        # An endpoint that some group lacks does not show their order.
        groups = list(dict.fromkeys([*max(by_endpoint.values(), key=len), *part.group]))
        for start in range(0, len(groups), GROUPS_PER_TABLE):
            shown = groups[start : start + GROUPS_PER_TABLE]
            headings = shown if is_paired else [part.control.iloc[0], *shown]
            rows = [_table_row(own, shown) for own in by_endpoint.values()]
            tables.append({"is_paired": is_paired, "groups": headings, "has_trend": has_trend, "rows": rows})
    return tables


def _table_row(rows: Mapping[str, Row], groups: list[str]) -> Row:
    first = next(iter(rows.values()))
    label, unit = first["label"], first["unit"]
    cells = [_cell(rows[group]) if group in rows else None for group in groups]
    control = {"value": _summary(first, "control_"), "results": [], "finding": False}
    return {
        "label": label if MEASURES[first["measure"]].is_incidence or unit in label else f"{label}, {unit}",
        "cells": cells if first["paired"] else [control, *cells],
        "p_trend": next((row["p_trend"] for row in rows.values() if pd.notna(row["p_trend"])), None),
    }


def _cell(row: Row) -> Row:
    value = f"{_summary(row, 'control_')} → {_summary(row)}" if row["paired"] else _summary(row)
    size = effects.percent_of_control(row) if pd.notna(row["pct_ci_low"]) or pd.isna(row["ci_low"]) else ""
    if not size and pd.notna(row["ci_low"]):
        size = f"{'+' if row['estimate'] > 0 else ''}{brief(row['estimate'])} ({effects.interval(row)})"
    if row["note"] == ALL_ALIKE:
        size, test = "", "all alike"
    else:
        test = p_is(row["p_adjusted"]) if pd.isna(row["note"]) else "too few to test"
        test += f" (plain: {p_value(plain)})" if pd.notna(plain := effects.plain_p(row)) else ""
    return {"value": value, "results": [*filter(None, [size, test])], "finding": row["finding"]}


def _summary(row: Row, prefix: str = "") -> str:
    """Mean ± SD (n), or how many animals were affected."""
    mean, sd, n = row[f"{prefix}mean"], row[f"{prefix}sd"], row["n_control" if prefix else "n_animals"]
    if not n:
        return "no value"
    if MEASURES[row["measure"]].is_incidence:
        return effects.affected(mean, n)
    return f"{brief(mean)} ± {brief(sd)} ({n})" if n > 1 else f"{brief(mean)} (1)"
