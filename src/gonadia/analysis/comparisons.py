"""Compare each group with the control and with its own baseline. The animal is the unit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gonadia.analysis import ALPHA, significance
from gonadia.analysis.measures import MEASURES, Endpoint
from gonadia.analysis.plan import Members, Plan, planned

MIN_ANIMALS = 3
KEY_SHARE = 0.6  # of a job's chance of a false finding goes to its key endpoints, and the rest to the others
TOO_SMALL = f"too small to test: fewer than {MIN_ANIMALS} animals in a group"
ALL_ALIKE = "no difference to test: every animal has the same value"
UNREACHABLE = f"too small to test: no result could give p < {ALPHA}"
HELD_BACK, NOTHING_MEASURED = "a slide is held back", "nothing could be measured"
_MISSING_COLUMNS = ["endpoint", "animal", "group", "why", "label", "protocol", "primary"]
_COLUMNS = [
    *("endpoint", "group", "control", "n_animals", "estimate", "ci_low", "ci_high", "p", "p_adjusted"),
    *("mean", "control_mean", "pct_of_control", "pct_ci_low", "pct_ci_high", "n_control", "finding", "test"),
    *("note", "label", "unit", "measure", "protocol", "period", "stage", "type", "marker"),
    *("sd", "control_sd", "p_trend", "primary", "key", "p_primary", "baseline", "paired"),
    *("side", "p_welch", "p_paired_t"),
]


@dataclass
class Comparison:
    """One group against the control, or against its own baseline, which `control` then names.

    A comparison with a `note` can give no finding, and does not count when p-values are adjusted.
    """

    endpoint: Endpoint
    group: str
    control: str
    values: np.ndarray
    control_values: np.ndarray
    tested: significance.Tested | None = None
    note: str | None = None
    p: float = math.nan
    p_adjusted: float = math.nan  # over the groups of this endpoint
    p_primary: float = math.nan  # over the groups of all the primary endpoints of this job
    p_trend: float = math.nan

    @property
    def finding(self) -> bool:
        return self.p_primary < ALPHA


def group_tables(found: Sequence[Endpoint], plan: Plan) -> dict[str, pd.DataFrame]:
    """Return `animal_values`, `group_means`, `comparisons` and `missing_values`."""
    found = planned(found, plan)
    comparisons = {(row.endpoint, row.group): row for row in compare(found, plan)}
    values, means, missing = [], [], list[tuple]()
    for job_endpoints, members, _ in _jobs(found, plan):
        missing += _missing(job_endpoints, members, plan)
        for endpoint in (endpoint for endpoint in job_endpoints if not endpoint.before):
            row: dict[str, Any] = {"endpoint": endpoint.name, "label": endpoint.label, "unit": endpoint.unit}
            for group, animals in members.items():
                known = list(filter(endpoint.has, animals))
                values += [(endpoint.name, animal, group, endpoint.by_animal[animal]) for animal in known]
                mean, sd = _mean_and_sd(_values(endpoint, known))
                row |= {f"n ({group})": len(known), f"mean ({group})": mean, f"sd ({group})": sd}
                if compared := comparisons.get((endpoint, group)):
                    row[f"p_adjusted ({group})"] = compared.p_adjusted
                    row["p_trend"] = np.fmin(row.get("p_trend", math.nan), compared.p_trend)
            means.append(row)
    wide = pd.DataFrame(means, columns=None if means else ["endpoint", "label", "unit"])
    wide = wide.astype({column: "Int64" for column in wide if column.startswith("n (")})
    switches = dict.fromkeys(["finding", "primary", "key", "paired"], bool)
    tables = {
        "animal_values": pd.DataFrame(values, columns=["endpoint", "animal", "group", "value"]),
        "group_means": wide.reindex(columns=[*wide.columns.drop("p_trend", errors="ignore"), "p_trend"]),
        "comparisons": pd.DataFrame(map(_row, comparisons.values()), columns=_COLUMNS).astype(switches),
        "missing_values": pd.DataFrame(missing, columns=_MISSING_COLUMNS).astype({"primary": bool}),
    }
    for table in tables.values():
        for column in table.select_dtypes(float):
            table[column] = [float(f"{value:.6g}") for value in table[column]]
    return tables


def compare(found: Sequence[Endpoint], plan: Plan) -> list[Comparison]:
    """Test every endpoint. The results of one job never depend on another job."""
    comparisons: list[Comparison] = []
    for job_endpoints, members, doses in _jobs(found, plan):
        job = []
        for endpoint in job_endpoints:
            rows = list(_pairs(endpoint, members, plan.control))
            rows = [_tested(row) for row in rows if len(row.values) or len(row.control_values)]
            counting = [row for row in rows if not row.note]
            for row, p in zip(counting, significance.holm([row.p for row in counting]), strict=True):
                row.p_adjusted = p
            _add_trend(rows, doses)
            job += rows
        _adjust_primaries([row for row in job if row.endpoint.rank != "other" and not row.note])
        comparisons += job
    return comparisons


def _jobs(found: Sequence[Endpoint], plan: Plan) -> Iterator[tuple[list[Endpoint], Members, list[str]]]:
    """Each job's endpoints with the primary ones first, its groups, and those that are a series of doses."""
    for job in dict.fromkeys(endpoint.job for endpoint in found):
        own = [endpoint for endpoint in found if endpoint.job == job]
        own.sort(key=lambda endpoint: ("key", "primary", "other").index(endpoint.rank))
        yield own, *plan.design(plan.jobs.get(job, set()).union(*(endpoint.by_animal for endpoint in own)))


def _missing(found: list[Endpoint], members: Members, plan: Plan) -> Iterator[tuple]:
    """A row for each of a job's animals and each endpoint that it has no value for."""
    groups = {animal: group for group, animals in members.items() for animal in animals}
    measured = {animal for own in found if own.is_from_images for animal in filter(own.has, groups)}
    for endpoint in found:
        about = endpoint.label, endpoint.protocol, endpoint.rank != "other"
        for animal in (animal for animal in groups if not endpoint.has(animal)):
            why = MEASURES[endpoint.measure].lack
            if animal not in measured and endpoint.is_from_images:
                why = HELD_BACK if animal in plan.held_back.get(endpoint.job, ()) else NOTHING_MEASURED
            yield endpoint.name, animal, groups[animal], why, *about


def _pairs(endpoint: Endpoint, members: Members, control: str | None) -> Iterator[Comparison]:
    """The values of each group, beside those of its baseline or of the control."""
    for group, animals in members.items():
        known = list(filter(endpoint.has, animals))
        values = _values(endpoint, known)
        if endpoint.before:
            yield Comparison(endpoint, group, str(endpoint.baseline), values, _values(endpoint.before, known))
        elif control not in (None, group) and len(members) > 1:
            yield Comparison(endpoint, group, control, values, _values(endpoint, members.get(control, [])))


def _tested(row: Comparison) -> Comparison:
    measure, values, controls = MEASURES[row.endpoint.measure], row.values, row.control_values
    if min(n := len(values), len(controls)) < MIN_ANIMALS:
        row.note = TOO_SMALL
        return row
    is_alike = (values == controls).all() if row.endpoint.before else len({*values, *controls}) == 1
    if measure.least_sd is None and row.endpoint.before:
        row.tested = significance.compare_paired_incidence(sum(values > controls), sum(values < controls), n)
        row.note = UNREACHABLE if significance.compare_paired_incidence(n, 0, n).p >= ALPHA else None
    elif measure.least_sd is None:
        row.tested = significance.compare_incidence(sum(values > 0), n, sum(controls > 0), len(controls))
    elif row.endpoint.before:
        row.tested = significance.compare_paired_means(values - controls, measure.least_sd)
    else:
        row.tested = significance.compare_means(values, controls, measure.least_sd, measure.on_roots)
    row.p, row.p_adjusted, row.note = row.tested.p, 1.0, ALL_ALIKE if is_alike else row.note
    return row


def _add_trend(rows: list[Comparison], doses: list[str]) -> None:
    """A trend needs the control and two doses, each with enough animals for a test."""
    dosed = [row for row in rows if row.group in doses and row.tested and not row.endpoint.before]
    if len(dosed) > 1:
        p_trend = significance.trend([dosed[0].control_values, *(row.values for row in dosed)])
        for row in dosed:
            row.p_trend = p_trend


def _adjust_primaries(rows: list[Comparison]) -> None:
    is_key = np.array([row.endpoint.rank == "key" for row in rows], bool)
    weights = np.where(is_key, KEY_SHARE, 1 - KEY_SHARE) / np.where(is_key, is_key.sum(), (~is_key).sum())
    for row, p in zip(rows, significance.holm([row.p for row in rows], weights), strict=True):
        row.p_primary = max(p, row.p_adjusted)


def _values(endpoint: Endpoint, animals: list[str]) -> np.ndarray:
    return np.array([endpoint.by_animal[animal] for animal in animals if animal in endpoint.by_animal])


def _mean_and_sd(values: np.ndarray) -> tuple[float, float]:
    return values.mean() if len(values) else math.nan, values.std(ddof=1) if len(values) > 1 else math.nan


def _row(comparison: Comparison) -> dict[str, object]:
    """A column that the comparison or its endpoint has as an attribute is taken from there."""
    endpoint, tested = comparison.endpoint, comparison.tested
    sides, is_paired = (comparison.values, comparison.control_values), bool(endpoint.before)
    row = {name: getattr(comparison, name, getattr(endpoint, name, math.nan)) for name in _COLUMNS}
    (row["mean"], row["sd"]), (row["control_mean"], row["control_sd"]) = map(_mean_and_sd, sides)
    row["n_animals"], row["n_control"] = map(len, sides)
    row |= {"endpoint": endpoint.name, "estimate": row["mean"] - row["control_mean"], "test": None}
    row |= {"primary": endpoint.rank != "other", "key": endpoint.rank == "key", "paired": is_paired}
    if has_percent := row["control_mean"] > 0 and not endpoint.is_change:
        row["pct_of_control"] = 100 * row["mean"] / row["control_mean"]
    if tested:
        most = 100 if endpoint.unit.startswith("%") else math.inf  # two shares cannot differ by more
        row["test"], (row["ci_low"], row["ci_high"]) = tested.test, np.clip(tested.difference, -most, most)
        row["pct_ci_low"], row["pct_ci_high"] = tested.percent if has_percent else (math.nan, math.nan)
        if not MEASURES[endpoint.measure].is_incidence:
            row["p_paired_t" if is_paired else "p_welch"] = significance.textbook_p(*sides, is_paired)
    return row
