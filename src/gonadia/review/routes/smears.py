"""A smear, with its cells and its animal's earlier days."""

from fastapi import APIRouter, Response

from gonadia.analysis.calendar import day_indices
from gonadia.corrections.corrected_smear import CorrectedSmear
from gonadia.corrections.log import WHOLE_IMAGE
from gonadia.review.cards import call_card, call_details
from gonadia.review.reader import Reader
from gonadia.review.routes.context import App, Launch, Person, reply
from gonadia.review.session import Unknown
from gonadia.study.animals import stored_scores
from gonadia.study.store import Input, Row, Study

router = APIRouter()
EARLIER_DAYS = 6


@router.get("/api/images/{key}/smear")
def smear(app: App, reader: Person, key: str) -> Response:
    with app.desk.open() as study:
        entry = app.desk.entry(key)
        if not isinstance(state := app.desk.state(entry), CorrectedSmear):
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
    """The smear's day and those before it, the latest first, with their other fields and scores by eye."""
    samples = study.samples()
    if (own := samples.get(entry.id)) is None or not own.date:
        return []
    fields: dict[str, list[Input]] = {}
    for other in app.desk.entries.values():
        sample = samples.get(other.id)
        if (
            other.is_day_of_cycle
            and other is not entry
            and sample
            and sample.animal == own.animal
            and sample.date
        ):
            fields.setdefault(sample.date, []).append(other)
    by_eye = {
        score.date: score.stage
        for score in stored_scores(study)
        if score.animal == own.animal and score.stage
    }
    index = day_indices([own.date, *fields, *by_eye])
    days = sorted(
        (day for day in {*fields, *by_eye} if index[day] <= index[own.date]), key=lambda day: -index[day]
    )
    return [
        {
            "date": day,
            "days_before": index[own.date] - index[day],
            "by_eye": by_eye.get(day),
            "fields": [
                call_card(app.desk.state(other), WHOLE_IMAGE, reader) for other in fields.get(day, [])
            ],
        }
        for day in days[: EARLIER_DAYS + (own.date in days)]
    ]
