"""Stream the cells of an ODS workbook, for what calamine does not tell before it has loaded them all."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass(frozen=True)
class Span:
    """The rows and columns, from 0, that a cell with a value fills by being repeated or merged."""

    worksheet: str
    first: tuple[int, int]
    last: tuple[int, int]
    is_merged: bool


def filled_spans(path: Path) -> Iterator[Span]:
    worksheet, row, rows, column = "", 0, 0, 0
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            kind = element.tag.removeprefix(_TABLE)
            if event == "end":
                element.clear()
            elif kind == "table":
                worksheet, row, rows = element.get(f"{_TABLE}name", ""), 0, 0
            elif kind == "table-row":
                row, rows, column = row + rows, _count(element, "rows-repeated"), 0
            elif kind in ("table-cell", "covered-table-cell"):
                columns = _count(element, "columns-repeated")
                if _VALUE_TYPE in element.attrib:
                    down, across = _count(element, "rows-spanned"), _count(element, "columns-spanned")
                    last = row + max(rows, down) - 1, column + max(columns, across) - 1
                    yield Span(worksheet, (row, column), last, down * across > 1)
                column += columns


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
