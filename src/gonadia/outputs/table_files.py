"""Write the tables as CSV files and as one workbook. In both, users' text stays text."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from gonadia.paths import TABLES
from gonadia.study.store import Study

WORKBOOK = f"{TABLES}/tables.xlsx"
WORKSHEET_ROWS = 1_048_575  # Excel's limit, less the header
_FORMULA = re.compile(r"^(?!-\d+\Z)\s*[=+\-@]")  # study day -3 is a number


def write_tables(study: Study, tables: Mapping[str, pd.DataFrame], about: Mapping[str, str]) -> None:
    """`about` fills the workbook's last worksheet."""
    for name, table in tables.items():
        with study.writing(f"{TABLES}/{name}.csv") as scratch:
            scratch.write_bytes(csv_bytes(table))
    for output in study.outputs.written():
        if (stale := re.fullmatch(rf"{TABLES}/(\w+)\.csv", output)) and stale[1] not in tables:
            study.outputs.remove(output)
    with study.writing(WORKBOOK) as scratch:
        pages = {**tables, "about": pd.DataFrame(about.items(), columns=["item", "value"])}
        scratch.write_bytes(_workbook_bytes(pages))


def csv_bytes(table: pd.DataFrame) -> bytes:
    """The table in UTF-8. Excel reads `µ` only after a byte-order mark, which plain ASCII does without."""
    text = _as_text(table).to_csv(index=False, lineterminator="\r\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace")


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet would run a name such as `=1+1.png` as a formula."""
    table = table.copy()
    for column, dtype in table.dtypes.items():
        if dtype == np.dtype(bool):
            table[column] = np.where(table[column], "true", "false")
        elif dtype.kind == "O" and any(_guarded(cell) is not cell for cell in set(table[column].tolist())):
            table[column] = np.array([_guarded(cell) for cell in table[column]], object)
    return table.rename(columns=_guarded)


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _workbook_bytes(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Rows wait in temporary files, which keeps memory flat. A disk that they fill raises `OSError`."""
    content = io.BytesIO()
    with TemporaryDirectory(ignore_cleanup_errors=True) as waiting:
        book = xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": waiting})
        book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})  # the same tables, the same bytes
        bold = book.add_format({"bold": True})
        try:
            for name, table in tables.items():
                for part, start in enumerate(range(0, max(len(table), 1), WORKSHEET_ROWS), 1):
                    page = book.add_worksheet(f"{name} {part}" if start else name)
                    _write_worksheet(page, table[start : start + WORKSHEET_ROWS], bold)
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from None
        finally:
            for page in book.worksheets():
                with suppress(OSError):  # else it would fail again, aloud, when it is collected
                    page.row_data_fh.close()
    return content.getvalue()


def _write_worksheet(page: xlsxwriter.workbook.Worksheet, table: pd.DataFrame, bold: object) -> None:
    page.freeze_panes(1, 0)
    page.autofilter(0, 0, len(table), len(table.columns) - 1)
    values = table.to_numpy(object)
    is_known = pd.notna(values)
    for index, column in enumerate(table.columns):
        widest = max([len(column) + 2, *(len(str(value)) for value in values[:200, index])])
        page.set_column(index, index, min(widest + 2, 48))
        page.write_string(0, index, column, bold)
    # Each value is written by its type: `write` would take some texts for formulas or links.
    writers = {str: page.write_string, bool: page.write_boolean}
    for number, row in enumerate(np.where(is_known, values, None), 1):
        for index, value in enumerate(row):
            if value is not None and value != "":
                writers.get(type(value), page.write_number)(number, index, value)
