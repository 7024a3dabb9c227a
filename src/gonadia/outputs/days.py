"""One call per animal and day, from the pool of its fields or from a score by eye."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import time

import pandas as pd

from gonadia.analysis.calendar import day_indices
from gonadia.analysis.cycles import OUT_OF_ORDER, out_of_order, series_of
from gonadia.analysis.rules import Rules
from gonadia.outputs.call_rows import DAY_DECISION
from gonadia.sheets.dates import time_of_day
from gonadia.sheets.scores import TRANSITION, Score
from gonadia.smear.call import CLOSE_CALL, FEW_CELLS
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import UNSCORABLE
from gonadia.study.animals import natural
from gonadia.study.design import Period, periods_by_day
from gonadia.study.store import Row

NO_FIELD = "no-field"
SMEARS_APART_MINUTES = 120  # fields that follow each other sooner are of one smear
_WITHOUT_COLON = re.compile(r"^(\d\d?)[-._h]?(\d\d)(?:[-._]?\d\d)?(?= ?(?:[ap]m)?$)", re.IGNORECASE)


def day_table(
    smears: pd.DataFrame,
    scores: Sequence[Score],
    groups: Mapping[str, str | None],
    periods: Sequence[Period],
    rules: Rules,
) -> pd.DataFrame:
    """A row per animal and day. If no `periods` are given, those that the sheets name are used."""
    probabilities = [column for column in smears.columns if column.startswith("p_")]
    fields = defaultdict(list)
    smears = smears.dropna(subset=["animal", "date"]).fillna(dict.fromkeys([*CELL_TYPES, *probabilities], 0))
    for field in smears.to_dict("records"):
        fields[field["animal"], field["date"]].append(field)
    days = {key: _from_images(own, probabilities) for key, own in fields.items()}
    for score in (score for score in scores if score.stage):
        days[score.animal, score.date] = _by_eye(score, days.get((score.animal, score.date), {}))
    index = day_indices([*(day for _, day in days), *(score.date for score in scores)])
    in_period = periods_by_day(periods, index)
    rows: list[Row] = []
    for animal, day in sorted(days, key=lambda key: (natural(key[0]), key[0], index[key[1]])):
        row = days[animal, day] | {"animal": animal, "date": day, "day_index": index[day]}
        period = in_period.get(day) if periods else row["period"]
        rows.append(row | {"group": groups[animal], "period": period})
    columns = [
        *("animal", "date", "stage", *probabilities, "confidence", "needs_review", "flags", "n_fields"),
        *(*CELL_TYPES, "group", "period", "day_index", "source", "reviewed", TRANSITION),
    ]
    kinds = dict.fromkeys([*CELL_TYPES, "n_fields"], "Int64") | {"reviewed": "bool", "confidence": "float"}
    table = pd.DataFrame(rows, columns=columns).astype(kinds)
    transitional = series_of(table[table[TRANSITION].notna()])
    series = series_of(table)
    astray = {(name, day) for name in series for day in out_of_order(series[name], rules, transitional[name])}
    flags = [row["flags"] + [OUT_OF_ORDER] * ((row["animal"], row["day_index"]) in astray) for row in rows]
    table["flags"] = pd.Series(map(";".join, flags), dtype=str)
    return table.assign(needs_review=(table["flags"] != "") & ~table.reviewed)


def _from_images(fields: list[Row], probabilities: list[str]) -> Row:
    """The day has the stage of its first smear. If a later smear has another, the day is a transition."""
    smears = [_pooled(own, probabilities) for own in _by_smear(fields)]
    if not (staged := [smear for smear in smears if smear["stage"] != UNSCORABLE]):
        return _pooled(fields, probabilities)
    first = staged[0]
    later = next((smear["stage"] for smear in staged if smear["stage"] != first["stage"]), None)
    return first | {TRANSITION: later and f"{first['stage']}/{later}"}


def _by_smear(fields: list[Row]) -> list[list[Row]]:
    """The fields of each smear of one day, the earliest first."""
    smears: list[list[Row]] = []
    before = 0
    for field in sorted(fields, key=_minute):
        if not smears or _minute(field) - before >= SMEARS_APART_MINUTES:
            smears.append([])
        smears[-1].append(field)
        before = _minute(field)
    return smears


def _minute(field: Row) -> int:
    """A field without a time counts as taken at noon. File names have `0830` or `08-30` for `08:30`."""
    text = field["time"] if isinstance(field.get("time"), str) else ""
    at = time_of_day(_WITHOUT_COLON.sub(r"\1:\2", text)) or time(12)
    return 60 * at.hour + at.minute


def _pooled(fields: list[Row], probabilities: list[str]) -> Row:
    """One call from several fields, each weighted by its cells. Unscorable fields are left out.

    If a person has decided the day's stage, that stage is used.
    """
    scored = [field for field in fields if field["stage"] != UNSCORABLE]
    reviewed = [field for field in scored if field["reviewed"]]
    period = next((field["period"] for field in fields if isinstance(field.get("period"), str)), None)
    row = {"n_fields": len(scored), "source": "images", "period": period}
    if not scored:
        is_reviewed = all(field["reviewed"] for field in fields)
        reasons = {flag for field in fields for flag in field["flags"].split(";") if flag}
        return row | {"stage": UNSCORABLE, "flags": [NO_FIELD, *sorted(reasons)], "reviewed": is_reviewed}
    counts = {name: sum(field[name] for field in scored) for name in CELL_TYPES}
    modelled = [field for field in scored if pd.notna(field["confidence"])]
    cells = sum(map(_cells, modelled))
    pooled = {
        column: round(sum(_cells(field) * field[column] for field in modelled) / cells, 4)
        for column in (probabilities if modelled else [])
    }
    by_model = {column.removeprefix("p_"): p for column, p in pooled.items()}
    model_stage = max(by_model, key=by_model.__getitem__, default=None)
    seen = {field["stage"] for field in reviewed}
    latest = max(scored, key=lambda field: field[DAY_DECISION])
    is_unanimous = len(seen) == 1 and len(reviewed) == len(scored)
    is_decided = bool(latest[DAY_DECISION]) or is_unanimous or not model_stage
    stage = latest["stage"] if is_decided else model_stage
    is_checked = stage in seen  # a person has seen a field of the day's stage
    # The day takes a field's flag only if all of its fields have it.
    shared = set.intersection(*(set(field["flags"].split(";")) for field in scored)) - {""}
    doubts = {
        "close-call": not is_checked and (max(by_model.values()) < CLOSE_CALL or "close-call" in shared),
        "few-cells": not is_checked and cells <= FEW_CELLS,
        "fields-disagree": len({field["stage"] for field in scored}) > 1,
    }
    return (row | pooled | counts) | {
        "stage": stage,
        "confidence": max(pooled.values(), default=None) if stage == model_stage else None,
        "flags": [flag for flag, raised in doubts.items() if raised]
        + sorted(() if is_checked else shared - set(doubts)),
        "reviewed": is_decided or seen == {stage},
    }


def _by_eye(score: Score, from_images: Row) -> Row:
    """The person's score holds. Three-stage images that say diestrus agree with a metestrus."""
    alike = {score.stage, UNSCORABLE, "diestrus" if score.stage == "metestrus" else None}
    seen = (from_images.get(TRANSITION) or from_images.get("stage", UNSCORABLE)).split("/")
    return from_images | {
        "stage": score.stage,
        "confidence": from_images.get("confidence") if from_images.get("stage") == score.stage else None,
        "flags": ["images-differ"] * alike.isdisjoint(seen),
        "period": score.other.get("period") or from_images.get("period"),
        "source": "eye",
        TRANSITION: score.other.get(TRANSITION) or None,
        "reviewed": True,
    }


def _cells(field: Row) -> float:
    return max(1, sum(field[name] for name in CELL_TYPES))
