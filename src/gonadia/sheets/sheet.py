"""A table of text whose columns have roles, and messages about it."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from gonadia.errors import GonadiaError, Remedy
from gonadia.sheets.dates import read_dates
from gonadia.sheets.headings import ROLES, ColumnChoices, folded, hints_at, rules_out

MOSTLY = 0.7  # of a column's values must be of a kind for the column to be told by them


class MissingColumn(GonadiaError):
    """A table lacks a column that it needs, or has several that could be it."""


@dataclass
class Sheet:
    """A table. `rows` maps a row's number, as a spreadsheet shows it, to its text by column name.

    A column's name is its role, such as `animal`. Without a role, it is its heading in lower case.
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
        return GonadiaError(f"{self.title}: {self.place(row)}: " + cause)

    def filled(self, column: str) -> dict[int, str]:
        return {number: row[column] for number, row in self.rows.items() if row.get(column)}

    def dates(self, column: str) -> dict[int, date]:
        """Return the date of each row that has one. Day-first or month-first is decided for all at once."""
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

    def headed_as(self, role: str) -> list[str]:
        """Return the columns whose heading alone points to `role`."""
        return self.candidates(role, lambda _: False)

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
        rivals, headings = [self.columns[name] for name in candidates], list(self.columns.values())
        cause = f"no column gives the {what or role}; the headings are {listed(headings)}"
        cause = f"the {role} could be in {listed(rivals, 'or')}" if rivals else cause
        option = shlex.quote(f"{role}={rivals[0] if rivals else 'HEADING'}")
        heading = f"Head that column {role}"
        advice = Remedy(f"Say which with --column {option}", heading) if self.choices else heading
        return MissingColumn(f"{self.title}: {self.place(self.header_row)}: {cause}. " + advice)

    def describe(self, shape: str, used: Sequence[str] = ()) -> list[str]:
        """Return lines that say how the table was understood. `used` are columns that `shape` covers."""
        name = self.title.replace(str(self.path), self.path.name, 1)
        parts = [f"{role} = {text!r}" for role, text in self.columns.items() if role in ROLES]
        further = (text for key, text in self.columns.items() if key not in (*ROLES, *used))
        if others := [text for text in further if text != self.columns.get("date")]:
            parts.append(f"further columns: {listed(others)}")
        details = [] if self.is_transposed or not parts else ["; ".join(parts)]
        return [f"Read {name}: {shape}.", *("  " + line for line in (*details, *self.notes))]


def listed(texts: Sequence[str], last_word: str = "and", limit: int = 12) -> str:
    quoted = [repr(text) for text in texts[:limit]] + [f"{len(texts) - limit} more"] * (len(texts) > limit)
    return f"{', '.join(quoted[:-1])} {last_word} {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)


def number_in(text: str) -> float:
    """Read a number with a decimal point or a decimal comma. Any other text gives NaN."""
    try:
        return float(folded(text).replace(",", "."))
    except ValueError:
        return float("nan")


def column_letters(number: int) -> str:
    """Return a spreadsheet's name for a column that is counted from 1."""
    return column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
