"""Compare each group with the control on every endpoint, the animal being the unit."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gonadia.analysis import ALPHA
from gonadia.analysis.endpoints import MEASURES, Endpoint, endpoints

MIN_ANIMALS = 3
TOO_SMALL = f"too small to test: fewer than {MIN_ANIMALS} animals in a group"
ALL_ALIKE = "no difference to test: every animal has the same value"
UNREACHABLE = f"too small to test: no result could give p < {ALPHA}"
_ABOUT = ["measure", "protocol", "period", "stage", "type", "marker"]
_NUMBERS = [
    *("estimate", "ci_low", "ci_high", "p", "p_adjusted"),
    *("mean", "control_mean", "pct_of_control", "pct_ci_low", "pct_ci_high"),
]
_COLUMNS = [
    *("endpoint", "group", "control", "n_animals", *_NUMBERS),
    *("n_control", "finding", "test", "note", "label", "unit", *_ABOUT),
]


def group_tables(
    tables: Mapping[str, pd.DataFrame], groups: Mapping[str, str], control: str
) -> dict[str, pd.DataFrame]:
    """Return `animal_values` and `comparisons`. `groups` gives the group of each animal that has one."""
    return compare_groups(endpoints(tables), groups, control)


def compare_groups(
    found: Sequence[Endpoint], groups: Mapping[str, str], control: str
) -> dict[str, pd.DataFrame]:
    from gonadia.analysis.two_groups import holm  # SciPy's statistics take a second to load

    others = [group for group in dict.fromkeys(groups.values()) if group != control]
    values, rows = [], []
    for endpoint in found:
        by_group: dict[str, list[float]] = {group: [] for group in [control, *others]}
        for animal, group in groups.items():
            if animal in endpoint.by_animal:
                # The last bits of a sum depend on its order, and must not make equal animals differ.
                by_group[group].append(value := _rounded(endpoint.by_animal[animal], 9))
                values.append((endpoint.name, animal, group, _rounded(value)))
        rows += [
            {"endpoint": endpoint.name, "group": group, "control": control}
            | _compared(endpoint, np.array(by_group[group]), np.array(by_group[control]))
            for group in others
            if by_group[group] or by_group[control]
        ]
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_NUMBERS, float))
    tested = table.note.isna()
    table["p_adjusted"] = table.p.where(table.p.isna(), 1.0)
    table.loc[tested, "p_adjusted"] = holm(table.p[tested].to_numpy())
    table["finding"] = table.p_adjusted < ALPHA
    table[_NUMBERS] = table[_NUMBERS].map(_rounded).astype(float)
    return {
        "animal_values": pd.DataFrame(values, columns=["endpoint", "animal", "group", "value"]),
        "comparisons": table,
    }


def _compared(endpoint: Endpoint, group: np.ndarray, control: np.ndarray) -> dict[str, object]:
    """A row with a `note` can give no finding, so it does not count among the comparisons."""
    from gonadia.analysis.two_groups import compare_incidence, compare_means

    measure = MEASURES[endpoint.measure]
    mean, control_mean = (values.mean() if len(values) else math.nan for values in (group, control))
    row = {name: getattr(endpoint, name) for name in _ABOUT} | {
        "label": endpoint.label,
        "unit": measure.unit,
        "n_animals": len(group),
        "n_control": len(control),
        "mean": mean,
        "control_mean": control_mean,
        "estimate": mean - control_mean,
        "pct_of_control": 100 * mean / control_mean if control_mean else None,
    }
    if min(len(group), len(control)) < MIN_ANIMALS:
        return row | {"note": TOO_SMALL}
    if measure.least_sd is None:
        tested = compare_incidence(
            np.count_nonzero(group), len(group), np.count_nonzero(control), len(control)
        )
        clearest = compare_incidence(len(group), len(group), 0, len(control))
        row["note"] = UNREACHABLE if clearest.p >= ALPHA else None
    else:
        tested = compare_means(group, control, measure.least_sd)
    if len({*group, *control}) == 1:
        row["note"] = ALL_ALIKE
    ends = zip(
        ("ci_low", "ci_high", "pct_ci_low", "pct_ci_high"), (*tested.difference, *tested.percent), strict=True
    )
    return row | dict(ends) | {"test": tested.test, "p": tested.p}


def _rounded(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}")
