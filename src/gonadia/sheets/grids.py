"""Turn a text file or a workbook into rows of text."""

import csv
import io
import logging
import re
import unicodedata
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gonadia.errors import InputError

MAX_SHEET_MB = 20
MAX_WORKSHEET_CELLS = 2_000_000
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_ESCAPED_FORMULA = re.compile(r"^'(?=\s*[=+\-@])")  # as gonadia's own tables write such text
# The record of an xls file that defines a format: the number of its characters, and the zeros that start it.
_XLS_FORMAT = re.compile(rb"\x1e\x04.\0..(.)\0[\0\1]((?:0\0?){2,})", re.DOTALL)
logging.getLogger("bs4").addHandler(logging.NullHandler())  # else it warns of an empty file in the terminal

Place = tuple[int, int]  # a row and a column, from 0
Merged = tuple[Place, Place]  # the first and the last cell
# A filled cell: its worksheet, the last place that it fills, what it covers, and the text that it shows.
Cell = tuple[str, Place, Merged, str]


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
    formats = _XLS_FORMAT.findall(path.read_bytes()) if path.suffix.lower() == ".xls" else []
    if any(ord(length) == zeros.count(b"0") for length, zeros in formats):
        raise InputError("a format that shows 7 as 007 cannot be read from an xls file; save it as xlsx")
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _worksheets(path)
    from bs4 import UnicodeDammit  # slow to load

    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    # Any other encoding is the guess of a package that only some computers have.
    is_guessed = decoded.contains_replacement_characters or not re.match("utf|windows-1252", encoding)
    if text and (is_guessed or "\0" in text):
        raise InputError("it is not a CSV, TSV or xlsx file; save it as xlsx or as CSV in UTF-8")
    return [_split(text, mark) for mark in [mark for mark in ",;\t" if mark in text] or [","]]


def grid_of_frame(frame: pd.DataFrame) -> Grid:
    """Turn a data frame into rows of text. Its index becomes a column, unless it only counts the rows."""
    is_numbered = frame.index.dtype.kind in "iu" and not frame.index.name
    table = frame if is_numbered else frame.reset_index(allow_duplicates=True)
    cells = table.astype(object).where(table.notna(), "").to_numpy().tolist()
    return Grid([list(map(_text, row)) for row in [table.columns.tolist(), *cells]], first_row=0)


def _split(text: str, separator: str) -> Grid:
    """Split a text into cells, and find a quote that is not closed. It would swallow the rows below it."""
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
    """Read a workbook. A first pass finds what calamine cannot: zeros in formats, and a far-off cell."""
    suffix, grids = path.suffix.lower(), []
    padded: dict[str, dict[Place, str]] = defaultdict(dict)  # Excel stores animal 007 as 7, with a format
    spans: dict[str, list[Merged]] = defaultdict(list)
    last_columns: Counter[str] = Counter()
    stream = _ods_cells if suffix == ".ods" else _xlsx_cells
    for name, (row, column), (first, last), shown in () if suffix == ".xls" else stream(path):
        last_columns[name] = max(last_columns[name], column)
        _check_span(name, row, last_columns[name])
        if first != last:
            spans[name].append((first, last))
        if re.fullmatch(r"0\d+", shown):
            repeats = product(range(first[0], row + 1), range(first[1], column + 1))
            padded[name] |= dict.fromkeys(repeats, shown)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for about in (own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet):
            page = book.get_sheet_by_name(about.name, load_merged_cells=suffix != ".ods")
            _check_span(page.name, *(page.end or (0, 0)))
            rows = [list(map(_text, row)) for row in page.to_python(skip_empty_area=False)]
            for (row, column), digits in padded[page.name].items():
                rows[row][column] = digits if rows[row][column].isdecimal() else rows[row][column]
            _fill_merged(rows, spans[page.name] if suffix == ".ods" else page.merged_cell_ranges)
            grids.append(Grid(rows, page.name, about.visible != SheetVisibleEnum.Visible))
    return grids


def _fill_merged(rows: list[list[str]], merged: list[Merged]) -> None:
    """Copy each merged cell into the cells that it covers. One that starts a row is only copied down."""
    for (top, left), (bottom, right) in merged:
        if top < len(rows) and left < len(rows[top]):
            width = min(right + 1, len(rows[top])) - left if any(rows[top][:left]) else 1
            for cells in rows[top : bottom + 1]:
                cells[left : left + width] = [rows[top][left]] * width


def _xlsx_cells(path: Path) -> Iterator[Cell]:
    import openpyxl  # slow to load

    with (
        warnings.catch_warnings(action="ignore"),  # of the lists and styles that openpyxl does not read
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book,
    ):
        for page in book.worksheets:
            page.reset_dimensions()  # some programs state a wrong size
            for cell in (cell for row in page.iter_rows() for cell in row if cell.value is not None):
                place, form = (cell.row - 1, cell.column - 1), cell.number_format or ""
                shown = str(cell.value).zfill(len(form)) if set(form) == {"0"} else ""
                yield page.title, place, (place, place), shown


def _ods_cells(path: Path) -> Iterator[Cell]:
    def count(what: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{what}", 1))

    worksheet, row, rows, column = "", 0, 0, 0
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            match event, element.tag.removeprefix(_ODS_TABLE):
                case "start", "table":
                    worksheet, row, rows = element.get(f"{_ODS_TABLE}name", ""), 0, 0
                case "start", "table-row":
                    row, rows, column = row + rows, count("rows-repeated"), 0
                case "end", "table-cell" | "covered-table-cell":
                    columns = count("columns-repeated")
                    if _ODS_VALUE_TYPE in element.attrib:
                        down, across = count("rows-spanned"), count("columns-spanned")
                        covered = (row, column), (row + max(rows, down) - 1, column + across - 1)
                        last = row + rows - 1, column + columns - 1
                        yield worksheet, last, covered, element.findtext("{*}p", "")
                    column += columns
                    element.clear()


def _check_span(name: str, last_row: int, last_column: int) -> None:
    if (last_row + 1) * (last_column + 1) > MAX_WORKSHEET_CELLS:
        raise InputError(f"worksheet {name} spans over {MAX_WORKSHEET_CELLS:,} cells; delete any stray cell")


def _text(cell: object) -> str:
    shown = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    text = unicodedata.normalize("NFC", str(shown)).replace("\xa0", " ").strip().strip("\u200b\ufeff")
    return _ESCAPED_FORMULA.sub("", text)
