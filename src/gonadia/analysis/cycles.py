"""Count each animal's cycles, runs and transitions from its daily stages. No stage is ever changed here."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from statistics import fmean

import pandas as pd

from gonadia.analysis.rules import CYCLE, Rules

PATTERNS = ["regular", "irregular", "acyclic", "insufficient"]
OUT_OF_ORDER = "out-of-order"
Series = Mapping[int, str]  # one animal's scored days, by index


def out_of_order(series: Series, rules: Rules) -> list[int]:
    """The days whose stage cannot follow that of the day before."""
    follows: dict[str, Sequence[str]] = {stage: [stage, *after] for stage, after in rules.next_stages.items()}
    return [
        day for day, stage in series.items() if day - 1 in series and stage not in follows[series[day - 1]]
    ]


def score_cycles(series: Series, rules: Rules, stages: Sequence[str] = CYCLE) -> dict[str, object]:
    """One row of `cycles.csv`, from `days_scored` on."""
    lengths: list[int] = []
    longest: dict[str, int] = defaultdict(int)
    without_onset = 0
    for stretch in _stretches(sorted(series), rules.allowed_gap_days):
        onsets = [b for a, b in pairwise(stretch) if series[a] != series[b] == rules.onset_stage]
        lengths += [b - a for a, b in pairwise(onsets)]
        places = [-1, *map(stretch.index, onsets), len(stretch)]
        without_onset = max(without_onset, *(b - a - 1 for a, b in pairwise(places)))
        for stage, run in groupby(stretch, series.__getitem__):
            longest[stage] = max(longest[stage], len(list(run)))
    flags = {
        "extended-estrus": longest["estrus"] >= rules.extended_estrus_days,
        "extended-diestrus": longest["diestrus"] >= rules.extended_diestrus_days,
        "persistent-estrus": longest["estrus"] >= rules.persistent_estrus_days,
        "persistent-diestrus": longest["diestrus"] >= rules.persistent_diestrus_days,
        OUT_OF_ORDER: bool(out_of_order(series, rules)),
    }
    low, high = rules.regular_cycle_days
    patterns = {
        "acyclic": without_onset >= rules.acyclic_days,
        "irregular": any(not low <= length <= high for length in lengths)
        or flags["extended-estrus"]
        or flags["extended-diestrus"],
        "regular": bool(lengths),
        "insufficient": True,
    }
    counts = Counter(series.values())
    return {
        "days_scored": len(series),
        "n_cycles": len(lengths),
        "mean_cycle_days": round(fmean(lengths), 3) if lengths else None,
        **{
            f"pct_{stage}": round(100 * counts[stage] / len(series), 3) if series else None
            for stage in stages
        },
        "longest_estrus_days": longest["estrus"] if series else None,
        "longest_diestrus_days": longest["diestrus"] if series else None,
        "pattern": next(pattern for pattern, fits in patterns.items() if fits),
        "flags": ";".join(flag for flag, raised in flags.items() if raised),
        "cycle_days": ";".join(map(str, lengths)),
    }


def cycle_tables(
    days: pd.DataFrame,
    groups: Mapping[str, str | None],
    periods: Sequence[str],
    rules: Rules,
    stages: list[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `cycles` and `transitions`. `groups` names every animal, and each period is scored apart."""
    scored: dict[tuple[str, str | None], dict[int, str]] = defaultdict(dict)
    for day in days[days.stage.isin(CYCLE)].itertuples():
        scored[day.animal, day.period if pd.notna(day.period) else None][day.day_index] = day.stage
    steps: dict[tuple[str | None, str | None], Counter[tuple[str, str]]] = defaultdict(Counter)
    rows = []
    for animal, group in groups.items():
        for period in periods or (None,):
            series = scored[animal, period]
            row = {"animal": animal, "group": group, "period": period} | score_cycles(series, rules, stages)
            rows.append(row | {"rules": rules.name})
            steps[group, period].update(
                (stage, series[day + 1]) for day, stage in series.items() if day + 1 in series
            )
    whole = dict.fromkeys(["longest_estrus_days", "longest_diestrus_days"], "Int64")
    fractions = dict.fromkeys(["mean_cycle_days", *(f"pct_{stage}" for stage in stages)], "float")
    return pd.DataFrame(rows).astype(whole | fractions), _transitions(steps, stages)


def _stretches(days: list[int], allowed_gap_days: int) -> Iterator[list[int]]:
    """Split where more days are unscored than the rules allow: nothing is counted across such a gap."""
    cuts = [n for n in range(1, len(days)) if days[n] - days[n - 1] > allowed_gap_days + 1]
    return (days[start:end] for start, end in pairwise([0, *cuts, len(days)]))


def _transitions(
    steps: Mapping[tuple[str | None, str | None], Counter[tuple[str, str]]], stages: list[str]
) -> pd.DataFrame:
    rows = []
    for (group, period), counts in steps.items():
        for before in stages:
            total = sum(counts[before, after] for after in stages)
            for after in stages:
                n = counts[before, after]
                rows.append((group, period, before, after, n, round(100 * n / total, 3) if total else None))
    columns = ["group", "period", "from_stage", "to_stage", "n_days", "pct_days"]
    return pd.DataFrame(rows, columns=columns).astype({"pct_days": "float"})
