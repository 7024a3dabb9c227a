"""The tables about the record itself: what was changed, and what another method analysed."""

from collections.abc import Mapping

import pandas as pd

from gonadia.study.job_settings import jobs_of
from gonadia.study.method import methods, outdated_runs
from gonadia.study.removal import removed_rows
from gonadia.study.store import Study

REMOVED_COLUMNS = ["name", "kind", "animal", "date", "who", "when", "why"]


def record_tables(study: Study, tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """`to_redo`, `removed` and `history`, each only if it has rows."""
    history = pd.DataFrame(
        study.history.rows(), columns=["made", "who", "subject", "action", "field", "was", "now", "why"]
    )
    found = {
        "to_redo": _to_redo(study, tables),
        "removed": pd.DataFrame(removed_rows(study), columns=REMOVED_COLUMNS),
        "history": history.rename(columns={"made": "when"}),
    }
    return {name: table for name, table in found.items() if len(table)}


def without_duplicates(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The tables without the rows of second copies, for sums over images."""
    return {
        name: own[own.duplicate_of.isna()] if "duplicate_of" in own else own for name, own in tables.items()
    }


def without_held_back(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The tables without the slides that are held back, for results by group."""
    return {name: own[own.held_back.isna()] if "held_back" in own else own for name, own in tables.items()}


def held_back_slides(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The `file`, `protocol` and `animal` of each such slide, and its doubts in `held_back`."""
    slides = tables.get("stage_frequencies", pd.DataFrame())
    slides = slides.reindex(columns=["file", "protocol", "animal", "held_back"])
    return slides.dropna(subset="held_back").drop_duplicates("file")


def mixed_jobs(tables: Mapping[str, pd.DataFrame]) -> set[str]:
    """The jobs whose animals were not all analysed alike, and so cannot be compared."""
    return set(tables["to_redo"].job[tables["to_redo"].is_mixed]) if "to_redo" in tables else set()


def has_two_schemes(tables: Mapping[str, pd.DataFrame]) -> bool:
    """Whether some days are metestrus, while others were staged by a model that never says so."""
    if "cycles" not in tables:
        return False
    days = tables["days"]
    in_three = (days.source == "images") & ~days.reviewed & days.filter(["p_metestrus"]).isna().all(axis=1)
    return bool((in_three & (days.stage == "diestrus")).any() and (days.stage == "metestrus").any())


def _to_redo(study: Study, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The images that were analysed with another version, model or scheme than a new image would be."""
    runs, used, outdated = {run["id"]: run for run in study.runs()}, methods(study), outdated_runs(study)
    entries, by_person = study.inputs(), _staged_by_a_person(tables)
    samples = study.samples()
    described = [e for e in entries if e.id in samples and (samples[e.id].date or not e.is_day_of_cycle)]
    # Where no animal of a job has a group, each is still compared with itself from period to period.
    with_groups = {entry.job for entry in described if "group" in samples[entry.id].other}
    held_back = {slide.id for slide in study.slides() if slide.is_held_back}
    compared = [
        entry
        for entry in described
        if entry.file not in by_person
        and entry.id not in held_back
        and ("group" in samples[entry.id].other or entry.job not in with_groups)
    ]
    mixed = {job for job in jobs_of(study) if len({used[e.run].shared for e in compared if e.job == job}) > 1}
    in_the_way = {entry.id for entry in compared if entry.job in mixed}
    rows = [
        {"file": entry.file, "job": entry.job, "version": run["version"], "model": run["card"]["name"]}
        | {"stages": run["settings"].get("stages"), "is_mixed": entry.id in in_the_way}
        for entry in entries
        if entry.run in outdated and (run := runs[entry.run])
    ]
    table = pd.DataFrame(rows, columns=["file", "job", "version", "model", "stages", "is_mixed"])
    return table.astype({"stages": "Int64", "is_mixed": bool})


def _staged_by_a_person(tables: Mapping[str, pd.DataFrame]) -> set[str]:
    """The smears of reviewed days. They need no new analysis."""
    if "smears" not in tables or "days" not in tables:
        return set()
    smears, days = tables["smears"], tables["days"]
    settled = set(zip(days.animal[days.reviewed], days.date[days.reviewed], strict=True))
    return {
        file
        for file, *day in zip(smears.file, smears.animal, smears.date, strict=True)
        if tuple(day) in settled
    }
