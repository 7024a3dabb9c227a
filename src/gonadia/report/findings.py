"""A study in sentences, for the terminal and the top of the report."""

from collections.abc import Iterable, Iterator

import pandas as pd

from gonadia.analysis.cycles import DOUBTFUL_DAYS, NOT_CYCLING, OUT_OF_ORDER, PATTERNS
from gonadia.outputs.pathology_tables import NOT_EXAMINED
from gonadia.outputs.record_tables import grouped, without
from gonadia.outputs.results import Tables
from gonadia.report.record_notes import record_notes
from gonadia.report.wording import counted, listed
from gonadia.smear.stage import FOUR_STAGES, UNSCORABLE
from gonadia.testis.protocol import SERTOLI, TYPE_NAMES

_PERSISTENT = {
    "diestrus": "Persistent diestrus, which is consistent with an ovariectomy or with pseudopregnancy",
    "estrus": "Persistent estrus",
}


def findings(tables: Tables) -> list[str]:
    """What the study holds, in a sentence or two per job."""
    once = without(tables, "duplicate_of")
    of_jobs = [*_smears(once), *_cycles(once), *_slides(once), *_markers(once)]
    return [*of_jobs, *_pathology(tables), *record_notes(tables)]


def _smears(tables: Tables) -> Iterator[str]:
    if len(smears := tables.get("smears", pd.DataFrame())):
        stages = _tally(smears.stage, [*FOUR_STAGES, UNSCORABLE])
        yield f"{counted(len(smears), 'smear')}: {stages}; {smears.needs_review.sum()} to review."
        if undated := (smears.animal.notna() & smears.date.isna()).sum():
            yield f"Not pooled by day, since the sheet gives no date: {counted(undated, 'smear')}."
    if len(days := tables.get("days", pd.DataFrame())):
        stages, by_eye = _tally(days.stage, [*FOUR_STAGES, UNSCORABLE]), days.source == "eye"
        held = f"{counted(len(days), 'day')} of {counted(days.animal.nunique(), 'animal')}"
        if by_eye.all():
            yield f"Scored by eye on {held}: {stages}."
        else:
            held += f", {by_eye.sum():,} of them scored by eye" if by_eye.any() else ""
            yield f"Pooled into {held}: {stages}; {days.needs_review.sum()} to review."


def _cycles(tables: Tables) -> Iterator[str]:
    if "cycles" not in tables:
        return
    cycles, days = tables["cycles"], tables["days"]
    for period, animals in cycles.groupby(cycles.period.fillna(""), sort=False):
        during = f" ({period})" if period else ""
        yield f"Cycles{during}, by the {animals.rules.iloc[0]} rules: {_tally(animals.pattern, PATTERNS)}."
        if stopped := "; ".join(_not_cycling(animals)):
            yield f"Not cycling when last scored{during}: {stopped}."
        for stage, meaning in _PERSISTENT.items():
            flagged = animals[animals["flags"].str.contains(f"persistent-{stage}")]
            runs = zip(flagged.animal, flagged[f"longest_{stage}_days"], strict=True)
            if names := listed(f"{animal} ({length} days)" for animal, length in runs):
                yield f"{meaning}{during}: {names}."
        waiting = animals[animals["flags"].str.contains(DOUBTFUL_DAYS)].itertuples()
        if asked := [f"{row.animal} on {listed(row.days_to_review.split(';'))}" for row in waiting]:
            yield f"To tell whether they are abnormal{during}, review: {listed(asked, separator='; ')}."
        if gaps := "; ".join(_gaps(animals)):
            yield f"Limited by what was not seen{during}: {gaps}."
    if cycles.period.notna().any() and (outside := days.period.isna().sum()):
        yield f"In no period, so not counted in cycles: {counted(outside, 'day')}."
    if len(astray := days[days["flags"].str.contains(OUT_OF_ORDER)]):
        names = listed(astray.animal.unique())
        yield f"Out of order, and left as scored: {counted(len(astray), 'day')} of {names}."


def _not_cycling(cycles: pd.DataFrame) -> Iterator[str]:
    """The animals that have stopped, by group."""
    stopped = cycles[cycles["flags"].str.contains(NOT_CYCLING)]
    for group, animals in stopped.groupby(stopped.group.fillna(""), sort=False):
        judged = (cycles.group.fillna("") == group) & (cycles.pattern != "insufficient")
        where = f" in {group}" if group else ""
        yield f"{len(animals)} of {counted(judged.sum(), 'animal')}{where} ({listed(animals.animal)})"


def _gaps(cycles: pd.DataFrame) -> Iterator[str]:
    """What unscored days, and an estrus between two smears, have done to the counts."""
    if inferred := cycles.n_inferred.sum():
        yield f"an onset was inferred for {inferred:,} of {counted(cycles.n_cycles.sum(), 'cycle')}"
    if left_out := cycles.n_left_out.sum():
        animals = counted((cycles.n_left_out > 0).sum(), "animal")
        yield f"the cycles of {counted(left_out, 'span')} in {animals} cannot be known, and are left out"
    is_unknown = (cycles.pattern == "insufficient") & ~cycles["flags"].str.contains(DOUBTFUL_DAYS)
    if len(unknown := cycles.animal[is_unknown & (cycles.days_unscored > 0)]):
        yield f"no pattern can be told, with days unscored, for {listed(unknown)}"


def _slides(tables: Tables) -> Iterator[str]:
    for protocol, frequencies in grouped(tables, "stage_frequencies", "protocol"):
        tubules = tables["tubules"][tables["tubules"].protocol == protocol]
        kept = tubules[~tubules.excluded]
        parts = [
            _tally(kept.stage, frequencies.stage.unique(), "at ").replace("at unstaged", "unstaged"),
            _tally(kept.condition, ["depleted", "sertoli-only"]),
            f"{kept.needs_review.sum():,} to review" if kept.needs_review.any() else "",
            f"{len(tubules) - len(kept):,} excluded" if len(tubules) > len(kept) else "",
        ]
        slides = counted(frequencies.file.nunique(), f"{protocol} slide")
        found = f"{counted(len(tubules), 'tubule')} in {slides}"
        yield f"{found}: {'; '.join(filter(None, parts))}." if any(parts) else f"{found}."
        if cut := listed(sorted({*kept.file} - {*kept.file[~kept.touches_edge]})):
            yield f"Every tubule touches the image's edge, so sizes and counts per tubule are blank: {cut}."


def _markers(tables: Tables) -> Iterator[str]:
    for name, counts in grouped(tables, "markers", "marker"):
        judged, thresholds = counts[counts.threshold.notna()], counts.threshold.dropna().unique()
        if not len(judged):
            yield (
                f"{name}: no group of brighter cells in any slide, so only its intensity is given. "
                "If it stains every cell, or very few, give it a threshold."
            )
            continue
        by_type = judged.groupby("type")[["n_positive", "n_cells"]].sum().query("n_positive > 0")
        percents = (100 * by_type.n_positive / by_type.n_cells).nlargest(3)
        top = ", ".join(f"{percent:.0f}% of {kind}" for kind, percent in percents.items() if percent >= 0.5)
        found = f"{judged.n_positive.sum():,} of {counted(judged.n_cells.sum(), 'cell')} positive"
        level = f"a threshold of {thresholds[0]:g}"
        if len(thresholds) > 1:
            level = f"thresholds that differ between slides, from {min(thresholds):g} to {max(thresholds):g}"
        yield f"{name}: {found}{f' ({top})' if top else ''}, at {level}."


def arrests(tables: Tables) -> Iterator[str]:
    """A sentence for each group whose spermatogenesis stops early."""
    for row in tables.get("arrests", pd.DataFrame()).itertuples():
        what = f"spermatogenesis appears to arrest before {TYPE_NAMES.get(row.before, row.before)}"
        share = f"{row.pct_reached:.0f}% of the tubules get that far"
        if row.after == SERTOLI:
            what, share = "most tubules appear to lack germ cells", f"{row.pct_reached:.0f}% have any"
        if pd.notna(row.control_pct_reached) and row.control != row.group:
            share += f", against {row.control_pct_reached:.0f}% in {row.control}"
        seen = f"{row.n_tubules:,} {row.protocol} tubules of {counted(row.n_animals, 'animal')}"
        yield f"In {row.group} ({seen}), {what}: {share}."


def _pathology(tables: Tables) -> Iterator[str]:
    for job, rows in grouped(tables, "animal_findings", "protocol"):
        examined = rows.animal[rows.term != NOT_EXAMINED].nunique()
        terms = listed(f"{term} in {n}" for term, n in rows.term[rows.grade != ""].value_counts().items())
        yield (
            f"A pathologist examined {examined} of {counted(rows.animal.nunique(), f'{job} animal')}, "
            f"and found {terms or 'nothing'}."
        )


def _tally(values: pd.Series, order: Iterable[str], word: str = "") -> str:
    counts = values.value_counts()
    return ", ".join(f"{counts[name]:,} {word}{name}" for name in order if name in counts)
