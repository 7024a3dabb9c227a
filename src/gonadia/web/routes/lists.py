"""Calls from across the study: the queue, a random sample, galleries, and one stage of an animal."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.reviewed import tubules_of
from gonadia.study.records import input_type
from gonadia.web.cards import call_card, cell_cards, cell_rings
from gonadia.web.days import Days
from gonadia.web.queue import doubt, is_doubtful, queue_order
from gonadia.web.routes.context import App, Person, Sighted, reply
from gonadia.web.sampling import blind_sample, counted_calls, shuffled

router = APIRouter(prefix="/api")
QUEUE_LENGTH, GALLERY_PAGE, STAGE_PAGE = 200, 42, 6
STAGE_FRAME_UM = 280
Offset = Annotated[int, Query(ge=0)]
Order = Literal["doubt", "random"]


@router.get("/queue")
def queue(app: App, reader: Sighted, job: str) -> Response:
    """A smear also has the flags of its day, until that is reviewed. `doubtful` calls come first."""
    with app.session.open() as study:
        found = [item for item in counted_calls(app.states(job)) if not item[2].reviewed]
        days = Days.of(app.session, study).rows() if input_type(job).is_day_of_cycle else []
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
    with app.session.open() as study:
        states = app.states(job)
        drawn = blind_sample(study, states, job, size, seed)
        about = {"total": drawn.population, "drawn": drawn.drawn, "lost": drawn.lost}
        cards = [call_card(*member, reader) for member in drawn.members]
        return reply(about | {"total_now": len(counted_calls(states)), "cards": cards})


@router.get("/gallery/calls")
def call_gallery(
    app: App,
    reader: Sighted,
    job: str,
    call: str,
    image: str = "",
    reviewed: bool = False,
    order: Order = "doubt",
    offset: Offset = 0,
) -> Response:
    with app.session.open():
        states = [app.session.state(app.session.entry(image))] if image else app.states(job)
        found = shuffled(
            [item for item in counted_calls(states) if (item[2].stage, item[2].reviewed) == (call, reviewed)]
        )
        if order == "doubt":
            found.sort(key=lambda item: -doubt(item[2].probabilities, item[2].flags))
        cards = [call_card(*item[:2], reader) for item in found[offset : offset + GALLERY_PAGE]]
    return reply({"total": len(found), "page": GALLERY_PAGE, "cards": cards})


@router.get("/gallery/cells")
def cell_gallery(
    app: App,
    reader: Sighted,
    image: str,
    call: str,
    reviewed: bool = False,
    order: Order = "doubt",
    offset: Offset = 0,
) -> Response:
    with app.slide(image, with_nuclei=True) as state:
        cells, counted = state.cells.table(), [number for _, number, _ in counted_calls([state])]
        cells = cells[(cells["type"] == call) & (cells.reviewed == reviewed) & cells.tubule.isin(counted)]
        rank = cells.confidence if order == "doubt" else cells.cell * 2654435761 % 2**32
        page = cells.loc[rank.sort_values(kind="stable").index[offset : offset + GALLERY_PAGE]]
        return reply({"total": len(cells), "page": GALLERY_PAGE, "cards": cell_cards(state, page, reader)})


@router.get("/stage")
def at_stage(
    app: App, reader: Sighted, images: str, stage: str, type: str = "", offset: Offset = 0
) -> Response:
    """Tubules of these slides in a random order, with their cells of `type`, and the mean of whole ones."""
    found, cards = [], []
    with app.session.open():
        for state in (app.session.state(app.session.entry(key)) for key in images.split(",")):
            if isinstance(state, CorrectedSlide) and state.entry.has_nuclei:
                calls = [call for call in tubules_of(state) if call.stage == stage and not call.excluded]
                found += [(state, call.tubule, call) for call in calls]
        found = sorted(shuffled(found), key=lambda item: item[2].touches_edge)
        for state, number, _ in found[offset : offset + STAGE_PAGE]:
            cells = state.cells.of_tubule(number)
            card = call_card(state, number, reader)
            card["frame"][2] = round(STAGE_FRAME_UM / state.model.um_per_px)
            cards.append(card | {"picked": cell_rings(state, cells[cells["type"] == type])})
    whole = [call.counts for *_, call in found if call.counts and not call.touches_edge]
    means = {
        name: sum(item.get(name, 0) for item in whole) / len(whole) for name in (whole[0] if whole else ())
    }
    page = {"total": len(found), "page": STAGE_PAGE, "cards": cards, "frame_um": STAGE_FRAME_UM}
    return reply(page | {"whole": len(whole), "means": means})
