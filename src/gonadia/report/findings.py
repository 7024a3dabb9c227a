"""A study in sentences, for the terminal and the top of the report."""

import pandas as pd

from gonadia.analysis.cycles import OUT_OF_ORDER, PATTERNS
from gonadia.outputs.tables import Tables
from gonadia.report.wording import counted, listed
from gonadia.smear.stage import FOUR_STAGES, UNSCORABLE

_PERSISTENT = {
    "diestrus": "Persistent diestrus, which confirms an ovariectomy or else suggests pseudopregnancy",
    "estrus": "Persistent estrus",
}


def findings(tables: Tables) -> list[str]:
    """What the study holds, in a sentence or two per job."""
    return [*_smears(tables), *_cycles(tables), *_slides(tables), *_markers(tables)]


def _smears(tables: Tables) -> list[str]:
    lines = []
    if len(smears := tables.get("smears", pd.DataFrame())):
        stages = _tally(smears.stage, [*FOUR_STAGES, UNSCORABLE])
        lines.append(f"{counted(len(smears), 'smear')}: {stages}; {smears.needs_review.sum()} to review.")
        if undated := (smears.animal.notna() & smears.date.isna()).sum():
            lines.append(f"Not pooled by day, since the sheet gives no date: {counted(undated, 'smear')}.")
    if len(days := tables.get("days", pd.DataFrame())):
        stages, by_eye = _tally(days.stage, [*FOUR_STAGES, UNSCORABLE]), days.source == "eye"
        held = f"{counted(len(days), 'day')} of {counted(days.animal.nunique(), 'animal')}"
        if by_eye.all():
            lines.append(f"Scored by eye on {held}: {stages}.")
        else:
            held += f", {by_eye.sum():,} of them scored by eye" * bool(by_eye.any())
            lines.append(f"Pooled into {held}: {stages}; {days.needs_review.sum()} to review.")
    return lines


def _cycles(tables: Tables) -> list[str]:
    if "cycles" not in tables:
        return []
    cycles, days, lines = tables["cycles"], tables["days"], []
    for period, own in cycles.groupby(cycles.period.fillna(""), sort=False):
        during = f" in {period}" * bool(period)
        lines.append(f"Cycles{during}, by the {own.rules.iloc[0]} rules: {_tally(own.pattern, PATTERNS)}.")
        for stage, meaning in _PERSISTENT.items():
            flagged = own[own["flags"].str.contains(f"persistent-{stage}")]
            runs = zip(flagged.animal, flagged[f"longest_{stage}_days"], strict=True)
            if names := listed(f"{animal} ({length} days)" for animal, length in runs):
                lines.append(f"{meaning}{f' ({period})' * bool(period)}: {names}.")
    if cycles.period.notna().any() and (outside := days.period.isna().sum()):
        lines.append(f"In no period, so not counted in cycles: {counted(outside, 'day')}.")
    if len(astray := days[days["flags"].str.contains(OUT_OF_ORDER)]):
        lines.append(
            f"Out of order, and left as scored: {counted(len(astray), 'day')} "
            f"of {listed(astray.animal.unique())}."
        )
    return lines


def _slides(tables: Tables) -> list[str]:
    lines = []
    for protocol, frequencies in (
        tables["stage_frequencies"].groupby("protocol") if "tubules" in tables else ()
    ):
        tubules = tables["tubules"][tables["tubules"].protocol == protocol]
        kept = tubules[~tubules.excluded]
        parts = [
            _tally(kept.stage, list(frequencies.stage.unique()), "{n:,} at {name}").replace(
                "at unstaged", "unstaged"
            ),
            _tally(kept.condition, ["depleted", "sertoli-only"]),
            f"{kept.needs_review.sum():,} to review" * kept.needs_review.any().item(),
            f"{len(tubules) - len(kept):,} excluded" * (len(tubules) > len(kept)),
        ]
        slides = counted(frequencies.file.nunique(), f"{protocol} slide")
        found = f"{counted(len(tubules), 'tubule')} in {slides}"
        lines.append(found + ": " * any(parts) + "; ".join(filter(None, parts)) + ".")
    return lines


def _markers(tables: Tables) -> list[str]:
    lines = []
    for name, own in tables["markers"].groupby("marker") if "markers" in tables else ():
        by_type = own.groupby("type")[["n_positive", "n_cells"]].sum().query("n_positive > 0")
        percents = (100 * by_type.n_positive / by_type.n_cells).nlargest(3)
        top = ", ".join(f"{percent:.0f}% of {kind}" for kind, percent in percents.items() if percent >= 0.5)
        found = f"{own.n_positive.sum():,} of {own.n_cells.sum():,} cells positive" + f" ({top})" * bool(top)
        if silent := own.file[own.threshold.isna()].nunique():
            found += f"; no group of brighter cells in {counted(silent, 'slide')}"
        lines.append(f"{name}: {found}.")
    return lines


def _tally(values: pd.Series, order: list[str], form: str = "{n:,} {name}") -> str:
    counts = values.value_counts()
    return ", ".join(form.format(n=counts[name], name=name) for name in order if name in counts)
