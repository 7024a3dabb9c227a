"""The choices that hold for a whole study: its cycle rules, its periods and its control group."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from gonadia.analysis.calendar import calendar_of, day_indices
from gonadia.analysis.rules import Rules, load_rules
from gonadia.errors import GonadiaError, Remedy
from gonadia.sheets.dates import read_days
from gonadia.sheets.headings import folded
from gonadia.study.animals import animal_groups
from gonadia.study.store import Study

_DASHES = Remedy("--")  # before the name of an option

Period = tuple[str, str | None, str | None]  # name, first day and last day; an end may be open


@dataclass(frozen=True)
class Design:
    """In a change, None leaves what the study has, and an empty value takes it away."""

    rules: Rules | None = None
    periods: list[Period] | None = None
    control: str | None = None

    @classmethod
    def given(
        cls, rules: str | os.PathLike[str] | None, periods: Sequence[str] | None, control: str | None
    ) -> "Design":
        return cls(
            None if rules is None else load_rules(os.fspath(rules)),
            None if periods is None else _parse_periods([periods] if isinstance(periods, str) else periods),
            control,
        )

    def store(self, study: Study) -> None:
        if self.rules:
            study.set_setting("rules", self.rules.model_dump())
        if self.periods is not None:
            study.set_setting("periods", self.periods)
        if self.control is not None:
            study.set_setting("control", self.control and _group_called(study, self.control))


def rules_of(study: Study) -> Rules:
    return Rules(**study.setting("rules", {}))


def control_of(study: Study, groups: Iterable[str | None]) -> str | None:
    """The control as `groups` spell it, if it still is among them."""
    control = folded(study.setting("control", ""))
    return next((group for group in groups if group and folded(group) == control), None)


def periods_by_day(periods: Sequence[Period], days: Iterable[str]) -> dict[str, str]:
    """The period of each day that lies in one."""
    days = set(days)
    index = day_indices([*days, *(end for _, *ends in periods for end in ends if end)])
    return {
        day: name
        for name, first, last in periods
        for day in days
        if calendar_of(day) == calendar_of(first or last or "")
        and index[first or day] <= index[day] <= index[last or day]
    }


def _group_called(study: Study, name: str) -> str:
    groups = {folded(group): group for group in animal_groups(study).values() if group}
    if folded(name) not in groups:
        known = (
            f"the groups are {', '.join(groups.values())}" if groups else "add a sheet with a column group"
        )
        raise GonadiaError(_DASHES + f"control {name}: no animal is in this group; {known}")
    return groups[folded(name)]


def _parse_periods(texts: Sequence[str]) -> list[Period]:
    """Each text is `NAME=FIRST..LAST`."""
    names: dict[str, str] = {}
    ends: dict[tuple[str, int], str] = {}
    for text in filter(None, texts):
        name, _, span = text.rpartition("=")
        first, dots, last = map(str.strip, span.partition(".."))
        if not (name.strip() and dots and (first or last)):
            raise GonadiaError(
                _DASHES + f"period {text}: write NAME=FIRST..LAST, as in dosing=2026-03-16..2026-03-29"
            )
        names[text] = name.strip()
        ends |= {(text, side): day for side, day in enumerate((first, last)) if day}
    days = read_days(ends, lambda place, cause: GonadiaError(_DASHES + f"period {place[0]}: {cause}"))
    periods = {text: (name, days.get((text, 0)), days.get((text, 1))) for text, name in names.items()}
    _check_periods(periods, list(days.values()))
    return list(periods.values())


def _check_periods(periods: Mapping[str, Period], ends: list[str]) -> None:
    held = {text: periods_by_day([period], ends).keys() for text, period in periods.items()}
    for text, days in held.items():
        if not days:
            raise GonadiaError(_DASHES + f"period {text}: it ends before it starts")
    for (text, days), (other, other_days) in combinations(held.items(), 2):
        if days & other_days:
            raise GonadiaError(_DASHES + f"period {text}: it overlaps {other}")
