"""Put days in order. A day is `2026-03-16`, `03-16` where its year is unknown, or a study day's number."""

from collections.abc import Iterable
from datetime import date
from itertools import groupby, pairwise
from typing import Literal

Calendar = Literal["dates", "dates without a year", "study days"]


def calendar_of(day: str) -> Calendar:
    dashes = day[1:].count("-")
    return "dates" if dashes == 2 else "dates without a year" if dashes else "study days"


def day_indices(days: Iterable[str]) -> dict[str, int]:
    """Number each day from the first one of its calendar, so that neighbouring days differ by 1."""
    indices: dict[str, int] = {}
    for calendar, same_kind in groupby(sorted(days, key=calendar_of), calendar_of):
        numbers = _numbered(set(same_kind), calendar)
        first = min(numbers.values())
        indices |= {day: number - first for day, number in numbers.items()}
    return indices


def _numbered(days: set[str], calendar: Calendar) -> dict[str, int]:
    if calendar == "dates":
        return {day: date.fromisoformat(day).toordinal() for day in days}
    if calendar == "study days":  # toxicology studies go from day -1 to day 1
        return {day: int(day) + (int(day) < 0 and "0" not in days) for day in days}
    # Without a year, the study starts after the longest gap. So it may run from December into January.
    year, length = (2000, 366) if "02-29" in days else (2001, 365)
    numbers = {day: date.fromisoformat(f"{year}-{day}").toordinal() for day in days}
    ordered = sorted(numbers.values())
    _, start = max(pairwise([ordered[-1] - length, *ordered]), key=lambda pair: pair[1] - pair[0])
    return {day: (number - start) % length for day, number in numbers.items()}
