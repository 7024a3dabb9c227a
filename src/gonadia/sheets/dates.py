"""Read the dates of a sheet or of file names. The order of day and month is decided for all at once."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import TypeVar

Place = TypeVar("Place")  # where a text stands: a row, a column or a file
Refusal = Callable[[Place, str], Exception]

_PLAIN = (
    "%Y %m %d",
    "%Y%m%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d %b %y",
    "%b %d %Y",
    "%B %d %Y",
    "%d%b%Y",
    "%d%b%y",
)
_DAY_FIRST = (*_PLAIN, "%d %m %Y", "%d %m %y", "%d%m%Y", "%d%m%y")
_MONTH_FIRST = (*_PLAIN, "%m %d %Y", "%m %d %y", "%m%d%Y", "%m%d%y")
_YEAR_FIRST = (*_PLAIN, "%y %m %d", "%y%m%d")
_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_LEAP_YEAR = " 2000"  # lends itself to dates that have none, 29 February among them
_STUDY_DAY = re.compile(r"(?:study )?(?:day|d|sd|pnd|gd)?[ _]?([-+]?\d{1,3})(?:[.,]0+)?", re.IGNORECASE)
_TIME = re.compile(r"(?<=\d)[T ,]+\d{1,2}:\d\d.*", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b|(?<=\d)(?:st|nd|rd|th)\b"
)
ISO_ADVICE = "write dates as YYYY-MM-DD"


def read_dates(texts: Mapping[Place, str], refuse: Refusal, advice: str = ISO_ADVICE) -> dict[Place, date]:
    """Full dates, or the error that `refuse` makes for the first one that is unreadable or ambiguous."""
    *readings, year_first = (_read(texts, formats) for formats in (_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST))
    # 210701 and 210702 are neighbours if the year comes first, and else a year apart.
    if any(re.fullmatch(r"\d{6}", text) for text in texts.values()):
        readings.append(year_first)
        readings = [own for own in readings if len(own) == len(texts) and _is_close(own, 2)] or readings
    elif len(year_first) == len(texts) and _is_close(year_first, 3):
        readings = [own for own in readings if len(own) == len(texts) and _is_close(own, 3)] or [year_first]
    return _only_reading(texts, readings, refuse, advice)


def read_days(texts: Mapping[Place, str], refuse: Refusal) -> dict[Place, str]:
    """Days as the tables name them: `2026-03-16`, `03-16` where no year is given, or a study day's number."""
    numbers = {place: study_day(text) for place, text in texts.items()}
    if 2 * sum(map(bool, numbers.values())) > len(texts):
        for place, number in numbers.items():
            if not number:
                raise refuse(place, f"{texts[place]!r} is not a day's number like the others")
        return {place: number for place, number in numbers.items() if number}
    readings = [_read(texts, (*_NAMED_MONTH, order), _LEAP_YEAR) for order in ("%d %m %Y", "%m %d %Y")]
    if 2 * max(map(len, readings)) > len(texts):
        return {place: f"{day:%m-%d}" for place, day in _only_reading(texts, readings, refuse).items()}
    return {place: day.isoformat() for place, day in read_dates(texts, refuse).items()}


def study_day(text: str) -> str | None:
    """The number in `3`, `Day 3` or `D-2`."""
    return str(int(number[1])) if (number := _STUDY_DAY.fullmatch(text)) else None


def looks_like_day(text: str) -> bool:
    """Whether a column's heading is meant as a day, though it may be a mistyped one."""
    words = _words(text)
    is_named = _date(words, _NAMED_MONTH) or _date(words + _LEAP_YEAR, _NAMED_MONTH)
    return bool(words[:1].isdecimal() or is_named or _STUDY_DAY.fullmatch(text))


def _only_reading(
    texts: Mapping[Place, str], readings: list[dict[Place, date]], refuse: Refusal, advice: str = ISO_ADVICE
) -> dict[Place, date]:
    best = max(readings, key=len)
    for place, text in texts.items():
        if place not in best:
            raise refuse(place, f"{text!r} is not a date like the others; {advice}")
    for place, text in texts.items():
        if any(len(own) == len(best) and own[place] != best[place] for own in readings):
            orders = "year-first or year-last" if re.fullmatch(r"\d{6}", text) else "day-first or month-first"
            raise refuse(place, f"{text!r} could be {orders}; {advice}")
    return best


def _is_close(reading: Mapping[Place, date], at_least: int) -> bool:
    """Whether there are `at_least` different dates, all within a year."""
    days = set(reading.values())
    return len(days) >= at_least and (max(days) - min(days)).days < 365


def _read(texts: Mapping[Place, str], formats: Sequence[str], year: str = "") -> dict[Place, date]:
    dates = {text: _date(_words(text) + year, formats) for text in set(texts.values())}
    return {place: day for place, text in texts.items() if (day := dates[text])}


def _words(text: str) -> str:
    plain = _FILLER.sub("", _TIME.sub("", text).casefold()).replace("sept ", "sep ")
    return " ".join(re.split(r"[\s/.,_()年月日-]+", plain)).strip()


def _date(words: str, formats: Sequence[str]) -> date | None:
    for pattern in formats:
        with suppress(ValueError):
            day = datetime.strptime(words, pattern).date()
            # strptime would read 2024111 as 1 November, and the serial number 45123 as the year 4512.
            if 1950 < day.year < 2100 and (not words.isdecimal() or day.strftime(pattern) == words):
                return day
    return None
