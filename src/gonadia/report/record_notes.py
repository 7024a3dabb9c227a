"""What a reader must know of the record itself: duplicates, removals, and results of other methods."""

from collections.abc import Iterator
from datetime import date, timedelta

import pandas as pd

from gonadia.analysis.calendar import calendar_of
from gonadia.errors import Remedy
from gonadia.outputs.record_tables import grouped, has_two_schemes, held_back_slides, mixed_jobs
from gonadia.outputs.results import Tables
from gonadia.report.wording import counted, listed
from gonadia.study.records import SMEAR_JOB, input_type

_REDO = Remedy("`gonadia redo STUDY`", "Applying the model in the app, or the command redo,")


def record_notes(tables: Tables) -> Iterator[str]:
    if pairs := _duplicates(tables):
        advice = "Take out the wrong one of each pair" + Remedy(" with `gonadia remove`") + "."
        yield f"Duplicates, which count for no animal: {listed(pairs)}. " + advice
    days = tables["days"].date.unique() if "days" in tables else []
    tomorrow = (date.today() + timedelta(1)).isoformat()
    if to_come := sorted(day for day in days if calendar_of(day) == "dates" and day > tomorrow):
        yield f"Dated in the future, perhaps by mistake: {listed(to_come)}."
    if "removed" in tables:
        kinds = " and ".join(counted(n, kind) for kind, n in tables["removed"].kind.value_counts().items())
        yield f"Removed or replaced, and in no result: {kinds}; see removed.csv."
    yield from (_to_redo(job, rows) for job, rows in grouped(tables, "to_redo", "job"))
    if "comparisons" in tables and has_two_schemes(tables) and SMEAR_JOB not in mixed_jobs(tables):
        yield "In the comparisons metestrus counts as diestrus, since the images were given three stages."


def held_back_note(tables: Tables) -> list[str]:
    """Names the slides that are in no group result, and says how they get in."""
    slides = []
    for row in held_back_slides(tables).itertuples():
        animal = f"animal {row.animal}: " if pd.notna(row.animal) else ""
        slides.append(f"{row.file} ({animal}{row.held_back.replace(';', ', ')})")
    advice = (
        "Look at each one's overlay. Then analyse it again with the right pixel size or protocol, "
        + Remedy("or let it count with `gonadia accept STUDY FILE`.", "or accept it in the review.")
    )
    return [f"Held back from the group results: {listed(slides)}. " + advice] if slides else []


def _duplicates(tables: Tables) -> dict[str, None]:
    return {
        f"{file} (the same picture as {original})": None
        for name in ("smears", "stage_frequencies")
        if "duplicate_of" in (table := tables.get(name, pd.DataFrame()))
        for file, original in table[["file", "duplicate_of"]].dropna().itertuples(index=False)
    }


def _to_redo(job: str, rows: pd.DataFrame) -> str:
    is_mixed, noun = rows.is_mixed.any(), input_type(job).noun
    rows = rows[rows.is_mixed] if is_mixed else rows
    images = counted(len(rows), noun if noun == job else f"{job} {noun}")
    methods = dict.fromkeys(
        f"gonadia {row.version}, {row.model}" + f", {row.stages} stages" * pd.notna(row.stages)
        for row in rows.itertuples()
    )
    how = f"another version, model or scheme ({'; '.join(methods)})"
    if is_mixed:
        cause = f"Not compared, since {how} analysed {images}: {listed(rows.file)}. "
        return cause + _REDO + " analyses them like the rest; to_redo.csv lists them."
    cause = f"The results of {images} stand, but are from {how} than new images would get. "
    return cause + _REDO + " analyses them again."
