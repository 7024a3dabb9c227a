"""Read a table as people save it: CSV, TSV or xlsx, with a title above it, empty rows and any letter case."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import charset_normalizer

from gonadia.errors import GonadiaError, InputError, cause_of

MAX_SHEET_MB = 20
_SYNONYMS = {
    "filename": "file",
    "file name": "file",
    "image": "file",
    "animal id": "animal",
    "mouse": "animal",
    "mouse id": "animal",
}
_PLAIN_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y", "%d%b%Y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")

Grid = Iterable[Sequence[object]]


@dataclass(frozen=True)
class Sheet:
    """`rows` maps a row's number, as a spreadsheet shows it, to its text by lower-case column name."""

    path: Path
    rows: dict[int, dict[str, str]]

    def error(self, row: int, cause: str) -> GonadiaError:
        return GonadiaError(f"{self.path}: row {row}: {cause}")

    def dates(self, column: str) -> dict[int, date]:
        """The dates of the rows that have one. Day-first or month-first is decided for the whole column."""
        texts = {number: row[column] for number, row in self.rows.items() if row.get(column)}
        day_first, month_first = (
            {number: day for number, text in texts.items() if (day := _date(text, _PLAIN_DATES + order))}
            for order in (_DAY_FIRST, _MONTH_FIRST)
        )
        best = max(day_first, month_first, key=len)
        for number, text in texts.items():
            if number not in best:
                raise self.error(number, f"{text!r} is not a date like the others; write dates as YYYY-MM-DD")
        for number, text in texts.items():
            if len(day_first) == len(month_first) and day_first[number] != month_first[number]:
                raise self.error(
                    number, f"{text!r} could be day-first or month-first; write dates as YYYY-MM-DD"
                )
        return best


def read_sheet(path: Path, required: Sequence[str]) -> Sheet:
    """The header is the first row that names every `required` column."""
    try:
        for grid in _grids(path):
            rows = ((number, [_text(cell) for cell in row]) for number, row in enumerate(grid, 1))
            for number, cells in rows:
                if set(required) <= set(header := _column_names(cells)):
                    return _below_header(path, number, header, rows)
    except GonadiaError as error:
        raise (GonadiaError(f"{path}: {error}") if isinstance(error, InputError) else error) from None
    except Exception as error:  # a damaged workbook raises every kind
        raise GonadiaError(f"{path}: {cause_of(error)}") from error
    raise GonadiaError(f"{path}: no header row names the columns {' and '.join(required)}")


def _grids(path: Path) -> Iterator[Grid]:
    """Each worksheet of a workbook, or a text file as each separator would split it."""
    if path.stat().st_size > MAX_SHEET_MB * 10**6:
        raise InputError(f"a sheet may have {MAX_SHEET_MB} MB at most")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        import openpyxl

        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            yield from (
                [[_shown(cell) for cell in row] for row in page.iter_rows()] for page in book.worksheets
            )
        return
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or "\0" in str(text):
        raise InputError("it is not a CSV, TSV or xlsx file; save it as xlsx or as CSV in UTF-8")
    for separator in ",;\t":
        yield csv.reader(io.StringIO(str(text), newline=""), delimiter=separator, skipinitialspace=True)


def _shown(cell: object) -> object:
    """Excel stores animal 007 as the number 7 with the format 000."""
    value, pattern = getattr(cell, "value", None), getattr(cell, "number_format", None) or ""
    return f"{value:0{len(pattern)}d}" if type(value) is int and set(pattern) == {"0"} else value


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _column_names(cells: list[str]) -> list[str]:
    names = [" ".join(cell.casefold().replace("_", " ").split()) for cell in cells]
    return [name if _SYNONYMS.get(name, name) in names else _SYNONYMS[name] for name in names]


def _below_header(path: Path, at: int, header: list[str], rows: Iterator[tuple[int, list[str]]]) -> Sheet:
    sheet = Sheet(path, {})
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise sheet.error(at, f"two columns are called {twice[0]}")
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise sheet.error(number, "it has more values than the header has columns")
        if any(cells) and _column_names(cells) != header:
            padded = cells + [""] * len(header)
            sheet.rows[number] = {name: cell for name, cell in zip(header, padded, strict=False) if name}
    return sheet


def _date(text: str, formats: Sequence[str]) -> date | None:
    without_time = re.sub(r"[T ]+\d{1,2}:\d\d.*", "", text)
    words = " ".join(re.split(r"[\s/.,-]+", without_time)).strip()
    for pattern in formats:
        with suppress(ValueError):
            day = datetime.strptime(words, pattern).date()
            # strptime would read 2024111 as 1 November, and the serial number 45123 as the year 4512.
            if 1950 < day.year < 2100 and (not words.isdecimal() or len(words) == 8):
                return day
    return None
