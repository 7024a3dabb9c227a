"""Keep mouse 1 of one cohort apart from mouse 1 of another."""

import re
import shlex
from collections.abc import Sequence

from dateutil import parser

from gonadia.sheets.dates import is_clearly_a_day
from gonadia.sheets.headings import WORKSHEET, folded
from gonadia.sheets.sheet import Sheet

_TIME_SPAN = r"week|wk|month|days?|period|baseline|pre|post|before|after|dosing|treatment|recovery|part|page"


def check_cohorts(sheets: Sequence[Sheet], across_worksheets: bool = True) -> None:
    """Refuse a name that is in two cohorts or two worksheets, unless `--column animal=` has settled it.

    Worksheets that are named for spans of time, such as `Week 2` or `March`, share their animals.
    """
    seen: dict[tuple[str, str], str] = {}
    for sheet in sheets:
        if "animal" in sheet.chosen:
            continue
        is_cohort = across_worksheets and not _names_a_time(sheet.worksheet)
        for number, animal in sheet.filled("animal").items():
            places = {"cohort": sheet.rows[number].get("cohort"), WORKSHEET: sheet.worksheet * is_cohort}
            for kind, place in places.items():
                if place and folded(first := seen.setdefault((kind, animal), place)) != folded(place):
                    heading = sheet.columns["animal"]
                    apart = shlex.quote(f"animal={sheet.columns.get(kind, kind)}+{heading}")
                    raise sheet.error(
                        number,
                        f"animal {animal} is in the {kind}s {first} and {place}. For two animals, add "
                        f"--column {apart}; for one, add --column {shlex.quote(f'animal={heading}')}",
                    )


def _names_a_time(name: str) -> bool:
    words = re.findall(r"[^\W\d_]+", folded(name))
    is_timed = any(re.fullmatch(_TIME_SPAN, word) or parser.parserinfo().month(word) for word in words)
    return is_clearly_a_day(name) or (is_timed and "cohort" not in words)
