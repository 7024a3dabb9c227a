"""Keep mouse 1 of one cohort, batch or litter apart from mouse 1 of another."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import pairwise

from dateutil import parser

from gonadia.errors import GonadiaError, Remedy
from gonadia.sheets.dates import is_clearly_a_day, read_days
from gonadia.sheets.headings import WORKSHEET, folded, is_fixed_for_an_animal
from gonadia.sheets.score_columns import day_column, day_columns
from gonadia.sheets.sheet import Sheet

PAUSE_DAYS = 7  # from the last day with one value to the first with another
_TIME_SPAN = r"week|wk|month|days?|period|baseline|pre|post|before|after|dosing|treatment|recovery|part|page"
# Headings of what changes for one animal, gonadia's own among them.
_CHANGING = re.compile(
    rf"\b({_TIME_SPAN}|phase|cycle|age|diet|dose|cage|field|slide|section|stain|marker|source|transition)s?\b"
    r"|date|time|weight|note|comment|remark|reader|scorer|observer|review|flag"
)

Stretches = dict[str, list[int]]  # by a column's value, the days on which one animal has it


def check_cohorts(sheets: Sequence[Sheet], across_worksheets: bool = True) -> None:
    """Refuse a name that seems to stand for two animals, unless `--column animal=` has settled it.

    Worksheets that are named for spans of time, such as `Week 2` or `March`, share their animals.
    """
    seen: dict[tuple[str, str], str] = {}
    for sheet in sheets:
        if "animal" in sheet.chosen:
            continue
        fixed = list(filter(is_fixed_for_an_animal, sheet.columns))
        is_cohort = across_worksheets and not _names_a_time(sheet.worksheet)
        for number, animal in sheet.filled("animal").items():
            places = {name: sheet.rows[number][name] for name in fixed}
            for name, place in (places | {WORKSHEET: sheet.worksheet * is_cohort}).items():
                if place and folded(first := seen.setdefault((name, animal), place)) != folded(place):
                    raise _refusal(sheet, number, name, first)
        _check_further_columns(sheet)


def _check_further_columns(sheet: Sheet) -> None:
    """Under any other heading, two values with a pause between them are refused, and others are named."""
    names = [
        name
        for name in sheet.without_role()
        if name not in day_columns(sheet) and not _CHANGING.search(name) and not is_fixed_for_an_animal(name)
    ]
    days = _days_by_row(sheet) if names else {}
    for name in names:
        split = _split_animals(sheet, name, days)
        for animal, stretches in split.items():
            for (first, before), (second, after) in pairwise(stretches.items()):
                if min(len(set(before)), len(set(after))) > 1 and min(after) - max(before) >= PAUSE_DAYS:
                    rows = (n for n in days if sheet.rows[n]["animal"] == animal)
                    number = next(n for n in rows if folded(sheet.rows[n][name]) == second)
                    raise _refusal(sheet, number, name, _as_typed(sheet, name, first))
        if split:
            sheet.notes.append(
                f"Animal {next(iter(split))} has several values under {sheet.columns[name]!r}, and was read "
                "as one animal. If these are several, "
                + Remedy(
                    f"start a new study with --column {_apart(sheet, name)}", "give each a name of its own"
                )
            )


def _split_animals(sheet: Sheet, name: str, days: dict[int, list[int]]) -> dict[str, Stretches]:
    """Return the animals that have several values, each in the order of its days.

    A column that holds remarks, measurements or values that come and go splits none.
    """
    animals: dict[str, Stretches] = defaultdict(dict)
    for number in sorted(days, key=lambda number: min(days[number])):
        row = sheet.rows[number]
        animals[row["animal"]].setdefault(folded(row[name]), []).extend(days[number])
    values = {value for stretches in animals.values() for value in stretches}
    split = {animal: own for animal, own in animals.items() if len(own) > 1}
    is_measured = 2 * len(values) > sum(map(len, days.values()))
    is_remark = any("" in own for own in split.values())
    takes_turns = any(
        max(before) > min(after) and not set(before) & set(after)
        for own in split.values()
        for before, after in pairwise(own.values())
    )
    return {} if is_measured or is_remark or takes_turns else split


def _days_by_row(sheet: Sheet) -> dict[int, list[int]]:
    """Return the days that each row with an animal tells of, as numbers. Without days, all have day 0."""
    rows = list(sheet.filled("animal"))
    with suppress(GonadiaError):  # the days' own reader names the fault
        if headings := {name: sheet.columns[name] for name in day_columns(sheet)}:
            across = read_days(headings, lambda _, cause: GonadiaError(cause))
            days = {n: [_number(day) for name, day in across.items() if sheet.rows[n][name]] for n in rows}
            return {number: own for number, own in days.items() if own}
        if down := read_days(sheet.filled(day_column(sheet)), sheet.error):
            return {number: [_number(down[number])] for number in rows if number in down}
    return {number: [0] for number in rows}


def _number(day: str) -> int:
    """A date without its year is put in a leap year."""
    return date.fromisoformat(f"2000-{day}"[-10:]).toordinal() if "-" in day[1:] else int(day)


def _as_typed(sheet: Sheet, name: str, value: str) -> str:
    return next(text for text in sheet.filled(name).values() if folded(text) == value)


def _refusal(sheet: Sheet, number: int, name: str, first: str) -> GonadiaError:
    row = sheet.rows[number]
    cause = (
        f"is in the {name}s {first} and {row.get(name, sheet.worksheet)}"
        if name in ("cohort", WORKSHEET)
        else f"has both {first} and {row[name]} under {sheet.columns[name]!r}"
    )
    as_one = shlex.quote(f"animal={sheet.columns['animal']}")
    return sheet.error(number, f"animal {row['animal']} {cause}. " + one_or_two(_apart(sheet, name), as_one))


def one_or_two(apart: str, as_one: str) -> Remedy:
    """How to settle whether a name stands for one animal or two, given the values for `--column`."""
    return Remedy(
        f"For two animals, add --column {apart}; for one, add --column {as_one}",
        "For two animals, give each a name of its own in the sheet; for one, give it one value",
    )


def _apart(sheet: Sheet, name: str) -> str:
    return shlex.quote(f"animal={sheet.columns.get(name, name)}+{sheet.columns['animal']}")


def _names_a_time(name: str) -> bool:
    words = re.findall(r"[^\W\d_]+", folded(name))
    is_timed = any(re.fullmatch(_TIME_SPAN, word) or parser.parserinfo().month(word) for word in words)
    return is_clearly_a_day(name) or (is_timed and "cohort" not in words)
