"""Count each animal's cycles, runs and transitions from its daily stages. No stage is ever changed here."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, product
from statistics import fmean

import pandas as pd

from gonadia.analysis.onsets import Onset, Series, find_onsets
from gonadia.analysis.rules import CYCLE, Rules

PATTERNS = ["regular", "irregular", "acyclic", "insufficient"]
OUT_OF_ORDER, NOT_CYCLING, DOUBTFUL_DAYS = "out-of-order", "not-cycling", "doubtful-days"


@dataclass(frozen=True)
class Cycle:
    """One cycle. `days` is its likeliest length. The true one lies from `fewest_days` to `most_days`."""

    days: int
    fewest_days: int
    most_days: int


def out_of_order(series: Series, rules: Rules, transitional: Container[int] = ()) -> list[int]:
    """The days whose stage cannot follow that of the day before. A `transitional` day fits anywhere."""
    follows: dict[str, Sequence[str]] = {stage: [stage, *after] for stage, after in rules.next_stages.items()}
    return [
        day
        for day, stage in series.items()
        if day - 1 in series and stage not in follows[series[day - 1]]
        if day not in transitional and day - 1 not in transitional
    ]


def score_cycles(
    series: Series,
    rules: Rules,
    stages: Sequence[str] = CYCLE,
    transitional: Container[int] = (),
    doubtful: Container[int] = (),
) -> dict[str, object]:
    """One row of `cycles.csv`, from `days_scored` on.

    A `transitional` day was scored as two stages, and a `doubtful` one waits for review.
    """
    spans = list(_cycles(find_onsets(series, rules), rules))
    cycles = [cycle for cycle in spans if cycle]
    longest = _longest_runs(series, rules)
    pattern, flags = _verdict(series, cycles, rules, doubtful)
    counts = Counter(series.values())
    return {
        "days_scored": len(series),
        "n_cycles": len(cycles),
        "mean_cycle_days": round(fmean(cycle.days for cycle in cycles), 3) if cycles else None,
        **{f"pct_{own}": round(100 * counts[own] / len(series), 3) if series else None for own in stages},
        "longest_estrus_days": longest["estrus"] if series else None,
        "longest_diestrus_days": longest["diestrus"] if series else None,
        "pattern": pattern,
        "flags": ";".join(flags + [OUT_OF_ORDER] * bool(out_of_order(series, rules, transitional))),
        "cycle_days": ";".join(str(cycle.days) for cycle in cycles),
        "rules": rules.name,
        "days_unscored": max(series) - min(series) + 1 - len(series) if series else 0,
        "n_inferred": sum(cycle.fewest_days < cycle.most_days for cycle in cycles),
        "n_left_out": len(spans) - len(cycles),
    }


def stages_of(days: pd.DataFrame) -> list[str]:
    """The stages that a table of days was scored in. Metestrus is one only if it could be given."""
    has_metestrus = "p_metestrus" in days or (days.stage == "metestrus").any()
    return [stage for stage in CYCLE if has_metestrus or stage != "metestrus"]


def series_of(days: pd.DataFrame) -> dict[str, dict[int, str]]:
    """Each animal's scored days. An animal that has none gets an empty series."""
    series: dict[str, dict[int, str]] = defaultdict(dict)
    for animal, day, stage in days.loc[days.stage.isin(CYCLE), ["animal", "day_index", "stage"]].to_numpy():
        series[animal][day] = stage
    return series


def cycle_tables(
    days: pd.DataFrame, groups: Mapping[str, str | None], periods: Sequence[Sequence], rules: Rules
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `cycles` and `transitions` for the animals in `groups`. Each period is scored apart.

    Each of `periods` starts with its name. If there are none, the periods of `days` are used.
    """
    names = [name for name, *_ in periods] or days.sort_values("day_index").period.dropna()
    scored = {name: series_of(days[days.period == name]) for name in dict.fromkeys(names)}
    scored, stages = scored or {None: series_of(days)}, stages_of(days)
    transitional, doubtful = series_of(days[days.transition.notna()]), series_of(days[days.needs_review])
    dates = dict(zip(zip(days.animal, days.day_index, strict=True), days.date, strict=True))
    steps: dict[tuple, Counter[tuple[str, str]]] = defaultdict(Counter)
    rows = []
    for (animal, group), period in product(groups.items(), scored):
        series = scored[period][animal]
        row = {"animal": animal, "group": group, "period": period}
        row |= score_cycles(series, rules, stages, transitional[animal], doubtful[animal])
        row["days_to_review"] = ";".join(dates[animal, day] for day in doubtful[animal] if day in series)
        rows.append(row)
        steps[group, period].update((series[day], series[day + 1]) for day in series if day + 1 in series)
    whole = dict.fromkeys(["longest_estrus_days", "longest_diestrus_days"], "Int64")
    fractions = dict.fromkeys(["mean_cycle_days", *(f"pct_{stage}" for stage in stages)], "float")
    return pd.DataFrame(rows).astype(whole | fractions), _transitions(steps, stages)


def _signs(stretches: list[Series], rules: Rules) -> list[str]:
    """The flags for long runs and pauses. Each stretch of days is looked at by itself."""
    longest: Counter[str] = Counter()
    pauses = []
    for series in stretches:
        longest |= _longest_runs(series, rules)
        pauses += [n >= rules.acyclic_days for n in _days_without_onset(series, find_onsets(series, rules))]
    signs = {
        "extended-estrus": longest["estrus"] >= rules.extended_estrus_days,
        "extended-diestrus": longest["diestrus"] >= rules.extended_diestrus_days,
        "persistent-estrus": longest["estrus"] >= rules.persistent_estrus_days,
        "persistent-diestrus": longest["diestrus"] >= rules.persistent_diestrus_days,
        NOT_CYCLING: any(pauses[-1:]),
        "paused": any(pauses[:-1]),
    }
    return [flag for flag, raised in signs.items() if raised]


def _pattern(signs: list[str], cycles: Sequence[Cycle | None], rules: Rules) -> str:
    low, high = rules.regular_cycle_days
    has_pause = NOT_CYCLING in signs or "paused" in signs
    if has_pause and not any(cycles):
        return "acyclic"
    is_extended = "extended-estrus" in signs or "extended-diestrus" in signs
    if has_pause or is_extended or any(c.most_days < low or c.fewest_days > high for c in cycles if c):
        return "irregular"
    return "regular" if any(cycles) else "insufficient"


def _verdict(
    series: Series, cycles: list[Cycle], rules: Rules, doubtful: Container[int]
) -> tuple[str, list[str]]:
    """The pattern and its flags. An animal is abnormal only if it is so without its doubtful days too."""
    signs = _signs([series], rules)
    pattern = _pattern(signs, cycles, rules)
    sure = {day: stage for day, stage in series.items() if day not in doubtful}
    if len(sure) == len(series):
        return pattern, signs
    # A doubtful day may be of any stage, so it ends a run or a pause.
    stretches = groupby(sorted(series), lambda day: day in doubtful)
    sure_signs = _signs([{day: sure[day] for day in days if day in sure} for _, days in stretches], rules)
    sure_pattern = _pattern(sure_signs, list(_cycles(find_onsets(sure, rules), rules)), rules)
    held = [sign for sign in signs if sign in sure_signs]
    shown_by = {"acyclic": ["acyclic"], "irregular": ["irregular", "acyclic"]}
    if sure_pattern not in shown_by.get(pattern, PATTERNS):
        return "insufficient", [*held, DOUBTFUL_DAYS]
    return pattern, held + [DOUBTFUL_DAYS] * (held != signs)


def _cycles(onsets: list[Onset], rules: Rules) -> Iterator[Cycle | None]:
    """The cycle from each sure onset to the next. An interval that might hide an onset gives None."""
    low, high = rules.regular_cycle_days
    for first, last in pairwise(place for place, onset in enumerate(onsets) if onset.is_sure):
        start, *between, end = onsets[first : last + 1]
        cycle = Cycle(end.day - start.day, end.earliest - start.latest, end.latest - start.earliest)
        may_be_two = bool(between) and cycle.days > min(high, 2 * low - 1)
        # An onset that nobody saw is more likely a wrong score than the end of a very short cycle.
        is_doubtful = cycle.most_days < low and "inferred" in (start.kind, end.kind)
        is_broken = any(onset.kind == "unknown" for onset in between)
        yield None if may_be_two or is_doubtful or is_broken else cycle


def _days_without_onset(series: Series, onsets: list[Onset]) -> list[int]:
    """The number of scored days before, between and after the onsets. A `hidden` onset is passed over."""
    cuts = [onset for onset in onsets if onset.kind != "hidden"]
    ends = [onset.latest for onset in cuts]
    is_onset = {onset.latest for onset in cuts if onset.kind != "unknown"}
    days = Counter(bisect_right(ends, day) for day in series if day not in is_onset)
    return [days[stretch] for stretch in range(len(cuts) + 1)]


def _longest_runs(series: Series, rules: Rules) -> Counter[str]:
    """The longest estrus and diestrus, in scored days.

    The parts on both sides of a short gap are added up only if one of them is already an extended run.
    """
    extended = {"estrus": rules.extended_estrus_days, "diestrus": rules.extended_diestrus_days}
    runs: list[tuple[str, list[int]]] = []  # the stage, and the length of each unbroken part
    before = 0
    for day, stage in sorted(series.items()):
        if not runs or runs[-1][0] != stage or day - before - 1 > rules.allowed_gap_days:
            runs.append((stage, [1]))
        elif day - before > 1:
            runs[-1][1].append(1)
        else:
            runs[-1][1][-1] += 1
        before = day
    longest: Counter[str] = Counter()
    for stage, parts in runs:
        if stage in extended:
            longest[stage] = max(longest[stage], sum(parts) if max(parts) >= extended[stage] else max(parts))
    return longest


def _transitions(steps: Mapping[tuple, Counter[tuple[str, str]]], stages: list[str]) -> pd.DataFrame:
    rows = []
    for (group, period), counts in steps.items():
        for before, after in product(stages, stages):
            n, total = counts[before, after], sum(counts[before, stage] for stage in stages)
            rows.append((group, period, before, after, n, round(100 * n / total, 3) if total else None))
    columns = ["group", "period", "from_stage", "to_stage", "n_days", "pct_days"]
    return pd.DataFrame(rows, columns=columns).astype({"pct_days": "float"})
