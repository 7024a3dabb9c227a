"""Calls from across the study: the queue, a random sample, galleries, and one stage of an animal."""

from typing import Annotated, Literal

import pandas as pd
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, NonNegativeInt

from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.reviewed import tubules_of
from gonadia.study.records import input_type
from gonadia.web.cards import call_card, cell_cards, cell_rings
from gonadia.web.queue import doubt, is_doubtful, queue_order
from gonadia.web.routes.context import App, Offset, Person, Sighted, reply
from gonadia.web.routes.smears import days_of
from gonadia.web.sampling import blind_sample, counted_calls, shuffled

router = APIRouter(prefix="/api")
QUEUE_LENGTH, GALLERY_PAGE, STAGE_PAGE = 200, 42, 6


class Gallery(BaseModel):
    """Which page of which gallery to show. An empty `image` stands for all of the job's."""

    call: str
    job: str = ""
    image: str = ""
    reviewed: bool = False
    order: Literal["doubt", "random"] = "doubt"
    offset: NonNegativeInt = 0


@router.get("/queue")
def queue(app: App, reader: Sighted, job: str) -> Response:
    """The unreviewed calls, with the doubtful ones first. A smear also has its unreviewed day's flags."""
    with app.open() as study:
        found = [item for item in counted_calls(app.states(job)) if not item[2].reviewed]
        days = days_of(app, study) if input_type(job).is_day_of_cycle else []
        of_day = {field: day["flags"] for day in days if day["needs_review"] for field in day["fields"]}
        probabilities = [call.probabilities for *_, call in found]
        flags = [list(dict.fromkeys([*call.flags, *of_day.get(state, [])])) for state, _, call in found]
        cards = [
            call_card(*found[index][:2], reader) | {"flags": flags[index]}
            for index in queue_order(probabilities, flags)[:QUEUE_LENGTH]
        ]
    return reply(
        {"total": len(found), "doubtful": sum(map(is_doubtful, probabilities, flags)), "cards": cards}
    )


@router.get("/sample")
def sample(
    app: App,
    reader: Person,
    job: str,
    size: Annotated[int, Query(ge=1, le=2000)],
    seed: Annotated[int, Query(ge=-(2**62), le=2**62)],
) -> Response:
    with app.open() as study:
        states = app.states(job)
        members, about = blind_sample(study, states, job, size, seed)
        cards = [call_card(*member, reader) for member in members]
        return reply(about | {"total_now": len(counted_calls(states)), "cards": cards})


@router.get("/gallery/calls")
def call_gallery(app: App, reader: Sighted, asked: Annotated[Gallery, Query()]) -> Response:
    with app.open():
        calls = counted_calls([app.image(asked.image)] if asked.image else app.states(asked.job))
        found = shuffled(
            [own for own in calls if (own[2].stage, own[2].reviewed) == (asked.call, asked.reviewed)]
        )
        if asked.order == "doubt":
            found.sort(key=lambda item: -doubt(item[2].probabilities, item[2].flags))
        cards = [call_card(*item[:2], reader) for item in found[asked.offset :][:GALLERY_PAGE]]
    return reply({"total": len(found), "page": GALLERY_PAGE, "cards": cards})


@router.get("/gallery/cells")
def cell_gallery(app: App, reader: Sighted, asked: Annotated[Gallery, Query()]) -> Response:
    with app.slide(asked.image, with_nuclei=True) as state:
        cells, counted = state.cells.table(), [number for _, number, _ in counted_calls([state])]
        cells = cells[
            (cells["type"] == asked.call) & (cells.reviewed == asked.reviewed) & cells.tubule.isin(counted)
        ]
        rank = cells.confidence if asked.order == "doubt" else cells.cell * 2654435761 % 2**32
        page = cells.loc[rank.sort_values(kind="stable").index[asked.offset :][:GALLERY_PAGE]]
        return reply({"total": len(cells), "page": GALLERY_PAGE, "cards": cell_cards(state, page, reader)})


@router.get("/stage")
def at_stage(
    app: App, reader: Sighted, images: str, stage: str, type: str = "", offset: Offset = 0
) -> Response:
    """These slides' tubules at one stage, with their cells of `type`. The means are of whole tubules."""
    found, cards = [], []
    with app.open():
        for state in (app.image(key) for key in images.split(",")):
            if isinstance(state, CorrectedSlide) and state.entry.has_nuclei:
                calls = [call for call in tubules_of(state) if call.stage == stage and not call.excluded]
                found += [(state, call.tubule, call) for call in calls]
        found = sorted(shuffled(found), key=lambda item: item[2].touches_edge)
        for state, number, _ in found[offset : offset + STAGE_PAGE]:
            cells = state.cells.of_tubule(number)
            cards.append(
                call_card(state, number, reader) | {"picked": cell_rings(state, cells[cells["type"] == type])}
            )
    whole = pd.DataFrame([call.counts for *_, call in found if call.counts and not call.touches_edge])
    page = {"total": len(found), "page": STAGE_PAGE, "cards": cards}
    return reply(page | {"whole": len(whole), "means": whole.mean().to_dict()})
