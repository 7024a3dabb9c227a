"""Smears and their days. A day is as `days.csv` will have it, even before that table is written."""

from fastapi import APIRouter, HTTPException, Response

from gonadia.corrections.corrected_smear import CorrectedSmear
from gonadia.corrections.log import WHOLE_IMAGE
from gonadia.outputs.tables import day_rows, today_rows
from gonadia.sheets.scores import TRANSITION
from gonadia.study.input_files import overlays_of
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Input, Row, Study
from gonadia.web.cards import call_card, call_details, json_rows
from gonadia.web.reader import Reader, key_of
from gonadia.web.routes.context import SIGHTED, App, OpenStudy, Person, reply

router = APIRouter(prefix="/api")
EARLIER_DAYS = 6
HEAT_MAP = ".heat.jpg"


@router.get("/images/{key}/smear")
def smear(app: App, reader: Person, key: str) -> Response:
    with app.open() as study:
        if not isinstance(state := app.image(key), CorrectedSmear):
            raise HTTPException(404, "This image is no smear.")
        details = call_details(state, WHOLE_IMAGE, reader)
        if not reader.blind:
            details |= {
                "cells": study.cells(state.entry, ["x_px", "y_px", "width_px", "type"]).to_numpy().tolist(),
                "heat": overlays_of(study, state.entry).get(HEAT_MAP),
                "days": _recent_days(app, study, state.entry, reader),
            }
        return reply(details)


@router.get("/today", dependencies=[SIGHTED])
def today(app: App) -> Response:
    with app.open() as study:
        rows = days_of(app, study, only_today=True)
    return reply([row | {"fields": [key_of(field.entry) for field in row["fields"]]} for row in rows])


def days_of(
    app: OpenStudy, study: Study, animals: set[str] | None = None, only_today: bool = False
) -> list[Row]:
    """The rows of `days.csv` or `today.csv`, for these animals or for all. `fields` has a day's smears."""
    samples = study.samples()
    fields: dict[tuple[str, str], list[CorrectedSmear]] = {}
    for entry in app.entries.values():
        sample = samples.get(entry.id) if entry.job == SMEAR_JOB else None
        is_wanted = sample and (animals is None or sample.animal in animals)
        if sample and sample.date and is_wanted and isinstance(state := app.state(entry), CorrectedSmear):
            fields.setdefault((sample.animal, sample.date), []).append(state)
    calls = {state.entry.file: state.call for states in fields.values() for state in states}
    table = day_rows(study, list(app.entries.values()), calls)
    table = table if animals is None else table[table.animal.isin(animals)]
    table = today_rows(study, table) if only_today and len(table) else table
    rows = json_rows(table)
    for row in rows:
        row["fields"] = fields.get((row["animal"], row["date"]), [])
        row["flags"] = row["flags"].split(";") if row["flags"] else []
    return rows


def stages_of_days(app: OpenStudy, study: Study, smears: set[int]) -> dict[int, str]:
    """For each of these inputs, the stage of its day, if that day's stage comes from its images alone."""
    animals = {sample.animal for number, sample in study.samples().items() if number in smears}
    days = [day for day in days_of(app, study, animals) if day["source"] == "images" and not day[TRANSITION]]
    return {field.entry.id: day["stage"] for day in days for field in day["fields"]}


def _recent_days(app: OpenStudy, study: Study, entry: Input, reader: Reader) -> list[Row]:
    """The smear's day and those before it, the latest first, each with its stage and its fields."""
    if (sample := study.samples().get(entry.id)) is None or not sample.date:
        return []
    days = days_of(app, study, {sample.animal})
    today = next(day["day_index"] for day in days if day["date"] == sample.date)
    earlier = sorted((day for day in days if day["day_index"] <= today), key=lambda day: -day["day_index"])
    return [
        {name: day[name] for name in ("date", "stage", "confidence", "flags", "source", "reviewed")}
        | {
            "days_before": today - day["day_index"],
            "fields": [call_card(field, WHOLE_IMAGE, reader) for field in day["fields"]],
        }
        for day in earlier[: EARLIER_DAYS + 1]
    ]
