"""Read a table as people save it: CSV, TSV or xlsx, with a title above it, empty rows and any letter case."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import charset_normalizer

from gonadia.errors import GonadiaError, InputError, cause_of
from gonadia.sheets.dates import read_dates

MAX_SHEET_MB = 20
MAX_WORKSHEET_CELLS = 2_000_000
_SYNONYMS = {
    "file": r"(file|image) ?(name)?",
    "animal": r"(animal|mouse|rat|dog|subject)( ?(id|#|no\.?|number))?",
    "group": r"(dose |treatment )?group|treatment",
    "stage": r"(o?estrous |cycle )stage",
    "day": r"study day",
}

Grid = Iterable[Sequence[object]]
IsHeader = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Sheet:
    """`rows` maps a row's number, as a spreadsheet shows it, to its text by lower-case column name."""

    path: Path
    header_row: int
    columns: dict[str, str]  # by name, the heading as it was typed
    rows: dict[int, dict[str, str]]

    def error(self, row: int, cause: str) -> GonadiaError:
        return GonadiaError(f"{self.path}: row {row}: {cause}")

    def filled(self, column: str) -> dict[int, str]:
        return {number: row[column] for number, row in self.rows.items() if row.get(column)}

    def dates(self, column: str) -> dict[int, date]:
        """The dates of the rows that have one. Day-first or month-first is decided for the whole column."""
        return read_dates(self.filled(column), self.error)


def read_sheet(path: Path, required: Sequence[str]) -> Sheet:
    """The header is the first row that names every `required` column."""
    if sheets := find_sheets(path, lambda names: set(required) <= set(names), limit=1):
        return sheets[0]
    raise GonadiaError(f"{path}: no header row names the columns {' and '.join(required)}")


def find_sheets(path: Path, is_header: IsHeader, limit: int) -> list[Sheet]:
    """Up to `limit` tables of a file: what lies below the first header of each worksheet."""
    sheets: list[Sheet] = []
    try:
        for grid in _grids(path):
            rows = ((number, [_text(cell) for cell in row]) for number, row in enumerate(grid, 1))
            for number, cells in rows:
                if is_header(_column_names(cells)):
                    sheets.append(_below_header(path, number, cells, rows))
            if len(sheets) == limit:
                break
    except GonadiaError as error:
        raise (GonadiaError(f"{path}: {error}") if isinstance(error, InputError) else error) from None
    except Exception as error:  # a damaged workbook raises every kind
        raise GonadiaError(f"{path}: {cause_of(error)}") from error
    return sheets


def folded(text: str) -> str:
    """The same for texts that differ only in letter case, spacing or the width of their characters."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _grids(path: Path) -> Iterator[Grid]:
    """Each worksheet of a workbook, or a text file as each separator would split it."""
    if path.stat().st_size > MAX_SHEET_MB * 10**6:
        raise InputError(f"a sheet may have {MAX_SHEET_MB} MB at most")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        import openpyxl

        # openpyxl warns of the drop-down lists and styles that it does not read.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(path, data_only=True)
        with closing(book):
            yield from map(_worksheet, book.worksheets)
        return
    readings = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    text = min(
        readings, key=lambda own: own.encoding == "cp1252", default=None
    )  # which fits nearly any bytes
    if text is None or "\0" in str(text):
        raise InputError("it is not a CSV, TSV or xlsx file; save it as xlsx or as CSV in UTF-8")
    for separator in ",;\t":
        yield csv.reader(io.StringIO(str(text), newline=""), delimiter=separator, skipinitialspace=True)


def _worksheet(page: Any) -> Grid:
    """A cell that is merged down several rows holds for each of them."""
    if page.max_row * page.max_column > MAX_WORKSHEET_CELLS:
        raise InputError(f"worksheet {page.title} spans over {MAX_WORKSHEET_CELLS:,} cells")
    grid = [[_shown(cell) for cell in row] for row in page.iter_rows()]
    for merged in page.merged_cells.ranges:
        first, *rest = grid[merged.min_row - 1 : merged.max_row]
        for row in rest:
            row[merged.min_col - 1] = first[merged.min_col - 1]
    return grid


def _shown(cell: Any) -> object:
    """Excel stores animal 007 as the number 7 with the format 000."""
    value, pattern = cell.value, cell.number_format or ""
    return f"{value:0{len(pattern)}d}" if type(value) is int and set(pattern) == {"0"} else value


def _text(cell: object) -> str:
    text = "" if cell is None else unicodedata.normalize("NFC", str(cell))
    return text.replace("\xa0", " ").strip().strip("\u200b\ufeff")


def _column_names(cells: list[str]) -> list[str]:
    names = [" ".join(cell.casefold().replace("_", " ").split()) for cell in cells]
    for name, synonyms in _SYNONYMS.items():
        alike = [index for index, own in enumerate(names) if re.fullmatch(synonyms, own)]
        if name not in names and len(alike) == 1:
            names[alike[0]] = name
    return names


def _below_header(path: Path, at: int, typed: list[str], rows: Iterator[tuple[int, list[str]]]) -> Sheet:
    header = _column_names(typed)
    sheet = Sheet(path, at, {name: text for name, text in zip(header, typed, strict=True) if name}, {})
    if twice := [name for name in sheet.columns if header.count(name) > 1]:
        raise sheet.error(at, f"two columns are called {twice[0]}")
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise sheet.error(number, "it has more values than the header has columns")
        if any(cells) and list(map(str.casefold, cells)) != list(map(str.casefold, typed)):
            padded = cells + [""] * len(header)
            sheet.rows[number] = {name: cell for name, cell in zip(header, padded, strict=False) if name}
    return sheet
