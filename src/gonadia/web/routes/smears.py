"""A smear, with its cells and its animal's earlier days."""

from fastapi import APIRouter, Response

from gonadia.corrections.corrected_smear import CorrectedSmear
from gonadia.corrections.log import WHOLE_IMAGE
from gonadia.study.store import Input, Row, Study
from gonadia.web.cards import call_card, call_details
from gonadia.web.days import Days
from gonadia.web.reader import Reader
from gonadia.web.routes.context import App, Launch, Person, reply
from gonadia.web.session import Unknown

router = APIRouter()
EARLIER_DAYS = 6


@router.get("/api/images/{key}/smear")
def smear(app: App, reader: Person, key: str) -> Response:
    with app.session.open() as study:
        entry = app.session.entry(key)
        if not isinstance(state := app.session.state(entry), CorrectedSmear):
            raise Unknown("This image is no smear.")
        details = call_details(state, WHOLE_IMAGE, reader)
        if not reader.blind:
            details |= {
                "cells": state.read_cells()[["x_px", "y_px", "width_px", "type"]].to_numpy().tolist(),
                "has_heat": any(output.endswith(".heat.jpg") for output in entry.outputs),
                "days": _days(app, study, entry, reader),
            }
        return reply(details)


def _days(app: Launch, study: Study, entry: Input, reader: Reader) -> list[Row]:
    """The smear's day and those before it, the latest first, each with its stage and its fields."""
    if (sample := study.samples().get(entry.id)) is None or not sample.date:
        return []
    days = Days.of(app.session, study, sample.animal).rows()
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
