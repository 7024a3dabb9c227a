"""The tables about the record itself: what was changed, and what another method analysed."""

from collections.abc import Mapping

import pandas as pd

from gonadia.study.job_settings import jobs_of
from gonadia.study.method import methods, outdated_runs
from gonadia.study.removal import removed_rows
from gonadia.study.store import Study

REMOVED_COLUMNS = ["name", "kind", "animal", "date", "who", "when", "why"]
_HISTORY_COLUMNS = ["made", "who", "subject", "action", "field", "was", "now", "why"]


def record_tables(study: Study, tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """`to_redo`, `removed` and `history`, each only if it has rows."""
    history = pd.DataFrame(study.history.rows(), columns=_HISTORY_COLUMNS).rename(columns={"made": "when"})
    removed = pd.DataFrame(removed_rows(study), columns=REMOVED_COLUMNS)
    found = {"to_redo": _to_redo(study, tables), "removed": removed, "history": history}
    return {name: table for name, table in found.items() if len(table)}


def without(tables: Mapping[str, pd.DataFrame], mark: str) -> dict[str, pd.DataFrame]:
    """The tables without the rows that have a value in the column `mark`: `duplicate_of` or `held_back`."""
    return {name: own[own[mark].isna()] if mark in own else own for name, own in tables.items()}


def grouped(tables: Mapping[str, pd.DataFrame], name: str, column: str) -> list[tuple[str, pd.DataFrame]]:
    """The rows of the table `name` for each value of `column`, if the study has that table."""
    return list(tables[name].groupby(column)) if name in tables else []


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
    entries, samples = study.inputs(), study.samples()
    described = [e for e in entries if e.id in samples and (samples[e.id].date or not e.is_day_of_cycle)]
    grouped = {entry.id: entry.job for entry in described if "group" in samples[entry.id].other}
    # Where no animal of a job has a group, each is still compared with itself from period to period.
    with_groups = set(grouped.values())
    compared = [entry for entry in described if entry.id in grouped or entry.job not in with_groups]
    left_out = {*_staged_by_a_person(tables), *held_back_slides(tables).file}
    compared = [entry for entry in compared if entry.file not in left_out]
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
    reviewed = tables["days"][tables["days"].reviewed]
    settled, smears = set(zip(reviewed.animal, reviewed.date, strict=True)), tables["smears"]
    return {row.file for row in smears.itertuples() if (row.animal, row.date) in settled}
