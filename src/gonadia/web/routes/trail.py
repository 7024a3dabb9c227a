"""Write to the audit trail, and read it."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from gonadia.corrections.log import LABEL, last_standing, last_undo, rows_of_step
from gonadia.corrections.steps import record
from gonadia.corrections.table import described, status_of
from gonadia.corrections.undoing import undo
from gonadia.errors import GonadiaError
from gonadia.study.store import Row, Study
from gonadia.web.changes import Change, apply, check, on_other_slides
from gonadia.web.days import Days
from gonadia.web.reader import Hidden, Reader
from gonadia.web.routes.context import App, Launch, Person, Sighted, reply
from gonadia.web.session import key_of

router = APIRouter(prefix="/api")
PAGE = 100
Why = Annotated[str, Body(max_length=2000)]


@router.post("/corrections")
def correct(
    app: App,
    reader: Person,
    changes: Annotated[list[Change], Body(min_length=1, max_length=500)],
    why: Why = "",
) -> Response:
    """All of `changes` are stored as one step, or none is."""
    if any(asked.action != "set" or (asked.field or LABEL[asked.kind]) != "stage" for asked in changes):
        reader.must_see()
    with app.session.open() as study:
        for change in changes:
            check(app.session.state(app.session.entry(change.image)), change, reader.blind)
        for change in [change for change in changes if change.kind == "marker" and change.everywhere]:
            state = app.session.state(app.session.entry(change.image))
            changes += on_other_slides(change, state, app.states(state.entry.job))
        day_stages = {} if reader.blind else _day_stages(app, study, changes)
        try:
            with record(
                study, who=reader.who, why=why.strip(), blind=reader.blind, load=app.session.state
            ) as step:
                step.records_new_reasons, step.day_stages = True, day_stages
                for change in changes:
                    applied = apply(step, state := step.state(app.session.entry(change.image)), change)
                    app.publisher.note_change(state)
        except BaseException:
            app.session.doubt_states()
            raise
        neighbours = [f"tubule {number} is {fate}" for number, fate in applied.neighbours.items()]
        answer = {"number": applied.number, "is_new": bool(step.rows), "side_effects": neighbours}
        return reply(answer | {"status": _status(app, study, reader)})


def _day_stages(app: Launch, study: Study, changes: list[Change]) -> dict[int, str]:
    smears = {app.session.entry(change.image).id for change in changes if change.kind == "smear"}
    animals = {own.animal for number, own in study.samples().items() if number in smears} if smears else set()
    return (
        Days.of(app.session, study, min(animals) if len(animals) == 1 else None).stages() if animals else {}
    )


@router.post("/undo")
def take_back(
    app: App, reader: Person, step: Annotated[int, Body(ge=1, lt=2**31)], why: Why = ""
) -> Response:
    """Undo a step. If that was an undo, this is a redo."""
    with app.session.open() as study:
        rows = rows_of_step(study, step)
        if reader.blind and not all(row.blind and row.who == reader.who for row in rows):
            raise Hidden("In blind mode you can undo only your own blind readings.")
        with record(
            study, who=reader.who, why=why.strip(), blind=reader.blind, load=app.session.state
        ) as new:
            undo(study, step, new)
        for entry in app.session.entries.values():
            if entry.id in {row.input for row in rows}:
                app.publisher.note_change(app.session.state(entry))
        return reply({"status": _status(app, study, reader)})


@router.get("/status")
def status(app: App, reader: Person) -> Response:
    with app.session.open() as study:
        return reply(_status(app, study, reader))


@router.post("/publish")
def publish(app: App, reader: Person) -> Response:
    try:
        app.publisher.catch_up()
    except OSError as error:
        raise GonadiaError(
            f"The tables cannot be written: {error.strerror}. Is one open elsewhere?"
        ) from error
    return status(app, reader)


def _status(app: Launch, study: Study, reader: Reader) -> Row:
    """Whether the tables lag, and the steps that this person's Undo and Redo would take back."""
    failure = app.publisher.failure and (
        "The tables cannot be written." if reader.blind else app.publisher.failure
    )
    return {
        "behind": study.db.files_lag,
        "failure": failure,
        "undo": _step(app, study, reader, last_standing(study, reader.who, reader.blind)),
        "redo": _step(app, study, reader, last_undo(study, reader.who, reader.blind)),
    }


def _step(app: Launch, study: Study, reader: Reader, step: int) -> Row | None:
    rows = rows_of_step(study, step)
    entry = next(
        (entry for entry in app.session.entries.values() if rows and entry.id == rows[0].input), None
    )
    if not entry:
        return None
    first, things = rows[0], {(row.input, row.kind, row.number) for row in rows}
    name = f"{first.kind} {first.number}" if first.kind in ("tubule", "cell") else first.kind
    what = f"{len(things)} {first.kind}s" if len(things) > 1 else f"{name} of {reader.label(entry)}"
    return {"step": step, "what": what, "image": key_of(entry), "kind": first.kind, "number": first.number}


@router.get("/trail")
def trail(
    app: App, reader: Sighted, unmatched: bool = False, offset: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """The newest first."""
    with app.session.open():
        rows = [
            (state, row)
            for entry in app.session.entries.values()
            for state in [app.session.state(entry)]
            for row in state.log
        ]
        lost = [pair for pair in rows if status_of(*pair) == "unmatched"]
        rows = sorted(lost if unmatched else rows, key=lambda pair: -pair[1].id)
        page = [
            described(state, row)
            | {"image": key_of(state.entry), "kind": row.kind, "number": state.standing.get(row.id)}
            for state, row in rows[offset : offset + PAGE]
        ]
    return reply({"total": len(rows), "unmatched": len(lost), "page": PAGE, "rows": page})
