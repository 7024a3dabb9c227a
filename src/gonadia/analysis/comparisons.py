"""Compare each group with the control and with its own baseline, the animal being the unit."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gonadia.analysis import ALPHA, significance
from gonadia.analysis.doses import GroupOrder
from gonadia.analysis.measures import MEASURES, Endpoint
from gonadia.analysis.plan import Plan, planned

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
]


@dataclass
class Comparison:
    """One group against the control or, if `paired`, against its own baseline, which `control` then names.

    One with a `note` can give no finding, and does not count when p-values are adjusted.
    """

    endpoint: Endpoint
    group: str
    control: str
    values: np.ndarray
    control_values: np.ndarray
    tested: significance.Tested | None = None
    note: str | None = None
    p_adjusted: float = math.nan  # over the groups of this endpoint
    p_primary: float = math.nan  # over the groups of all the primary endpoints of this job
    p_trend: float = math.nan

    @property
    def p(self) -> float:
        return self.tested.p if self.tested else math.nan

    @property
    def finding(self) -> bool:
        return self.p_primary < ALPHA


def group_tables(found: Sequence[Endpoint], plan: Plan) -> dict[str, pd.DataFrame]:
    """Return `animal_values`, `group_means`, `comparisons` and `missing_values`."""
    found = planned(found, plan)
    comparisons = compare(found, plan)
    values, means, missing = [], [], list[tuple]()
    by_endpoint: dict[Endpoint, dict[str, Comparison]] = defaultdict(dict)
    for comparison in comparisons:
        by_endpoint[comparison.endpoint][comparison.group] = comparison
    for job_endpoints, members, order in _jobs(found, plan):
        missing += _missing(job_endpoints, {group: members[group] for group in order.groups}, plan)
        for endpoint in (endpoint for endpoint in job_endpoints if not endpoint.before):
            row: dict[str, Any] = {"endpoint": endpoint.name, "label": endpoint.label, "unit": endpoint.unit}
            for group in order.groups:
                known = [animal for animal in members[group] if animal in endpoint.by_animal]
                values += [(endpoint.name, animal, group, endpoint.by_animal[animal]) for animal in known]
                mean, sd = _mean_and_sd(_values(endpoint, known))
                row |= {f"n ({group})": len(known), f"mean ({group})": mean, f"sd ({group})": sd}
                if compared := by_endpoint[endpoint].get(group):
                    row |= {f"p_adjusted ({group})": compared.p_adjusted, "p_trend": compared.p_trend}
            means.append(row)
    wide = pd.DataFrame(means, columns=None if means else ["endpoint", "label", "unit"])
    wide = wide.astype({column: "Int64" for column in wide if column.startswith("n (")})
    tables = {
        "animal_values": pd.DataFrame(values, columns=["endpoint", "animal", "group", "value"]),
        "group_means": wide.reindex(columns=[*wide.columns.drop("p_trend", errors="ignore"), "p_trend"]),
        "comparisons": pd.DataFrame(map(_row, comparisons), columns=_COLUMNS).astype(
            dict.fromkeys(["finding", "primary", "key", "paired"], bool)
        ),
        "missing_values": pd.DataFrame(missing, columns=_MISSING_COLUMNS).astype({"primary": bool}),
    }
    for table in tables.values():
        for column in table.select_dtypes(float):
            table[column] = [float(f"{value:.6g}") for value in table[column]]
    return tables


def compare(found: Sequence[Endpoint], plan: Plan) -> list[Comparison]:
    """Test every endpoint as it is ranked. No job has any bearing on another's results."""
    comparisons: list[Comparison] = []
    for job_endpoints, members, order in _jobs(found, plan):
        job = []
        for endpoint in job_endpoints:
            if endpoint.before:
                rows = [
                    _against_baseline(endpoint, endpoint.before, group, members[group])
                    for group in order.groups
                ]
            else:
                rows = _against_control(endpoint, members, order, plan.control)
            rows = [row for row in rows if len(row.values) or len(row.control_values)]
            for row in rows:
                row.p_adjusted = 1.0 if row.tested else math.nan
            tested = [row for row in rows if not row.note]
            for row, p in zip(tested, significance.holm(np.array([row.p for row in tested])), strict=True):
                row.p_adjusted = p
            job += rows
        _adjust_primaries([row for row in job if row.endpoint.rank != "other" and not row.note])
        comparisons += job
    return comparisons


def _jobs(
    found: Sequence[Endpoint], plan: Plan
) -> Iterator[tuple[list[Endpoint], dict[str, list[str]], GroupOrder]]:
    """Each job's endpoints with the primary ones first, its animals by group, and the groups' order."""
    for job in dict.fromkeys(endpoint.job for endpoint in found):
        job_endpoints = [endpoint for endpoint in found if endpoint.job == job]
        job_endpoints.sort(key=lambda endpoint: ("key", "primary", "other").index(endpoint.rank))
        animals = {
            animal
            for animal in plan.groups
            if any(animal in endpoint.by_animal for endpoint in job_endpoints)
        }
        members = plan.animals_by_group(animals | plan.jobs.get(job, set()))
        yield job_endpoints, members, plan.order(members)


def _missing(found: list[Endpoint], members: Mapping[str, list[str]], plan: Plan) -> Iterator[tuple]:
    """A row for each of a job's animals and each endpoint that it has no value for."""
    groups = {animal: group for group, animals in members.items() for animal in animals}
    causes = {
        animal: HELD_BACK if animal in plan.held_back.get(found[0].job, ()) else NOTHING_MEASURED
        for animal in groups
        if not any(endpoint.has(animal) for endpoint in found)
    }
    for endpoint in found:
        about = endpoint.label, endpoint.protocol, endpoint.rank != "other"
        for animal in (animal for animal in groups if not endpoint.has(animal)):
            why = causes.get(animal, MEASURES[endpoint.measure].lack)
            yield endpoint.name, animal, groups[animal], why, *about


def _against_control(
    endpoint: Endpoint, members: Mapping[str, list[str]], order: GroupOrder, control: str | None
) -> list[Comparison]:
    if control is None or len(members) < 2:
        return []
    values = {group: _values(endpoint, members.get(group, [])) for group in [control, *order.groups]}
    rows = [
        Comparison(endpoint, group, control, group_values, values[control])
        for group, group_values in values.items()
        if group != control
    ]
    for row in rows:
        _test_groups(row)
    doses = [group for group in order.doses if len(values[group]) >= MIN_ANIMALS]
    if len(doses) > 2 and doses[0] == control:
        p_trend = significance.trend([values[group] for group in doses])
        for row in rows:
            row.p_trend = p_trend if row.group in doses else math.nan
    return rows


def _test_groups(row: Comparison) -> None:
    measure, n, n_control = MEASURES[row.endpoint.measure], len(row.values), len(row.control_values)
    if min(n, n_control) < MIN_ANIMALS:
        row.note = TOO_SMALL
        return
    if measure.least_sd is None:
        affected = np.count_nonzero(row.values), np.count_nonzero(row.control_values)
        row.tested = significance.compare_incidence(affected[0], n, affected[1], n_control)
    else:
        row.tested = significance.compare_means(
            row.values, row.control_values, measure.least_sd, measure.on_roots
        )
    if len({*row.values, *row.control_values}) == 1:
        row.note = ALL_ALIKE


def _against_baseline(endpoint: Endpoint, before: Endpoint, group: str, animals: list[str]) -> Comparison:
    both = [animal for animal in animals if endpoint.has(animal)]
    row = Comparison(endpoint, group, str(before.period), _values(endpoint, both), _values(before, both))
    changes, least_sd = row.values - row.control_values, MEASURES[endpoint.measure].least_sd
    if len(both) < MIN_ANIMALS:
        row.note = TOO_SMALL
        return row
    if least_sd is None:
        row.tested = significance.compare_paired_incidence(
            (changes > 0).sum(), (changes < 0).sum(), len(both)
        )
        if significance.compare_paired_incidence(len(both), 0, len(both)).p >= ALPHA:
            row.note = UNREACHABLE
    else:
        row.tested = significance.compare_paired_means(changes, least_sd)
    if not changes.any():
        row.note = ALL_ALIKE
    return row


def _adjust_primaries(rows: list[Comparison]) -> None:
    is_key = np.array([row.endpoint.rank == "key" for row in rows], bool)
    weights = np.where(is_key, KEY_SHARE, 1 - KEY_SHARE) / np.where(is_key, is_key.sum(), (~is_key).sum())
    for row, p in zip(rows, significance.holm(np.array([row.p for row in rows]), weights), strict=True):
        row.p_primary = max(p, row.p_adjusted)


def _values(endpoint: Endpoint, animals: list[str]) -> np.ndarray:
    return np.array([endpoint.by_animal[animal] for animal in animals if animal in endpoint.by_animal])


def _mean_and_sd(values: np.ndarray) -> tuple[float, float]:
    return values.mean() if len(values) else math.nan, values.std(ddof=1) if len(values) > 1 else math.nan


def _row(comparison: Comparison) -> dict[str, object]:
    endpoint, tested = comparison.endpoint, comparison.tested
    (mean, sd), (control_mean, control_sd) = map(_mean_and_sd, (comparison.values, comparison.control_values))
    has_percent = control_mean > 0 and not endpoint.is_change
    ci_low, ci_high = tested.difference if tested else (math.nan, math.nan)
    pct_ci_low, pct_ci_high = tested.percent if tested and has_percent else (math.nan, math.nan)
    about = ("label", "unit", "measure", "protocol", "period", "stage", "type", "marker", "baseline")
    results = ("group", "control", "p", "p_adjusted", "p_primary", "p_trend", "finding", "note")
    return {
        **{name: getattr(endpoint, name) for name in about},
        **{name: getattr(comparison, name) for name in results},
        "endpoint": endpoint.name,
        "primary": endpoint.rank != "other",
        "key": endpoint.rank == "key",
        "paired": endpoint.before is not None,
        "test": tested.test if tested else None,
        "n_animals": len(comparison.values),
        "n_control": len(comparison.control_values),
        "mean": mean,
        "control_mean": control_mean,
        "sd": sd,
        "control_sd": control_sd,
        "estimate": mean - control_mean,
        "ci_low": ci_low,
        "ci_high": ci_high,
        "pct_of_control": 100 * mean / control_mean if has_percent else math.nan,
        "pct_ci_low": pct_ci_low,
        "pct_ci_high": pct_ci_high,
    }
