"""Read the figures in the tables of docs/accuracy.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "accuracy.md"
FIGURE = re.compile(r"(?:(?P<measure>[^:]+): )?(?P<value>\d[\d.]*)(?:/(?P<total>[1-9]\d*))?")


def stated_figures():
    """Each figure by its data and measure. A figure that names no measure has that of its column."""
    figures = {}
    for table in re.findall(r"(?:^\|.*\n)+", PAGE.read_text(encoding="utf-8"), re.MULTILINE):
        header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        for data, *cells in rows:
            for column, cell in zip(header[1:], cells, strict=True):
                for found in filter(None, map(FIGURE.match, cell.split("<br>"))):
                    value = float(found["value"]) / int(found["total"] or 1)
                    figures[data, found["measure"] or column.lower()] = value
    return figures
