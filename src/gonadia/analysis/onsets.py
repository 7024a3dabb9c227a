"""Find where an animal's cycles start, from stages that may have gaps between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, groupby, pairwise
from statistics import median_low
from typing import Literal

from gonadia.analysis.rules import CYCLE, Rules

Series = Mapping[int, str]  # one animal's scored days, by index
_PLACES: dict[str, int] = {stage: place for place, stage in enumerate(CYCLE)}
_SHORTEST_LAP_DAYS = 3  # proestrus, estrus and diestrus; metestrus often passes unseen


@dataclass(frozen=True)
class Onset:
    """The start of a cycle. `day` is the likeliest day, and the true one lies from `earliest` to `latest`.

    - `seen`: the day before had another stage.
    - `inferred`: the stages around it show that it took place.
    - `possible`: it was due, but the next smear does not tell, as when diestrus follows proestrus.
    - `hidden`: there is no sign of it, only room for it, as in a gap between two days of diestrus.
    - `unknown`: a gap that cannot be read.
    """

    kind: Literal["seen", "inferred", "possible", "hidden", "unknown"]
    day: int
    earliest: int
    latest: int

    @property
    def is_sure(self) -> bool:
        return self.kind in ("seen", "inferred")


def find_onsets(series: Series, rules: Rules) -> list[Onset]:
    """Every onset that took place or may have, in order."""
    steps = (_onset_between(series, before, after, rules) for before, after in pairwise(sorted(series)))
    return [onset for onset in steps if onset]


def days_in_stage(series: Series, day: int, direction: int = -1) -> int:
    """How many days in a row had the stage of `day`, by default up to it. An unscored day ends the count."""
    return next(days for days in count(1) if series.get(day + direction * days) != series[day])


def _onset_between(series: Series, before: int, after: int, rules: Rules) -> Onset | None:
    first, last, gap = series[before], series[after], after - before - 1
    if gap > rules.allowed_gap_days:
        return Onset("unknown", after, before + 1, after)
    if first == last:
        # A lap without a day of proestrus or metestrus leaves one day of estrus amid diestrus.
        has_room = gap + 1 >= _SHORTEST_LAP_DAYS or (gap and first == "diestrus")
        return Onset("hidden", after, before + 1, after) if has_room else None
    start = _PLACES[first]
    passed = [CYCLE[(start + step) % 4] for step in range(1, (_PLACES[last] - start) % 4 + 1)]
    needed_days = len(passed) - ("metestrus" in passed[:-1])
    if gap + 1 >= needed_days + _SHORTEST_LAP_DAYS + (first == "metestrus"):
        return Onset("unknown", after, before + 1, after)  # there is room for a further, whole cycle
    if rules.onset_stage not in passed:
        return None
    if last == rules.onset_stage and not gap:
        return Onset("seen", after, after, after)
    if len(passed) - 1 > gap + 1:  # two stages would have passed unseen
        return Onset("possible" if passed[0] == rules.onset_stage else "hidden", after, before + 1, after)
    if not gap:  # it came and went between two smears
        return Onset("inferred", after, before, after)
    return Onset("inferred", _likeliest_day(series, before, after, rules.onset_stage), before + 1, after)


def _likeliest_day(series: Series, before: int, after: int, onset_stage: str) -> int:
    """Place an onset in a gap, by how long this animal's stages usually last."""
    steps = (_PLACES[onset_stage] - _PLACES[series[before]]) % 4
    latest = after - (series[after] != onset_stage)
    if steps == 1:
        day = before + 1 + _days_unseen(series, before, -1)
    elif series[after] == onset_stage:
        day = after - _days_unseen(series, after, 1)
    else:
        day = after - _usual_days(series, onset_stage)
    return min(max(day, before + min(steps, 2)), latest)


def _days_unseen(series: Series, day: int, direction: int) -> int:
    """How many days of a run probably lie in the gap beside `day`. The rest of it goes in `direction`."""
    return max(0, _usual_days(series, series[day]) - days_in_stage(series, day, direction))


def _usual_days(series: Series, stage: str) -> int:
    """The median length of the runs of `stage` whose two ends were seen, or else the longest."""
    stages = (series.get(day) for day in range(min(series) - 1, max(series) + 2))
    runs = [(name, len(list(days))) for name, days in groupby(stages)]
    neighbours = zip(runs, runs[1:], runs[2:], strict=False)
    whole = [days for before, (name, days), after in neighbours if name == stage and before[0] and after[0]]
    return median_low(whole or [max((days for name, days in runs if name == stage), default=1)])
