"""Read the figures in the tables of docs/accuracy.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "accuracy.md"
ROW = re.compile(r"^\| ([^|]+) \| [^|]+ \| ([^|]+) \|$", re.MULTILINE)  # the data, reference and results
FIGURE = re.compile(r"(?:^|<br>)([^:<]+): ([\d.]+)(?:/(\d+))?")  # "found: 249/256" or "Dice: 0.940"


def stated_figures():
    """Each figure, by its data and measure."""
    return {
        (data, measure): float(value) / int(total or 1)
        for data, results in ROW.findall(PAGE.read_text(encoding="utf-8"))
        for measure, value, total in FIGURE.findall(results)
    }
