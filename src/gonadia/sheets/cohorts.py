"""Keep mouse 1 of one cohort, batch or litter apart from mouse 1 of another."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from dateutil import parser

from gonadia.errors import GonadiaError, Remedy
from gonadia.sheets.dates import day_number, is_clearly_a_day, looks_like_day
from gonadia.sheets.headings import WORKSHEET, folded, is_fixed_for_an_animal
from gonadia.sheets.sheet import Sheet

PAUSE_DAYS = 7  # from the last day with one value to the first with another
_TIME_SPAN = r"week|wk|month|days?|period|baseline|pre|post|before|after|dosing|treatment|recovery|part|page"
# Headings of what changes for one animal, gonadia's own among them.
_CHANGING = re.compile(
    rf"\b({_TIME_SPAN}|phase|cycle|age|diet|dose|cage|field|slide|section|stain|marker|source|transition)s?\b"
    r"|date|time|weight|note|comment|remark|reader|scorer|observer|review|flag"
)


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


def check_further_columns(sheet: Sheet, dated_rows: Iterable[tuple[str, int]]) -> None:
    """Look for two animals of one name under any other heading. `dated_rows` pairs each day with its row."""
    rows = {} if "animal" in sheet.chosen else sheet.filled("animal")
    days = sorted((day_number(day), number) for day, number in dated_rows if day and number in rows)
    for name in sheet.without_role():
        is_known = is_fixed_for_an_animal(name) or _CHANGING.search(name)
        if not is_known and not looks_like_day(sheet.columns[name]):
            _check_further_column(sheet, name, days or [(0, number) for number in rows])


def _check_further_column(sheet: Sheet, name: str, days: list[tuple[int, int]]) -> None:
    """Refuse an animal with two values and a pause between them. Without a pause, only name the column.

    `days` has each day's number and row, in order. Remarks, measurements and values that come and go are
    no sign of two animals.
    """
    animals: dict[str, dict[str, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
    for day, number in days:  # by animal and value, the row of each day
        animals[sheet.rows[number]["animal"]][folded(sheet.rows[number][name])].setdefault(day, number)
    split = {animal: own for animal, own in animals.items() if len(own) > 1}
    changes = [pair for own in split.values() for pair in pairwise(own.values())]
    is_measured = 2 * len({value for own in animals.values() for value in own}) > len(days)
    is_remark = any("" in own for own in split.values())
    takes_turns = any(max(before) > min(after) and not before.keys() & after for before, after in changes)
    if not split or is_measured or is_remark or takes_turns:
        return
    for before, after in changes:
        if min(len(before), len(after)) > 1 and min(after) - max(before) >= PAUSE_DAYS:
            raise _refusal(sheet, after[min(after)], name, sheet.rows[before[min(before)]][name])
    sheet.notes.append(
        f"Animal {next(iter(split))} has several values under {sheet.columns[name]!r}, and was read as one "
        "animal. If these are several, "
        + Remedy(f"start a new study with --column {_apart(sheet, name)}", "give each a name of its own")
    )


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
    """Return the advice for a name that may be one animal or two. Both arguments are for `--column`."""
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
