"""Read stages that were scored by eye, from a long, a wide or a transposed sheet."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import time
from functools import cache, partial
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.sheets.cohorts import check_cohorts, check_further_columns
from gonadia.sheets.dates import check_not_months_apart, day_number, read_days, time_of_day
from gonadia.sheets.grids import Grid
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.reading import find_sheets
from gonadia.sheets.samples import Values, check_spellings
from gonadia.sheets.score_columns import day_column, day_columns, understand_scores
from gonadia.sheets.sheet import Sheet
from gonadia.sheets.stages import Codes, Entry, implied_codes, plain_code, read_entry, stage_named

TRANSITION = "transition"  # the key in `Score.other` of a day between two stages, as in `proestrus/estrus`
MAX_UNKNOWN_LISTED = 30


@dataclass(frozen=True)
class Score:
    animal: str
    date: str
    stage: str | None
    other: Values


@dataclass(frozen=True)
class ScoreSheet:
    """A score for each animal and day, even if its cell is empty. `reading` says how the sheet was read."""

    scores: list[Score]
    reading: list[str]


@dataclass(frozen=True)
class _Cell:
    sheet: Sheet
    row: int
    typed_day: str
    day: str
    time: time | None
    text: str
    other: Values

    @property
    def animal(self) -> str:
        return self.sheet.rows[self.row]["animal"]

    def error(self, cause: str) -> GonadiaError:
        return self.sheet.error(self.row, cause)


def read_score_sheet(source: Path | Grid, codes: Codes, columns: ColumnChoices | None = None) -> ScoreSheet:
    """Read every worksheet that holds scores."""
    sheets = find_sheets(source, partial(understand_scores, codes=codes), columns)
    check_cohorts(sheets)
    cells: list[_Cell] = []
    reading = []
    for sheet in sheets:
        check_spellings(sheet)
        is_long = "stage" in sheet.columns
        found = list(_long_cells(sheet) if is_long else _wide_cells(sheet))
        check_further_columns(sheet, ((cell.day, cell.row) for cell in found if is_long or cell.text))
        reading += sheet.describe(_shape(sheet, found), day_columns(sheet))
        cells += found
    entry_of = cache(partial(read_entry, codes={**implied_codes(cell.text for cell in cells), **codes}))
    # A row of weekdays or of totals has no animal, and no stage.
    has_stage = {(id(c.sheet), c.row) for c in cells if (entry := entry_of(c.text)) and entry.stage}
    cells = [cell for cell in cells if cell.animal or (id(cell.sheet), cell.row) in has_stage]
    if unknown := [cell for cell in cells if entry_of(cell.text) is None]:
        raise _unknown_entries(unknown, has_codes=bool(codes))
    check_not_months_apart({c.typed_day: c.day for c in cells}, lambda cause: cells[0].error(cause))
    days = defaultdict(list)
    for cell in cells:
        entry = entry_of(cell.text) or Entry(None)
        if entry.stage and not (cell.animal and cell.day):
            lacking = "day" if cell.animal else "animal (NA counts as an empty cell)"
            raise cell.error(f"it has a stage but no {lacking}")
        if cell.animal and cell.day:
            days[cell.animal, cell.day].append((cell, entry))
    scores = [_score(entries) for entries in days.values()]
    if not any(score.stage for score in scores):
        raise sheets[0].error(sheets[0].header_row, "no stage is scored below this header")
    return ScoreSheet(scores, reading + _rules_applied(days, codes))


def _long_cells(sheet: Sheet) -> Iterator[_Cell]:
    column = day_column(sheet)
    texts = sheet.filled(column)
    days = _read_days_csv(sheet, texts) if "day index" in sheet.columns else read_days(texts, sheet.error)
    for number, row in sheet.rows.items():
        at = time_of_day(row.get("time", "")) or time_of_day(row[column])
        other = _other(row, {column, "stage"})
        yield _Cell(sheet, number, row[column], days.get(number, ""), at, row["stage"], other)


def _read_days_csv(sheet: Sheet, texts: dict[int, str]) -> dict[int, str]:
    """Read the days of a study's own `days.csv`, which may mix study days with dates."""
    by_length: dict[int, dict[int, str]] = defaultdict(dict)
    for number, text in texts.items():
        by_length[len(re.findall(r"\d+", text))][number] = text
    kinds = (read_days(own, sheet.error, month_first=True) for own in by_length.values())
    return {number: day for days in kinds for number, day in days.items()}


def _wide_cells(sheet: Sheet) -> Iterator[_Cell]:
    headings = {name: sheet.columns[name] for name in day_columns(sheet)}
    days = read_days(headings, lambda _, cause: sheet.error(sheet.header_row, cause))
    times = {name: time_of_day(heading) for name, heading in headings.items()}
    (day, _), count = Counter((days[name], times[name]) for name in days).most_common(1)[0]
    if count > 1:
        raise sheet.error(sheet.header_row, f"the day {day} has two headings")
    for number, row in sheet.rows.items():
        other, at = _other(row, set(days)), time_of_day(row.get("time", ""))
        for name, day in days.items():
            yield _Cell(sheet, number, headings[name], day, times[name] or at, row[name], other)


def _other(row: Values, used: set[str]) -> Values:
    return {name: text for name, text in row.items() if text and name not in used and name != "animal"}


def _score(entries: list[tuple[_Cell, Entry]]) -> Score:
    """Return one day's score. Its earliest stage counts, and a later one makes the day a transition."""
    scored = [(cell, entry) for cell, entry in entries if entry.stage]
    at_time: dict[time | None, str | None] = {}
    for cell, entry in scored:
        if at_time.setdefault(cell.time, entry.stage) != entry.stage:
            raise cell.error(
                f"animal {cell.animal} has another stage for {cell.day} in an earlier row. If these are "
                "two animals, name them apart, as with --column animal=Cage+Mouse; "
                "if two times of day, add a column `time`",
            )
    scored.sort(key=lambda found: found[0].time or time(12))
    cell, entry = (scored or entries)[0]
    later = (stage for _, e in scored for stage in (e.stage, e.entering) if stage not in (None, entry.stage))
    transition = {TRANSITION: f"{entry.stage}/{entering}"} if (entering := next(later, None)) else {}
    return Score(cell.animal, cell.day, entry.stage, cell.other | transition)


def _unknown_entries(cells: list[_Cell], has_codes: bool) -> GonadiaError:
    first: dict[str, _Cell] = {}
    for cell in cells:
        first.setdefault(plain_code(cell.text), cell)
    shown, more = list(first.values())[:MAX_UNKNOWN_LISTED], len(first) - MAX_UNKNOWN_LISTED
    cause = f"{shown[0].text!r} is not a stage"
    if len(shown) > 1:
        others = ", ".join(f"{cell.text!r} ({cell.sheet.place(cell.row)})" for cell in shown[1:])
        cause += f", nor {'is' if len(shown) == 2 else 'are'} {others}" + f" and {more} more" * (more > 0)
    pairs = [
        f"{' '.join(cell.text.split())}=?" for cell in shown if not re.fullmatch(r"\d", plain_code(cell.text))
    ]
    if len(pairs) < len(shown):
        numbers = [f"{code}=?" for code in first if re.fullmatch(r"\d", code)]
        pairs = (numbers if has_codes else ["1=P,2=E,3=M,4=D"]) + pairs
    return shown[0].error(
        f"{cause}; say what {'it' if len(shown) == 1 else 'each'} means with --codes, "
        f"as in {shlex.quote(','.join(pairs))}. "
        "A meaning is P, E, M, D, a pair such as P/E, or ? for no score",
    )


def _shape(sheet: Sheet, cells: list[_Cell]) -> str:
    shape = "a row per animal and day" if "stage" in sheet.columns else "a row per animal, a column per day"
    shape = "a row per day, a column per animal" if sheet.is_transposed else shape
    animals = len({cell.animal for cell in cells} - {""})
    days = sorted({cell.day for cell in cells} - {""}, key=day_number)
    span = f"{len(days)} days, {days[0]} to {days[-1]}" if len(days) > 1 else f"day {''.join(days)}"
    return f"{shape}; {animals} animal{'s' * (animals != 1)}; {span}"


def _rules_applied(days: dict[tuple[str, str], list[tuple[_Cell, Entry]]], codes: Codes) -> list[str]:
    """Say how the entries were read that are neither a stage's name nor a code."""
    entries = {cell.text: entry for found in days.values() for cell, entry in found if entry.stage}
    read_as = [
        f"{text!r} as {entry.stage}" + f" turning to {entry.entering}" * bool(entry.entering)
        for text, entry in entries.items()
        if not stage_named(text) and plain_code(text) not in codes
    ]
    lines = [f"  Read {', '.join(read_as[:12])}" + ", and so on" * (len(read_as) > 12)] if read_as else []
    if twice := sum(len({entry.stage for _, entry in found} - {None}) > 1 for found in days.values()):
        lines.append(f"  Days with two stages at two times, of which the earlier counts: {twice}")
    return lines
