"""Read a sheet of reference stage frequencies."""

from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.sheets.headings import is_summary
from gonadia.sheets.reading import read_sheet
from gonadia.sheets.sheet import number_in
from gonadia.testis.protocol import Reference


def read_reference(path: Path) -> Reference:
    """Read the columns `stage`, `percent` and `source`. It is enough if one row names the source."""
    sheet = read_sheet(path, ["stage"])
    column = next((name for name in sheet.columns if name.startswith(("percent", "pct", "freq", "%"))), None)
    sources = list(dict.fromkeys(sheet.filled("source").values()))
    if not column or not sources:
        raise GonadiaError(
            f"{path}: a reference needs the columns stage, percent and source, with its source"
        )
    percents: dict[str, float] = {}
    for number, stage in sheet.filled("stage").items():
        if is_summary(stage):
            continue
        text = sheet.rows[number][column]
        if not 0 <= (percent := number_in(text.removesuffix("%"))) <= 100:
            raise sheet.error(number, f"{text!r} is not a percentage from 0 to 100")
        if stage in percents:
            raise sheet.error(number, f"stage {stage} is given twice")
        percents[stage] = percent
    if not 1.05 < (total := sum(percents.values())) < 105:
        raise GonadiaError(
            f"{path}: the percentages add up to {total:g}; write 25 for a quarter of the tubules"
        )
    return Reference(source="; ".join(sources), percent=percents)
