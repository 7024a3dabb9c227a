"""Write the tables as CSV files and as one workbook. In both, users' text stays text."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import xlsxwriter

from gonadia.paths import TABLES
from gonadia.study.store import Study

WORKBOOK = f"{TABLES}/tables.xlsx"
WORKSHEET_ROWS = 1_048_575  # Excel's limit, less the header
# These go when the study no longer has what they are made from.
_PASSING = ("markers", "cycles", "transitions", "today", "comparisons", "animal_values", "days")
_FORMULA = r"^(\s*[=+\-@])"


def write_tables(study: Study, tables: Mapping[str, pd.DataFrame], about: Mapping[str, str]) -> None:
    """`about` fills the workbook's last worksheet."""
    for name, table in tables.items():
        with study.writing(f"{TABLES}/{name}.csv") as scratch:
            _as_text(table).to_csv(scratch, index=False, lineterminator="\r\n", errors="replace")
    for name in set(_PASSING) - tables.keys():
        study.outputs.remove(f"{TABLES}/{name}.csv")
    with study.writing(WORKBOOK) as scratch:
        _write_workbook(scratch, {**tables, "about": pd.DataFrame(about.items(), columns=["item", "value"])})


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet would run a name such as `=1+1.png` as a formula. Study day -3 is a number."""
    table = table.copy()
    for column in table.columns.difference(["date", "last_date"]):
        if table[column].dtype == bool:
            table[column] = table[column].map({True: "true", False: "false"})
        elif pd.api.types.infer_dtype(table[column]) == "string":
            table[column] = table[column].astype("string").str.replace(_FORMULA, r"'\1", regex=True)
    return table.rename(columns=lambda name: re.sub(_FORMULA, r"'\1", name))


def _write_workbook(path: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})  # the same tables, the same bytes
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            for part, start in enumerate(range(0, max(len(table), 1), WORKSHEET_ROWS), 1):
                page = book.add_worksheet(f"{name} {part}" if start else name)
                _write_worksheet(page, table[start : start + WORKSHEET_ROWS], bold)


def _write_worksheet(page: xlsxwriter.workbook.Worksheet, table: pd.DataFrame, bold: object) -> None:
    page.freeze_panes(1, 0)
    page.autofilter(0, 0, len(table), len(table.columns) - 1)
    for index, column in enumerate(table.columns):
        widest = max([len(column) + 2, *(len(str(value)) for value in table[column][:200])])
        page.set_column(index, index, min(widest + 2, 48))
        page.write_string(0, index, column, bold)
    # Each value is written by its type: `write` would take some texts for formulas or links.
    writers = {str: page.write_string, bool: page.write_boolean}
    values = table.astype(object).where(table.notna(), None)
    for number, row in enumerate(values.itertuples(index=False, name=None), 1):
        for index, value in enumerate(row):
            if value is not None and value != "":
                writers.get(type(value), page.write_number)(number, index, value)
