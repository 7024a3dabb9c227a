"""The group comparisons in sentences, for the terminal and the top of the report."""

import pandas as pd

from gonadia.analysis.comparisons import MIN_ANIMALS, TOO_SMALL, UNREACHABLE
from gonadia.analysis.endpoints import MEASURES
from gonadia.report.wording import brief, counted, p_value
from gonadia.study.store import Row


def effects(comparisons: pd.DataFrame) -> list[Row]:
    """The comparisons that are findings, the surest first, each with its `headline` and `detail`."""
    rows = comparisons[comparisons.finding].sort_values("p", kind="stable").to_dict("records")
    return [row | {"headline": _headline(row), "detail": _detail(row)} for row in rows]


def verdict(comparisons: pd.DataFrame) -> list[str]:
    """How many comparisons were made, how many are findings, and what could not be tested."""
    if not len(comparisons):
        return ["No group has values to compare with the control's."]
    lines, control = [], comparisons.control.iloc[0]
    if tested := int(comparisons.note.isna().sum()):
        found, adjusted = (
            int(comparisons.finding.sum()),
            f"after adjusting for {counted(tested, 'comparison')}",
        )
        lines.append(
            f"{counted(found, 'difference')} from {control} {'holds' if found == 1 else 'hold'} {adjusted}."
            if found
            else f"No difference from {control} holds {adjusted}. "
            "Small groups can hide an effect: see the intervals."
        )
    for group, own in comparisons.groupby("group", sort=False):
        small = int(own.note.isin([TOO_SMALL, UNREACHABLE]).sum())
        if (own.note == TOO_SMALL).all():
            lines.append(
                f"Too small to test: {group} has {counted(own.n_animals.max(), 'animal')} and {control} "
                f"{own.n_control.max()}, where a test needs {MIN_ANIMALS} in each. "
                "Values are given without one."
            )
        elif small:
            lines.append(
                f"For {small} of the {len(own)} endpoints of {group}, the groups are too small to test."
            )
    return lines or ["There is no difference to test: on each endpoint every animal has the same value."]


def percent_of_control(row: Row) -> str:
    if MEASURES[row["measure"]].least_sd is None or pd.isna(row["pct_of_control"]):
        return ""
    interval = (
        f" ({row['pct_ci_low']:,.0f} to {row['pct_ci_high']:,.0f})" if pd.notna(row["pct_ci_low"]) else ""
    )
    return f"{row['pct_of_control']:,.0f}%{interval}"


def _headline(row: Row) -> str:
    return f"{row['label']}: {'higher' if row['estimate'] > 0 else 'lower'} in {row['group']}"


def _detail(row: Row) -> str:
    p = f"adjusted p {p_value(row['p_adjusted'])}".replace("p 0", "p = 0").replace("<", "< ")
    if pd.notna(row["pct_ci_low"]):
        size = percent_of_control(row).replace("% (", "% of control (95% CI ")
    else:
        interval = f"{brief(row['ci_low'])} to {brief(row['ci_high'])}"
        size = f"a difference of {brief(row['estimate'])} (95% CI {interval})"
    means = f"{brief(row['mean'])} against {brief(row['control_mean'])} {row['unit']}".replace(" %", "%")
    return f"{means}, {size}; {row['n_animals']} and {row['n_control']} animals, {p}"
