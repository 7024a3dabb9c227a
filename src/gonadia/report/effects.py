"""The comparisons in sentences, for the terminal and the top of the report."""

from collections.abc import Iterator

import pandas as pd

from gonadia.analysis import ALPHA
from gonadia.analysis.cell_ratios import DEFAULT_RATIO
from gonadia.analysis.comparisons import HELD_BACK, MIN_ANIMALS, NOTHING_MEASURED, TOO_SMALL, UNREACHABLE
from gonadia.analysis.measures import MEASURES
from gonadia.outputs.results import RESTS_ON_DOUBT
from gonadia.report.wording import brief, counted, listed, number, p_is, with_unit
from gonadia.study.store import Row

OTHERS_NAMED = 6  # in a line of the terminal


def effects(comparisons: pd.DataFrame) -> list[Row]:
    """The findings, in the order of their primary endpoints, each with its `headline` and `detail`."""
    return _described(comparisons[comparisons.finding], comparisons)


def other_effects(comparisons: pd.DataFrame) -> list[Row]:
    """The comparisons under 0.05 that are no findings, the smallest p first."""
    others = comparisons[~comparisons.finding & comparisons.note.isna() & (comparisons.p_adjusted < ALPHA)]
    return _described(others.sort_values("p_adjusted", kind="stable"), comparisons)


def verdict(comparisons: pd.DataFrame) -> list[str]:
    """For the terminal: the line above the statistical findings, and then the lines below them."""
    lines = [headline(comparisons)]
    if others := other_effects(comparisons):
        names = listed((row["headline"] for row in others), OTHERS_NAMED, "; ")
        lines.append(f"{by_chance(comparisons)} {names}.")
    return [*lines, *remarks(comparisons)]


def headline(comparisons: pd.DataFrame) -> str:
    primary = comparisons[comparisons.primary & comparisons.note.isna()]
    among, found = counted(primary.endpoint.nunique(), "primary endpoint"), int(comparisons.finding.sum())
    if not len(comparisons):
        return "There are no values to compare."
    if not len(primary):
        return "No statistical finding: no primary endpoint has a difference that can be tested."
    if not found:
        return f"No statistical finding in {among}. Small groups can hide an effect: see the intervals."
    return f"{counted(found, 'statistical finding')} in {among}."


def by_chance(comparisons: pd.DataFrame) -> str:
    """How many of the other endpoints are under 0.05, and how many would be without any effect."""
    rest = comparisons[comparisons.note.isna() & ~comparisons.finding]
    under, tested = rest.endpoint[rest.p_adjusted < ALPHA].nunique(), rest.endpoint.nunique()
    share = f"{under or 'none'} of {counted(tested, 'further endpoint')}"
    expected = brief(round(ALPHA * tested, 2 if tested < 10 else 1))
    text = f"Under {ALPHA}, but no statistical finding: {share}, where chance alone would give about"
    return f"{text} {expected}." if tested else ""


def remarks(comparisons: pd.DataFrame) -> Iterator[str]:
    """Trends that the comparisons do not show, what may explain a finding, and what could not be tested."""
    under = comparisons[comparisons.p_adjusted < ALPHA]
    trends = comparisons[comparisons.primary & (comparisons.p_trend < ALPHA)]
    if len(trends := trends[~trends.endpoint.isin(under.endpoint)].drop_duplicates("endpoint")):
        names = listed((f"{row.label} ({p_is(row.p_trend)})" for row in trends.itertuples()), separator="; ")
        yield f"A trend with dose, though no group differs by itself: {names}."
    if len(waiting := comparisons[comparisons.note == RESTS_ON_DOUBT]):
        names = listed((f"{row.label} in {row.group}" for row in waiting.itertuples()), separator="; ")
        yield (
            f"No statistical finding yet, since it rests on doubtful days: {names}. "
            "Review those in the column days_to_review of cycles.csv."
        )
    yield from _other_causes(comparisons)
    keys = [comparisons.protocol.fillna("cycles"), comparisons.group, comparisons.paired]
    for (job, group, is_paired), rows in comparisons.groupby(keys, sort=False):
        small = rows[rows.primary & rows.note.isin([TOO_SMALL, UNREACHABLE])]
        if (rows.note == TOO_SMALL).all():
            sizes = f"{group} has {counted(rows.n_animals.max(), 'animal')}"
            control = f" and {rows.control.iloc[0]} {rows.n_control.max()}"
            sizes += " scored in both periods" if is_paired else control
            yield f"Too small to test: {sizes} ({job}), and a test needs {MIN_ANIMALS} with a value."
        elif len(small):
            yield f"Too few animals have a value to test in {group}: {listed(small.label, separator='; ')}."


def _other_causes(comparisons: pd.DataFrame) -> Iterator[str]:
    """What can change the cells per 100 µm of membrane, other than a loss of those cells."""
    counts = comparisons[comparisons.finding & (comparisons.measure == DEFAULT_RATIO)]
    keys = ["protocol", "group"]
    under = comparisons[(comparisons.p_adjusted < ALPHA) & comparisons.side.isna()]
    for row in under[under.measure == "diameter_um"].merge(counts[keys].drop_duplicates()).itertuples():
        yield (
            f"The tubules of {row.group} are {row.pct_of_control:.0f}% as wide as the control's. "
            "That alone changes the cells per 100 µm of membrane, so see also the counts per tubule."
        )


def without_value(missing: pd.DataFrame) -> list[str]:
    """The animals that a primary endpoint leaves out, and why."""
    labels: dict[tuple[str, str], dict[str, None]] = {}
    primary = missing[missing.primary].fillna({"protocol": "cycle"})
    for (job, label, why), rows in primary.groupby(["protocol", "label", "why"], sort=False):
        subject = f"any {job} endpoint" if why in (HELD_BACK, NOTHING_MEASURED) else label
        labels.setdefault((listed(rows.animal), why), {})[subject] = None
    return [f"No value for {'; '.join(own)}: {animals} ({why})." for (animals, why), own in labels.items()]


def percent_of_control(row: Row) -> str:
    if MEASURES[row["measure"]].is_incidence or pd.isna(row["pct_of_control"]):
        return ""
    percent, low, high = (number(row[name]) for name in ("pct_of_control", "pct_ci_low", "pct_ci_high"))
    return f"{percent}% ({low} to {high})" if low else f"{percent}%"


def plain_p(row: Row) -> float:
    """The p that another program would give: not guarded, and not adjusted."""
    return row["p_paired_t" if row["paired"] else "p_welch"]


def interval(row: Row) -> str:
    return f"{brief(row['ci_low'])} to {brief(row['ci_high'])}"


def affected(percent: float, animals: int) -> str:
    return f"{round(percent * animals / 100)} of {animals}"


def _described(chosen: pd.DataFrame, comparisons: pd.DataFrame) -> list[Row]:
    if comparisons.protocol.nunique() > 1:  # their endpoints have the same labels
        chosen = chosen.assign(label=(chosen.label + " (" + chosen.protocol + ")").fillna(chosen.label))
    rows = chosen.to_dict("records")
    return [row | {"headline": _headline(row), "detail": _detail(row)} for row in rows]


def _headline(row: Row) -> str:
    if MEASURES[row["measure"]].is_incidence:
        words = "more common", "less common"
    else:
        words = ("longer", "shorter") if row["unit"] == "days" else ("higher", "lower")
    return f"{row['label']}: {words[row['estimate'] <= 0]} in {row['group']}"


def _detail(row: Row) -> str:
    unit = "percentage points" if row["unit"].startswith("%") else row["unit"]
    size = f"a difference of {with_unit(row['estimate'], unit)} (95% CI {interval(row)})"
    if pd.notna(row["pct_ci_low"]):
        size = percent_of_control(row).replace("% (", "% of control (95% CI ")
    other = "at baseline" if row["paired"] else f"in {row['control']}"
    if MEASURES[row["measure"]].is_incidence:
        control = affected(row["control_mean"], row["n_control"])
        values = f"{affected(row['mean'], row['n_animals'])} animals, against {control} {other}"
    else:
        dosed, control = with_unit(row["mean"], row["unit"]), brief(row["control_mean"])
        control += "%" if row["unit"].startswith("%") else ""
        sizes = row["n_animals"] if row["paired"] else f"{row['n_animals']} and {row['n_control']}"
        mean = "Mean change" if pd.notna(row["baseline"]) and not row["paired"] else "Mean"
        values = f"{mean} {dosed}, against {control} {other} (n = {sizes})"
    tests = p_is(row["p_adjusted"])
    if pd.notna(row["p_primary"]):
        tests += f" ({p_is(row['p_primary'])} over all primary endpoints)"
    if pd.notna(plain_p(row)):
        tests += f"; plain {'paired t-test' if row['paired'] else 'Welch'}, {p_is(plain_p(row))}"
    if pd.notna(row["p_trend"]):
        tests += f"; trend with dose, {p_is(row['p_trend'])}"
    return f"{values}: {size}; {tests}"
