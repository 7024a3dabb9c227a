"""Calls from across the study: the queue, a random sample, galleries, and one stage of an animal."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

from fastapi import APIRouter, Query, Response

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.reviewed import tubules_of
from gonadia.review.cards import call_card, cell_cards, cell_rings
from gonadia.review.queue import doubt, queue_order
from gonadia.review.routes.context import App, Person, Sighted, reply
from gonadia.review.session import key_of
from gonadia.study.records import StageCall

router = APIRouter(prefix="/api")
QUEUE_LENGTH, GALLERY_PAGE, STAGE_PAGE = 200, 42, 6
STAGE_FRAME_UM = 280
Offset = Annotated[int, Query(ge=0)]
Order = Literal["doubt", "random"]
Found = tuple[CorrectedImage, int, StageCall]  # a call, with its input and its number
AnyFound = TypeVar("AnyFound", bound=Found)


def _counted(states: Sequence[CorrectedImage]) -> list[Found]:
    """The calls that the tables count. A slide that shows no nuclei cannot be staged by eye either."""
    return [
        (state, number, call)
        for state in states
        if state.entry.has_nuclei or not isinstance(state, CorrectedSlide)
        for number, call in state.calls()
        if not call.excluded
    ]


def _shuffled(found: list[AnyFound], seed: int = 0) -> list[AnyFound]:
    """A call's place depends on no other call, so a sample stays the same while it is scored."""
    return sorted(
        found, key=lambda own: hashlib.sha256(f"{seed}:{key_of(own[0].entry)}:{own[1]}".encode()).digest()
    )


@router.get("/queue")
def queue(app: App, reader: Sighted, job: str) -> Response:
    with app.desk.open():
        found = [own for own in _counted(app.states(job)) if not own[2].reviewed]
        order = queue_order([call.probabilities for *_, call in found], [call.flags for *_, call in found])
        cards = [call_card(*found[index][:2], reader) for index in order[:QUEUE_LENGTH]]
    return reply({"total": len(found), "cards": cards})


@router.get("/sample")
def sample(
    app: App, reader: Person, job: str, size: Annotated[int, Query(ge=1, le=2000)], seed: int
) -> Response:
    """Every counted call is as likely to be drawn, whatever the model or any person made of it."""
    with app.desk.open():
        found = _shuffled(_counted(app.states(job)), seed)
        return reply({"total": len(found), "cards": [call_card(*own[:2], reader) for own in found[:size]]})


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
    with app.desk.open():
        states = [app.desk.state(app.desk.entry(image))] if image else app.states(job)
        found = _shuffled(
            [own for own in _counted(states) if (own[2].stage, own[2].reviewed) == (call, reviewed)]
        )
        if order == "doubt":
            found.sort(key=lambda own: -doubt(own[2].probabilities, own[2].flags))
        cards = [call_card(*own[:2], reader) for own in found[offset : offset + GALLERY_PAGE]]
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
        cells, counted = state.cells.table(), [number for _, number, _ in _counted([state])]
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
    with app.desk.open():
        for state in (app.desk.state(app.desk.entry(key)) for key in images.split(",")):
            if isinstance(state, CorrectedSlide) and state.entry.has_nuclei:
                calls = [call for call in tubules_of(state) if call.stage == stage and not call.excluded]
                found += [(state, call.tubule, call) for call in calls]
        found = sorted(_shuffled(found), key=lambda own: own[2].touches_edge)
        for state, number, _ in found[offset : offset + STAGE_PAGE]:
            cells = state.cells.of_tubule(number)
            card = call_card(state, number, reader)
            card["frame"][2] = round(STAGE_FRAME_UM / state.model.um_per_px)
            cards.append(card | {"picked": cell_rings(state, cells[cells["type"] == type])})
    whole = [call.counts for *_, call in found if call.counts and not call.touches_edge]
    means = {
        name: sum(own.get(name, 0) for own in whole) / len(whole) for name in (whole[0] if whole else ())
    }
    page = {"total": len(found), "page": STAGE_PAGE, "cards": cards, "frame_um": STAGE_FRAME_UM}
    return reply(page | {"whole": len(whole), "means": means})
