"""Turn a text file or a workbook into rows of text."""

import csv
import io
import re
import unicodedata
import warnings
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import charset_normalizer
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gonadia.errors import InputError
from gonadia.sheets.opendocument import filled_spans

MAX_SHEET_MB = 20
MAX_WORKSHEET_CELLS = 2_000_000
_XLSX = (".xlsx", ".xlsm")
_WORKBOOKS = (*_XLSX, ".xls", ".ods")
_ESCAPED_FORMULA = re.compile(r"^'(?=\s*[=+\-@])")  # as gonadia's own tables write such text

Place = tuple[int, int]  # a row and a column, from 0
Merged = tuple[Place, Place]  # the first and the last cell


@dataclass(frozen=True)
class Grid:
    """A worksheet, or a text file as one separator splits it. Only a worksheet has a `name`."""

    rows: list[list[str]]
    name: str = ""
    is_hidden: bool = False
    fault: str = ""  # why the rows end early; it counts only if the separator is the right one
    first_row: int = 1  # its number in messages


def read_grids(path: Path) -> list[Grid]:
    """Return each worksheet of a workbook, or a text file as each separator would split it."""
    if path.stat().st_size > MAX_SHEET_MB * 10**6:
        raise InputError(f"a sheet may have {MAX_SHEET_MB} MB at most")
    if path.suffix.lower() in _WORKBOOKS:
        return _worksheets(path)
    readings = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)  # fits any bytes
    if text is None or "\0" in str(text):
        raise InputError("it is not a CSV, TSV or xlsx file; save it as xlsx or as CSV in UTF-8")
    return [_split(str(text), mark) for mark in [mark for mark in ",;\t" if mark in str(text)] or [","]]


def grid_of_frame(frame: pd.DataFrame) -> Grid:
    """Its rows count from 1 below the headings. An index that is more than row numbers is a column."""
    is_numbered = frame.index.dtype.kind in "iu" and not frame.index.name
    table = frame if is_numbered else frame.reset_index(allow_duplicates=True)
    cells = table.astype(object).where(table.notna(), "").to_numpy().tolist()
    return Grid([list(map(_text, row)) for row in [table.columns.tolist(), *cells]], first_row=0)


def _split(text: str, separator: str) -> Grid:
    """A cell in quotes may hold line breaks, so a quote that nobody closed would take in the rows below."""
    lines = io.StringIO(text + "\n\n", newline="").readlines()  # so that the last row has a line below it
    read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    # A sentence has a space after its commas. In most files, a row has none.
    is_spaced = 2 * text.count(f"{separator} ") > text.count(separator)
    between_cells = re.compile(separator if is_spaced else f"{separator}(?! )")
    reader, rows, done = read(lines), [], 0
    with suppress(csv.Error):
        for row in reader:
            rows.append(list(map(_text, row)))
            if reader.line_num > done + 1:
                next(read(lines[done : reader.line_num], strict=True))  # raises unless the quote ends a cell
                held = (len(between_cells.findall(cell)) for cell in row if re.search(r"[\r\n]", cell))
                if max(held) >= max(1, len(row) - 1):
                    break  # a second lone quote has closed the first, a whole row or more later
            done = reader.line_num
    fault = f'line {done + 1}: a quotation mark (") is not closed; close it or delete it'
    return Grid(rows or [[lines[done]]], fault=fault if done < len(lines) else "")


def _worksheets(path: Path) -> list[Grid]:
    padded = _zero_padded_numbers(path) if path.suffix.lower() in _XLSX else {}
    is_ods = path.suffix.lower() == ".ods"
    merged_in_ods, grids = _merged_cells_of_ods(path) if is_ods else {}, []
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                page = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
                merged = merged_in_ods.get(about.name, []) if is_ods else page.merged_cell_ranges
                rows = _cells(page, padded.get(about.name, {}), merged)
                grids.append(Grid(rows, about.name, about.visible != SheetVisibleEnum.Visible))
    return grids


def _cells(page: CalamineSheet, padded: dict[Place, str], merged: list[Merged]) -> list[list[str]]:
    """A merged cell holds for all that it covers. One that starts a row is a title, and only runs down."""
    _check_span(page.name, *(page.end or (0, 0)))
    rows = [list(map(_text, row)) for row in page.to_python(skip_empty_area=False)]
    for (row, column), text in padded.items():
        rows[row][column] = text if rows[row][column].isdecimal() else rows[row][column]
    for (top, left), (bottom, right) in merged:
        if top < len(rows) and left < len(rows[top]):
            width = min(right + 1, len(rows[top])) - left if any(rows[top][:left]) else 1
            for cells in rows[top : bottom + 1]:
                cells[left : left + width] = [rows[top][left]] * width
    return rows


def _zero_padded_numbers(path: Path) -> dict[str, dict[Place, str]]:
    """Excel stores animal 007 as the number 7 with the format 000, and calamine gives no formats.

    This pass streams the cells, so it also finds a worksheet that is too large before any is loaded.
    """
    import openpyxl

    padded: dict[str, dict[Place, str]] = {}
    with (
        warnings.catch_warnings(action="ignore"),  # of the lists and styles that openpyxl does not read
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book,
    ):
        for page in book.worksheets:
            page.reset_dimensions()  # some programs state a wrong size
            last_column = 0
            for cell in (cell for row in page.iter_rows() for cell in row if cell.value is not None):
                last_column = max(last_column, cell.column - 1)
                _check_span(page.title, cell.row - 1, last_column)
                if type(cell.value) is int and set(cell.number_format or "") == {"0"}:
                    place = cell.row - 1, cell.column - 1
                    padded.setdefault(page.title, {})[place] = f"{cell.value:0{len(cell.number_format)}d}"
    return padded


def _merged_cells_of_ods(path: Path) -> dict[str, list[Merged]]:
    """This pass also finds a worksheet that is too large, which calamine would load as it opens the file."""
    merged: dict[str, list[Merged]] = {}
    last_columns: dict[str, int] = {}
    for span in filled_spans(path):
        row, column = span.first if span.is_merged else span.last
        last_columns[span.worksheet] = max(last_columns.get(span.worksheet, 0), column)
        _check_span(span.worksheet, row, last_columns[span.worksheet])
        if span.is_merged:
            merged.setdefault(span.worksheet, []).append((span.first, span.last))
    return merged


def _check_span(name: str, last_row: int, last_column: int) -> None:
    if (last_row + 1) * (last_column + 1) > MAX_WORKSHEET_CELLS:
        raise InputError(f"worksheet {name} spans over {MAX_WORKSHEET_CELLS:,} cells; delete any stray cell")


def _text(cell: object) -> str:
    shown = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    text = unicodedata.normalize("NFC", str(shown)).replace("\xa0", " ").strip().strip("\u200b\ufeff")
    return _ESCAPED_FORMULA.sub("", text)
