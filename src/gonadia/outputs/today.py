"""Each animal on the study's latest day, with what a lab needs to choose whom to mate."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from gonadia.analysis.calendar import calendar_of
from gonadia.analysis.cycles import series_of, stages_of
from gonadia.analysis.forecast import UNTESTED_SPECIES, Forecast, shipped_table
from gonadia.analysis.onsets import days_in_stage
from gonadia.analysis.rules import CYCLE
from gonadia.sheets.scores import TRANSITION
from gonadia.smear.call import OBSTACLES
from gonadia.smear.stage import UNSCORABLE
from gonadia.study.store import Row

POSSIBLY = 0.25  # the probability of proestrus from which an animal of another stage is possibly in it
_COLUMNS = [
    *("animal", "group", "date", "stage", "confidence", "flags", "status", "last_date", "note"),
    *("p_proestrus", "p_proestrus_tomorrow", "stage_yesterday", "days_in_stage", "mating_order"),
    "forecast_table",
]


def today_table(days: pd.DataFrame, groups: Mapping[str, str | None], species: str) -> pd.DataFrame:
    """`status` is `scored`, `doubtful`, `retake` or `missing`."""
    records = days.sort_values("day_index", kind="stable").to_dict("records")
    today = {calendar_of(row["date"]): row for row in records}
    latest = {row["animal"]: row for row in records}
    series, p_proestrus = series_of(days), defaultdict[str, dict[int, float]](dict)
    for row in (row for row in records if row["stage"] != UNSCORABLE):
        p_proestrus[row["animal"]][row["day_index"]] = _probabilities(row).get("proestrus", 0)
    forecast = Forecast(shipped_table(species, len(stages_of(days))), series, p_proestrus)
    rows = []
    for animal, group in groups.items():
        last, own = latest.get(animal, {}), series[animal]
        date, day = (today[calendar_of((last or records[-1])["date"])][key] for key in ("date", "day_index"))
        if last.get("date") != date:
            row = {"status": "missing"}
        elif last["stage"] == UNSCORABLE:
            row = last | {"status": "retake", "note": retake_note(last["flags"])}
        else:
            row = last | {
                "status": "doubtful" if last["needs_review"] else "scored",
                "note": _note(last, p_proestrus[animal][day]),
                "p_proestrus": p_proestrus[animal][day],
                "p_proestrus_tomorrow": round(forecast.after(animal, day, _probabilities(last)), 4),
                "days_in_stage": days_in_stage(own, day),
                "forecast_table": species + ", untested" * (species in UNTESTED_SPECIES),
            }
        about = {"animal": animal, "group": group, "date": date, "last_date": last.get("date")}
        rows.append(row | about | {"stage_yesterday": own.get(day - 1)})
    for place, row in enumerate(sorted((row for row in rows if "days_in_stage" in row), key=_urgency), 1):
        row["mating_order"] = place
    kinds = {"days_in_stage": "Int64", "mating_order": "Int64", "p_proestrus": "float", "note": "object"}
    return pd.DataFrame(rows, columns=_COLUMNS).astype(kinds)


def retake_note(flags: str) -> str:
    """Such as `retake: too blurred to read`. With no obstacle among the flags, a reviewer gave no stage."""
    reasons = [reason for flag, reason in OBSTACLES.items() if flag in flags.split(";")]
    return f"retake: {' and '.join(reasons) or 'a reviewer could not stage it'}"


def _probabilities(day: Row) -> dict[str, float]:
    """The probability of each stage. A stage that a person gave or confirmed is certain."""
    if day["reviewed"] or pd.isna(day["confidence"]):
        return {day["stage"]: 1.0}
    return {stage: day[f"p_{stage}"] for stage in CYCLE if pd.notna(day.get(f"p_{stage}"))}


def _note(day: Row, p_proestrus: float) -> str | None:
    notes = ["possibly proestrus"] * (day["stage"] != "proestrus" and p_proestrus >= POSSIBLY)
    if isinstance(day[TRANSITION], str):
        notes.append(f"turning to {day[TRANSITION].partition('/')[2]}")
    return ", ".join(notes) or None


def _urgency(row: Row) -> tuple[bool, float, float]:
    """First those that are, may be or are coming into proestrus, then the likeliest for tomorrow."""
    p_today = row["p_proestrus"] if row["p_proestrus"] >= POSSIBLY else 0
    is_turning = str(row[TRANSITION]).endswith("/proestrus")
    return not (p_today or is_turning), -p_today, -row["p_proestrus_tomorrow"]
