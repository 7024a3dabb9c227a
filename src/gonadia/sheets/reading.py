"""Find the table in a sheet as people save it, and give its columns their roles."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import zip_longest
from pathlib import Path

from gonadia.errors import GonadiaError, cause_of
from gonadia.sheets.dates import is_clearly_a_day, read_dates, study_day
from gonadia.sheets.grids import Grid, read_grids
from gonadia.sheets.headings import (
    IGNORE,
    ROLES,
    WORKSHEET,
    ColumnChoices,
    column_names,
    hints_at,
    plain_name,
    roles_named,
    rules_out,
)
from gonadia.sheets.headings import folded as folded

TOP_ROW = "top row"  # the heading, for --column, of the animals in a transposed table
HEADER_WITHIN_ROWS = 100
MOSTLY = 0.7  # of a column's values must be of a kind for the column to be told by them


class MissingColumn(GonadiaError):
    """A table lacks a column that it needs, or has several that could be it."""


@dataclass
class Sheet:
    """A table. `rows` maps a row's number, as a spreadsheet shows it, to its text by column name.

    A column's name is its role where it has one, and else its heading in lower case.
    """

    path: Path
    worksheet: str  # empty for a text file
    header_row: int
    columns: dict[str, str]  # by name, the heading as it was typed
    rows: dict[int, dict[str, str]]
    choices: ColumnChoices | None = None  # None for a command that has no --column
    chosen: set[str] = field(default_factory=set)  # the roles that --column gave
    unnamed: set[str] = field(default_factory=set)  # the columns that have values and no heading
    faults: list[tuple[int, str]] = field(default_factory=list)  # by row; raised once the table is wanted
    is_transposed: bool = False  # then `rows` are the file's columns
    notes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.path}, worksheet {self.worksheet}" if self.worksheet else str(self.path)

    def place(self, row: int) -> str:
        return f"column {column_letters(row)}" if self.is_transposed else f"row {row}"

    def error(self, row: int, cause: str) -> GonadiaError:
        return GonadiaError(f"{self.title}: {self.place(row)}: {cause}")

    def filled(self, column: str) -> dict[int, str]:
        return {number: row[column] for number, row in self.rows.items() if row.get(column)}

    def dates(self, column: str) -> dict[int, date]:
        """The dates of the rows that have one. Day-first or month-first is decided for the whole column."""
        return read_dates(self.filled(column), self.error)

    def mostly(self, column: str, fits: Callable[[str], object]) -> bool:
        """Whether the column has values, and most of them fit."""
        texts = list(self.filled(column).values())
        texts = texts[:: 1 + len(texts) // 200]
        return bool(texts) and sum(bool(fits(text)) for text in texts) >= MOSTLY * len(texts)

    def without_role(self) -> list[str]:
        return [name for name in self.columns if name not in ROLES]

    def rename(self, name: str, new_name: str) -> None:
        self.columns = {new_name if old == name else old: text for old, text in self.columns.items()}
        self.unnamed.discard(name)
        for row in self.rows.values():
            row[new_name] = row.pop(name)

    def drop(self, name: str) -> None:
        del self.columns[name]
        self.unnamed.discard(name)
        for row in self.rows.values():
            del row[name]

    def candidates(self, role: str, holds: Callable[[str], bool], heading_suffices: bool = True) -> list[str]:
        """Return the columns that could have `role`, given a test of what a column `holds`.

        Those with both a fitting heading and fitting values come first, then those with the values alone.
        """
        free = [name for name in self.without_role() if not rules_out(role, self.columns[name])]
        by_heading = [name for name in free if hints_at(role, self.columns[name]) and self.filled(name)]
        by_values = list(filter(holds, free))
        both = [name for name in by_heading if name in by_values]
        return both or by_values or (by_heading if heading_suffices else [])

    def require(self, role: str, candidates: Callable[[], Sequence[str]]) -> None:
        """Give `role` to its one candidate, unless a column has it already."""
        if role in self.columns:
            return
        if len(names := candidates()) != 1:
            raise self.missing(role, names)
        self.rename(names[0], role)

    def missing(self, role: str, candidates: Sequence[str] = (), what: str = "") -> MissingColumn:
        if not self.rows:
            return MissingColumn(f"{self.title}: {self.place(self.header_row)}: nothing is below this header")
        if candidates:
            cause = f"the {role} could be in {listed([self.columns[name] for name in candidates], 'or')}"
        else:
            cause = (
                f"no column gives the {what or role}; the headings are {listed(list(self.columns.values()))}"
            )
        option = shlex.quote(f"{role}={self.columns[candidates[0]] if candidates else 'HEADING'}")
        advice = f"Say which with --column {option}" if self.choices else f"Head that column {role}"
        return MissingColumn(f"{self.title}: {self.place(self.header_row)}: {cause}. {advice}")

    def transposed(self, first: str) -> "Sheet":
        """Return the table turned over, with the values of column `first` as its headings."""
        others = {number: name for number, name in enumerate(self.columns, 1) if name != first}
        rows = [["animal", *(row[first] for row in self.rows.values())]]
        for name in others.values():
            heading = "" if name in self.unnamed else self.columns[name]
            rows.append([heading, *(row[name] for row in self.rows.values())])
        numbers = [list(self.columns).index(first) + 1, *others]
        turned = _table(self.path, self.worksheet, list(zip(numbers, rows, strict=True)))
        turned.is_transposed, turned.columns["animal"] = True, TOP_ROW
        if self.choices:
            _apply(self.choices, turned)
        return turned

    def describe(self, shape: str, used: Sequence[str] = ()) -> list[str]:
        """Return lines that say how the table was understood. `used` are columns that `shape` covers."""
        name = self.title.replace(str(self.path), self.path.name, 1)
        parts = [f"{role} = {text!r}" for role, text in self.columns.items() if role in ROLES]
        if others := [
            text
            for key, text in self.columns.items()
            if key not in (*ROLES, *used) and text != self.columns.get("date")
        ]:
            parts.append(f"further columns: {listed(others)}")
        lines = [f"Read {name}: {shape}.", *([] if self.is_transposed or not parts else ["; ".join(parts)])]
        return [lines[0], *(f"  {line}" for line in (*lines[1:], *self.notes))]


def read_sheet(path: Path, required: Sequence[str]) -> Sheet:
    """Return the first table that has a column for each `required` role, as told by its headings."""

    def understand(sheet: Sheet) -> Sheet:
        for role in required:
            sheet.require(role, lambda role=role: sheet.candidates(role, lambda _: False))  # type: ignore[misc]
        return sheet

    return find_sheets(path, understand)[0]


def find_sheets(
    path: Path, understand: Callable[[Sheet], Sheet], choices: ColumnChoices | None = None
) -> list[Sheet]:
    """Return the table of a text file, or of each worksheet, that `understand` finds its columns in.

    `understand` gives the columns their roles, or raises `MissingColumn`.
    """
    try:
        grids = read_grids(path)
    except Exception as error:  # a damaged workbook raises every kind
        raise GonadiaError(f"{path}: {cause_of(error)}") from error
    ranked = [(*_header(grid, choices), grid) for grid in grids if any(map(any, grid.rows))]
    if not ranked:
        raise GonadiaError(f"{path}: it is empty")
    if not grids[0].name:
        ranked = [max(ranked, key=lambda found: found[0])]
    sheets, refusals, unread = [], [], []
    for rank, start, grid in ranked:
        if grid.is_hidden and not all(other.is_hidden for *_, other in ranked):
            unread.append(grid.name)
            continue
        sheet = _table(path, grid.name, list(enumerate(grid.rows, 1))[start:])
        if choices:
            _apply(choices, sheet)
        try:
            sheets.append(_checked(sheet, understand(sheet)))
        except MissingColumn as error:
            refusals.append((rank, error))
            unread.append(grid.name)
    if not sheets:
        raise max(refusals, key=lambda refusal: refusal[0])[1]
    if unread:
        sheets[-1].notes.append(
            f"Worksheets not read, being hidden or without these columns: {listed(unread)}"
        )
    return sheets


def listed(texts: Sequence[str], last_word: str = "and", limit: int = 12) -> str:
    quoted = [repr(text) for text in texts[:limit]] + [f"{len(texts) - limit} more"] * (len(texts) > limit)
    return f"{', '.join(quoted[:-1])} {last_word} {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)


def column_letters(number: int) -> str:
    """Return a spreadsheet's name for a column that is counted from 1."""
    return column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""


def _header(grid: Grid, choices: ColumnChoices | None) -> tuple[tuple[int, ...], int]:
    """Return the rank and index of the row that is most like a header.

    That is the first of the rows that name the most roles, and among those of the widest.
    """
    rows = [(index, row) for index, row in enumerate(grid.rows) if any(row)][:HEADER_WITHIN_ROWS]

    def rank(row: list[str]) -> tuple[int, ...]:
        roles = roles_named(text for text in row if not study_day(text))
        roles |= {role for role, _ in (choices.found_in(row) if choices else [])}
        has_days = sum(map(is_clearly_a_day, set(row[:8]))) > 1
        count = len(roles - {"date", "day"}) + (has_days or bool(roles & {"date", "day"}))
        return len(set(row) - {""}) > 1, count, max(index for index, text in enumerate(row) if text)

    return max(((rank(row), index) for index, row in rows), key=lambda found: found[0])


def _table(path: Path, worksheet: str, numbered_rows: list[tuple[int, list[str]]]) -> Sheet:
    (at, typed), *below = numbered_rows
    sheet, header = Sheet(path, worksheet, at, {}, {}), list(map(str.casefold, typed))
    # A header that is repeated, and a row of dashes or other marks, are layout.
    below = [(n, cells) for n, cells in below if list(map(str.casefold, cells)) != header]
    below = [(n, cells) for n, cells in below if any(map(str.isalnum, "".join(cells)))]
    names = column_names(typed)
    for index, heading in enumerate(typed):
        if heading and names[index] in sheet.columns:
            sheet.faults.append((at, f"two columns are called {names[index]}"))
        elif heading:
            sheet.columns[names[index]] = heading
        elif any(any(cells[index : index + 1]) for _, cells in below):
            names[index] = f"column {column_letters(index + 1).lower()}"
            sheet.columns[names[index]] = f"column {column_letters(index + 1)}"
            sheet.unnamed.add(names[index])
    for number, cells in below:
        if any(cells[len(names) :]):
            sheet.faults.append((number, "it has more values than the header has columns"))
        sheet.rows[number] = {name: text for name, text in zip_longest(names, cells, fillvalue="") if name}
    return sheet


def _apply(choices: ColumnChoices, sheet: Sheet) -> None:
    """Give the chosen columns their roles. A column that had such a role by its heading loses it."""
    sheet.choices = choices
    choices.mark_used(sheet.columns.values())
    values = {WORKSHEET: dict.fromkeys(sheet.rows, sheet.worksheet or sheet.path.stem)}
    values |= {heading: sheet.filled(name) for name, heading in sheet.columns.items()}
    found = choices.found_in(sheet.columns.values())
    taken = {parts[0] for _, parts in found if len(parts) == 1}
    roles = {role for role, _ in found}
    roles |= {"date"} if "day" in roles else set()
    for name, heading in list(sheet.columns.items()):
        if heading in taken:
            sheet.drop(name)
        elif name in roles:
            sheet.rename(name, f"sheet {plain_name(heading)}")
    for role, parts in found:
        if role != IGNORE:
            sheet.columns[role] = "+".join(parts)
            sheet.chosen.add(role)
            for number, row in sheet.rows.items():
                texts = [values[part].get(number, "") for part in parts]
                row[role] = "-".join(texts) if all(texts) else ""


def _checked(read: Sheet, understood: Sheet) -> Sheet:
    for sheet in (read, understood):
        if sheet.faults:
            raise sheet.error(*sheet.faults[0])
    for name in sorted(understood.unnamed):
        understood.notes.append(f"Not read, for want of a heading: {understood.columns[name]}")
        understood.drop(name)
    return understood
