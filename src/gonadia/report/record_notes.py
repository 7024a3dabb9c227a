"""What a reader must know of the record itself: duplicates, removals, and results of other methods."""

from datetime import date, timedelta

import pandas as pd

from gonadia.analysis.calendar import calendar_of
from gonadia.errors import Remedy
from gonadia.outputs.record_tables import has_two_schemes, held_back_slides, mixed_jobs
from gonadia.outputs.tables import Tables
from gonadia.report.wording import counted, listed
from gonadia.study.records import SMEAR_JOB, input_type

_REDO = Remedy("`gonadia redo STUDY`", "Applying the model in the app, or the command redo,")


def record_notes(tables: Tables) -> list[str]:
    return [
        *_duplicates(tables),
        *_days_to_come(tables),
        *_removed(tables),
        *_to_redo(tables),
        *_schemes(tables),
    ]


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


def _duplicates(tables: Tables) -> list[str]:
    pairs = {
        f"{file} (the same picture as {original})": None
        for name in ("smears", "stage_frequencies")
        if "duplicate_of" in (table := tables.get(name, pd.DataFrame()))
        for file, original in table[["file", "duplicate_of"]].dropna().itertuples(index=False)
    }
    advice = "Take out the wrong one of each pair" + Remedy(" with `gonadia remove`") + "."
    return [f"Duplicates, which count for no animal: {listed(pairs)}. " + advice] if pairs else []


def _days_to_come(tables: Tables) -> list[str]:
    days = tables["days"].date.unique() if "days" in tables else []
    tomorrow = (date.today() + timedelta(1)).isoformat()
    to_come = sorted(day for day in days if calendar_of(day) == "dates" and day > tomorrow)
    return [f"Dated in the future, perhaps by mistake: {listed(to_come)}."] if to_come else []


def _removed(tables: Tables) -> list[str]:
    if "removed" not in tables:
        return []
    kinds = " and ".join(counted(n, str(kind)) for kind, n in tables["removed"].kind.value_counts().items())
    return [f"Removed or replaced, and in no result: {kinds}; see removed.csv."]


def _schemes(tables: Tables) -> list[str]:
    if "comparisons" in tables and has_two_schemes(tables) and SMEAR_JOB not in mixed_jobs(tables):
        return ["In the comparisons metestrus counts as diestrus, since the images were given three stages."]
    return []


def _to_redo(tables: Tables) -> list[str]:
    lines: list[str] = []
    for job, rows in tables["to_redo"].groupby("job") if "to_redo" in tables else ():
        is_mixed, noun = job in mixed_jobs(tables), input_type(str(job)).noun
        rows, noun = rows[rows.is_mixed] if is_mixed else rows, noun if noun == job else f"{job} {noun}"
        methods = dict.fromkeys(
            f"gonadia {row['version']}, {row['model']}"
            + f", {row['stages']} stages" * pd.notna(row["stages"])
            for row in rows.to_dict("records")
        )
        how = f"another version, model or scheme ({'; '.join(methods)})"
        if is_mixed:
            lines.append(
                f"Not compared, since {how} analysed {counted(len(rows), noun)}: {listed(rows.file)}. "
                + _REDO
                + " analyses them like the rest; to_redo.csv lists them."
            )
        else:
            lines.append(
                f"The results of {counted(len(rows), noun)} stand, but are from {how} "
                "than new images would get. " + _REDO + " analyses them again."
            )
    return lines
