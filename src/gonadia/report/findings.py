"""A study in a sentence per job, for the terminal and the top of the report."""

import pandas as pd

from gonadia.smear.stage import FOUR_STAGES, UNSCORABLE
from gonadia.study.tables import Tables


def findings(tables: Tables) -> list[str]:
    lines = []
    if len(smears := tables.get("smears", pd.DataFrame())):
        stages = _tally(smears.stage, [*FOUR_STAGES, UNSCORABLE])
        lines.append(f"{counted(len(smears), 'smear')}: {stages}; {smears.needs_review.sum()} to review.")
        if undated := (smears.animal.notna() & smears.date.isna()).sum():
            lines.append(f"Not pooled by day, since the sheet gives no date: {counted(undated, 'smear')}.")
    if len(days := tables.get("days", pd.DataFrame())):
        stages = _tally(days.stage, [*FOUR_STAGES, UNSCORABLE])
        pooled = f"{counted(len(days), 'day')} of {counted(days.animal.nunique(), 'animal')}"
        lines.append(f"Pooled into {pooled}: {stages}; {days.needs_review.sum()} to review.")
    if "tubules" in tables:
        for protocol, frequencies in tables["stage_frequencies"].groupby("protocol"):
            tubules = tables["tubules"][tables["tubules"].protocol == protocol]
            kept = tubules[~tubules.excluded]
            parts = [
                _tally(kept.stage, list(frequencies.stage.unique())),
                _tally(kept.condition, ["depleted", "sertoli-only"]),
                f"{kept.needs_review.sum()} to review" * kept.needs_review.any().item(),
                f"{len(tubules) - len(kept)} excluded" * (len(tubules) > len(kept)),
            ]
            slides = counted(frequencies.file.nunique(), f"{protocol} slide")
            found = f"{counted(len(tubules), 'tubule')} in {slides}"
            lines.append(found + ": " * any(parts) + "; ".join(filter(None, parts)) + ".")
    for name, own in tables["markers"].groupby("marker") if "markers" in tables else ():
        by_type = own.groupby("type")[["n_positive", "n_cells"]].sum().query("n_positive > 0")
        percents = (100 * by_type.n_positive / by_type.n_cells).nlargest(3)
        top = ", ".join(f"{percent:.0f}% of {kind}" for kind, percent in percents.items() if percent >= 0.5)
        found = f"{own.n_positive.sum():,} of {own.n_cells.sum():,} cells positive" + f" ({top})" * bool(top)
        if silent := own.file[own.threshold.isna()].nunique():
            found += f"; no group of brighter cells in {counted(silent, 'slide')}"
        lines.append(f"{name}: {found}.")
    return lines


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def _tally(values: pd.Series, order: list[str]) -> str:
    counts = values.value_counts()
    return ", ".join(f"{counts[name]} {name}" for name in order if name in counts)
