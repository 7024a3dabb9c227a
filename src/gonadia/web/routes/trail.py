"""Write to the audit trail, and read it."""

from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Response

from gonadia.corrections.log import FINDING, last_standing, last_undo, rows_of_step
from gonadia.corrections.table import described, status_of
from gonadia.corrections.undoing import undo
from gonadia.study.store import Row, Study
from gonadia.web.changes import Change, apply, check, on_other_slides
from gonadia.web.reader import Reader, key_of
from gonadia.web.routes.context import App, Offset, OpenStudy, Person, Sighted, Words, reply
from gonadia.web.routes.smears import stages_of_days

router = APIRouter(prefix="/api")
PAGE = 100


@router.post("/corrections")
def correct(
    app: App,
    reader: Person,
    changes: Annotated[list[Change], Body(min_length=1, max_length=500)],
    why: Words = "",
) -> Response:
    """Store all of `changes` as one step of the audit trail. If one is refused, none is stored."""
    with app.open() as study:
        for change in changes:
            check(app.image(change.image), change, reader)
        for change in [change for change in changes if change.kind == "marker" and change.everywhere]:
            state = app.image(change.image)
            changes += on_other_slides(change, state, app.slides(state.entry.job))
        smears = {app.entry(change.image).id for change in changes if change.kind == "smear"}
        day_stages = stages_of_days(app, study, smears) if smears and not reader.blind else {}
        with app.recording(reader, why.strip()) as step:
            step.records_new_reasons, step.day_stages = True, day_stages
            for change in changes:
                number, side_effects = apply(study, step, app.entry(change.image), change)
        answer = {"number": number, "is_new": bool(step.rows), "side_effects": side_effects}
        return reply(answer | {"status": _status(app, study, reader)})


@router.post("/undo")
def take_back(
    app: App, reader: Person, step: Annotated[int, Body(ge=1, lt=2**31)], why: Words = ""
) -> Response:
    """Undo a step. If that was an undo, this is a redo."""
    with app.open() as study:
        rows = rows_of_step(study, step)
        if not all(map(reader.may_see, rows)):
            raise HTTPException(403, "In blind mode you can undo only what you did blind.")
        with app.recording(reader, why.strip()) as new:
            undo(study, step, new)
        return reply({"status": _status(app, study, reader)})


@router.get("/status")
def status(app: App, reader: Person) -> Response:
    with app.open() as study:
        return reply(_status(app, study, reader))


@router.post("/publish")
def publish(app: App, reader: Person) -> Response:
    app.catch_up()
    return status(app, reader)


def _status(app: OpenStudy, study: Study, reader: Reader) -> Row:
    """Whether the tables lag, and the steps that this person's Undo and Redo would take back."""
    failure = app.failure and ("The tables cannot be written." if reader.blind else app.failure)
    return {
        "behind": study.db.files_lag,
        "failure": failure,
        "undo": _step(app, study, reader, last_standing(study, reader.who, reader.blind)),
        "redo": _step(app, study, reader, last_undo(study, reader.who, reader.blind)),
    }


def _step(app: OpenStudy, study: Study, reader: Reader, step: int) -> Row | None:
    """What a step changed, in words. None if its image is no longer in the study."""
    rows = rows_of_step(study, step)
    for entry in (entry for entry in app.entries.values() if rows and entry.id == rows[0].input):
        kind, number = rows[0].kind, rows[0].number
        count = len({(row.input, row.number) for row in rows if row.kind == kind})
        name = f"{kind} {number}" if kind in ("tubule", "cell") else f"a {kind}" if kind == FINDING else kind
        what = f"{count} {kind}s" if count > 1 and kind != FINDING else f"{name} of {reader.label(entry)}"
        return {"step": step, "what": what, "image": key_of(entry), "kind": kind, "number": number}
    return None


@router.get("/trail")
def trail(app: App, reader: Sighted, unmatched: bool = False, offset: Offset = 0) -> Response:
    """One page of the audit trail, with the newest row first."""
    with app.open():
        rows = [(state, row) for state in map(app.state, app.entries.values()) for row in state.log]
        lost = [pair for pair in rows if status_of(*pair) == "unmatched"]
        rows = sorted(lost if unmatched else rows, key=lambda pair: -pair[1].id)
        page = [
            described(state, row)
            | {"image": key_of(state.entry), "kind": row.kind, "number": state.standing.get(row.id)}
            for state, row in rows[offset : offset + PAGE]
        ]
    return reply({"total": len(rows), "unmatched": len(lost), "page": PAGE, "rows": page})
