"""Read the dates of a sheet or of file names. The order of day, month and year is decided for all at once."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache
from typing import TypeVar

from dateutil import parser

Place = TypeVar("Place")  # where a text stands: a row, a column or a file
Refusal = Callable[[Place, str], Exception]

ISO_ADVICE = "write dates as YYYY-MM-DD"
ORDERS = ("DMY", "MDY", "YMD")
_LEAP_YEAR = 2000  # stands in where a date has no year, 29 February among them
_STUDY_DAY = re.compile(
    r"(?:study |stage[ _]?)?(?:day|d|sd|p|pnd|gd|tag|jour|d[ií]a)?"
    r"[ _.]?([-+]?\d{1,3})(?:[.,]0+)?(?:[ _]stage)?",
    re.IGNORECASE,
)
_TIME = re.compile(
    r"(?:(?<=\d)T|^|[ ,_(-]+)(\d{1,2}:\d\d[\d:.]*(?: ?[ap]\.?m\.?)?)(?: ?(?:Z|UTC|[-+][\d:]+))?\)?$"
    r"|(?:(?<=\d)|^|[ ,_(-]+)([ap]\.?m\.?|morning|noon|afternoon|evening|night)\)?$",
    re.IGNORECASE,
)
_HOURS = {"am": 9, "morning": 9, "noon": 12, "afternoon": 15, "pm": 15, "evening": 19, "night": 22}
_FILLERS = ("st", "nd", "rd", "th", "of", "tues", "thurs")
_WORDS = parser.parserinfo()


def read_dates(texts: Mapping[Place, str], refuse: Refusal, advice: str = ISO_ADVICE) -> dict[Place, date]:
    """Return the dates. `refuse` makes the error for the first one that is unreadable or ambiguous."""
    readings = {order: _read(texts, order) for order in ORDERS}
    complete = {order: dates for order, dates in readings.items() if len(dates) == len(texts)}
    if "YMD" in complete and len(complete) > 1 and texts:
        readings = _likely_place_of_year(complete, any(_is_six_digits(text) for text in texts.values()))
    elif "YMD" in complete and any(re.match(r"\d\d?[/.]", text) for text in texts.values()):
        readings.pop("YMD")  # 31/02/24 is a slip of the hand, and not a day in 2031
    dates = _only_reading(texts, readings, refuse, advice)
    _check_not_half_converted(texts, dates, refuse)
    return dates


def read_days(texts: Mapping[Place, str], refuse: Refusal, month_first: bool = False) -> dict[Place, str]:
    """Return days as the tables name them: `2026-03-16`, `03-16` without a year, or a study day's number."""
    numbers = {place: study_day(text) for place, text in texts.items()}
    if 2 * sum(map(bool, numbers.values())) > len(texts):
        for place, number in numbers.items():
            if not number:
                raise refuse(place, f"{texts[place]!r} is not a day's number like the others")
        return {place: number for place, number in numbers.items() if number}
    readings = {order: _read(texts, order) for order in (("MD",) if month_first else ("DM", "MD"))}
    if 2 * max(map(len, readings.values())) > len(texts):
        return {place: f"{day:%m-%d}" for place, day in _only_reading(texts, readings, refuse).items()}
    return {place: day.isoformat() for place, day in read_dates(texts, refuse).items()}


def day_number(day: str) -> int:
    """Return the place in time of a day from `read_days`. A date without its year is put in a leap year."""
    return date.fromisoformat(f"{_LEAP_YEAR}-{day}"[-10:]).toordinal() if "-" in day[1:] else int(day)


def check_not_months_apart(days: Mapping[str, str], refuse: Callable[[str], Exception]) -> None:
    """Refuse days of a cycle that would lie in far fewer months if day and month were swapped.

    An American Excel stores 10/03, 11/03 and 12/03 as 3 October, 3 November and 3 December. `days` maps each
    text to its day. No spreadsheet converts a text such as 20261003, so that is taken as it stands.
    """
    found = sorted(day for text, day in days.items() if "-" in day[1:] and not text.isdecimal())
    months, swapped = {day[:-3] for day in found}, {day[:-5] + day[-2:] for day in found}
    if len(months) > 2 * len(swapped) and all(day[-2:] <= "12" for day in found):
        raise refuse(
            f"the days {found[0]} to {found[-1]} are whole months apart, so the spreadsheet may have swapped "
            "day and month; type the true dates as plain numbers, such as 20260310 for 10 March 2026"
        )


def study_day(text: str) -> str | None:
    """Return the number in `3`, `Day 3`, `D-2` or `Day 5 (pm)`."""
    return str(int(number[1])) if (number := _STUDY_DAY.fullmatch(_TIME.sub("", text))) else None


def time_of_day(text: str) -> time | None:
    """Return the time that a text ends in, such as `8:30` or `pm`."""
    if not (found := _TIME.search(text)):
        return None
    if found[2]:
        return time(_HOURS[found[2].casefold().replace(".", "")])
    with suppress(ValueError, OverflowError):
        return parser.parse(found[1]).time()
    return None


def looks_like_day(text: str) -> bool:
    """Whether a column's heading is meant as a day, though it may be a mistyped one."""
    is_numbers = re.fullmatch(r"\d[\d\s/._-]*", _TIME.sub("", text))
    return bool(is_numbers or study_day(text) or is_clearly_a_day(text))


def is_date(text: str) -> bool:
    """Whether a text is a date with its year, in some order. Six digits could as well be an ear tag."""
    return not _is_six_digits(text) and any(_date(text, order) for order in ORDERS)


def is_clearly_a_day(text: str) -> bool:
    """Whether a text is a day, and could not be an animal's name as `3`, `D3` and `12-1` could."""
    has_word = bool(re.match(r"(?i)[^\W\d]{3}.*\d|\d.*[^\W\d]{3}", _TIME.sub("", text)))
    is_numbered = study_day(text) and not text.casefold().startswith("tag")
    return is_date(text) or (has_word and bool(is_numbered or _date(text, "DM") or _date(text, "MD")))


def _likely_place_of_year(
    readings: dict[str, dict[Place, date]], is_compact: bool
) -> dict[str, dict[Place, date]]:
    """Drop the readings of `26-03-16` that put the days of one study years apart."""
    spans = {order: _span_days(dates) for order, dates in readings.items()}
    if (close := {order for order, span in spans.items() if span < 365}) and max(spans.values()) > 0:
        # Nearness says where the year is. It is no reason to prefer day-first to month-first.
        close |= {"DMY", "MDY"} if close - {"YMD"} and not is_compact else set()
        readings = {order: dates for order, dates in readings.items() if order in close}
    if "YMD" not in readings or len(readings) == 1 or is_compact:
        return readings
    # 14/03/24 is of 2024 and not of 2014. But 26/03/16 is as likely of 2026 as of 2016.
    year_first, today = max(readings["YMD"].values()), date.today()
    year_last = {order: dates for order, dates in readings.items() if order != "YMD"}
    latest = max(max(dates.values()) for dates in year_last.values())
    is_settled = latest.year <= today.year and not latest.year <= year_first.year <= today.year
    return year_last if is_settled else readings


def _only_reading(
    texts: Mapping[Place, str],
    readings: dict[str, dict[Place, date]],
    refuse: Refusal,
    advice: str = ISO_ADVICE,
) -> dict[Place, date]:
    best = max(readings.values(), key=len)
    for place, text in texts.items():
        if place not in best:
            raise refuse(place, f"{text!r} is not a date like the others; {advice}")
    for place, text in texts.items():
        rivals = [
            order for order, read in readings.items() if len(read) == len(best) and read[place] != best[place]
        ]
        if rivals:
            orders = "year-first or year-last" if rivals[0] == "YMD" else "day-first or month-first"
            raise refuse(place, f"{text!r} could be {orders}; {advice}")
    return best


def _check_not_half_converted(texts: Mapping[Place, str], dates: dict[Place, date], refuse: Refusal) -> None:
    """Refuse dates that a spreadsheet has swapped: it made 3 October of 10/03, and left 13/03 as text."""
    converted = {place: day for place, day in dates.items() if re.match(r"\d{4}-", texts[place])}
    typed = [place for place in dates if re.match(r"\d\d?[/.-]\d", texts[place])]
    if not typed or any(day.day > 12 for day in converted.values()) or any(dates[p].day <= 12 for p in typed):
        return
    swapped = {place: date(day.year, day.day, day.month) for place, day in converted.items()}
    if _span_days(dates | swapped) < _span_days(dates):
        place = next(place for place in swapped if swapped[place] != dates[place])
        raise refuse(
            place,
            f"the date {dates[place]} may be meant as {swapped[place]}: {texts[typed[0]]!r} stayed text, so "
            "the spreadsheet may have swapped day and month in the others; type them all as YYYY-MM-DD",
        )


def _span_days(dates: Mapping[Place, date]) -> int:
    return (max(dates.values()) - min(dates.values())).days


def _is_six_digits(text: str) -> bool:
    return bool(re.fullmatch(r"\d{6}", text))


def _read(texts: Mapping[Place, str], order: str) -> dict[Place, date]:
    return {place: day for place, text in texts.items() if (day := _date(text, order))}


@lru_cache(4096)
def _date(text: str, order: str) -> date | None:
    """Return the date if the text can be read in `order`, such as `DMY`, or `DM` for one without a year.

    A year of four digits in front, or a month's name, settles the order by itself.
    """
    text = re.sub(r"^X(?=\d{4}\.)", "", _TIME.sub("", text))  # R puts an X before a heading that is a date
    tokens = re.findall(r"\d+|[^\W\d_年月日]+", text)
    numbers = [token for token in tokens if token.isdecimal()]
    words = [token for token in tokens if not token.isdecimal()]
    has_month = any(_WORDS.month(word) for word in words)
    is_known = (_WORDS.month(w) or _WORDS.weekday(w) is not None or w.casefold() in _FILLERS for w in words)
    if not all(is_known) or len(text) > 40:
        return None
    if len(numbers) == 1 and len(order) == 3 and len(digits := numbers[0]) in (6, 8) and not has_month:
        is_year_first = len(digits) == 8 and digits[:2] in ("19", "20") and digits[4:6] <= "12"
        cuts = (4, 6) if is_year_first else (2, 4)
        numbers = [digits[: cuts[0]], digits[cuts[0] : cuts[1]], digits[cuts[1] :]]
    if len(numbers) + has_month != len(order):
        return None
    with suppress(ValueError, OverflowError):
        if has_month:
            plain = " ".join(t for t in tokens if t.isdecimal() or _WORDS.month(t))
            day = parser.parse(plain, dayfirst=len(numbers[0]) < 4, default=datetime(_LEAP_YEAR, 1, 1)).date()
            is_whole = day.day in map(int, numbers) and (len(order) == 3 or len(numbers[0]) < 3)
            return day if is_whole and 1950 < day.year < 2100 else None
        if len(numbers[0]) == 4 or len(numbers[-1]) == 4:
            order = "YMD" if len(numbers[0]) == 4 else order.replace("YMD", "")
        parts = {"Y": str(_LEAP_YEAR)} | dict(zip(order, numbers, strict=True))
        year = _WORDS.convertyear(int(parts["Y"])) if len(parts["Y"]) == 2 else int(parts["Y"])
        return date(year, int(parts["M"]), int(parts["D"])) if 1950 < year < 2100 else None
    return None
