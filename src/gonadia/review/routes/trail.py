"""Write to the audit trail, and read it."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from gonadia.corrections.log import LABEL, last_standing, rows_of_step
from gonadia.corrections.steps import record, undo
from gonadia.corrections.table import described, status_of
from gonadia.errors import GonadiaError
from gonadia.review.changes import Change, apply, check
from gonadia.review.reader import Hidden, Reader
from gonadia.review.routes.context import App, Launch, Person, Sighted, reply
from gonadia.review.session import key_of
from gonadia.study.store import Row, Study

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
    if any(own.action != "set" or (own.field or LABEL[own.kind]) != "stage" for own in changes):
        reader.must_see()
    with app.desk.open() as study:
        for change in changes:
            check(app.desk.state(app.desk.entry(change.image)), change)
        try:
            with record(
                study, who=reader.who, why=why.strip(), blind=reader.blind, load=app.desk.state
            ) as step:
                for change in changes:
                    number = apply(step, state := step.state(app.desk.entry(change.image)), change)
                    app.publisher.note_change(state)
        except BaseException:
            app.desk.doubt_states()
            raise
        return reply({"number": number, "status": _status(app, study, reader)})


@router.post("/undo")
def take_back(
    app: App, reader: Person, step: Annotated[int, Body(ge=1, lt=2**31)], why: Why = ""
) -> Response:
    with app.desk.open() as study:
        rows = rows_of_step(study, step)
        if reader.blind and not all(row.blind and row.who == reader.who for row in rows):
            raise Hidden("In blind mode you can undo only your own blind readings.")
        with record(study, who=reader.who, why=why.strip(), blind=reader.blind, load=app.desk.state) as new:
            undo(study, step, new)
        for entry in app.desk.entries.values():
            if entry.id in {row.input for row in rows}:
                app.publisher.note_change(app.desk.state(entry))
        return reply({"status": _status(app, study, reader)})


@router.get("/status")
def status(app: App, reader: Person) -> Response:
    with app.desk.open() as study:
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
    """Whether the tables lag, and the step that this person's Undo would take back."""
    rows, last = rows_of_step(study, last_standing(study, reader.who, reader.blind)), None
    if rows:
        entry = next(entry for entry in app.desk.entries.values() if entry.id == rows[0].input)
        first, things = rows[0], {(row.input, row.kind, row.number) for row in rows}
        name = first.kind + f" {first.number}" * (first.kind in ("tubule", "cell"))
        what = f"{len(things)} {first.kind}s" if len(things) > 1 else f"{name} of {reader.label(entry)}"
        last = {
            "step": first.step,
            "what": what,
            "image": key_of(entry),
            "kind": first.kind,
            "number": first.number,
        }
    failure = app.publisher.failure and (
        "The tables cannot be written." if reader.blind else app.publisher.failure
    )
    return {"behind": app.publisher.is_behind(study), "failure": failure, "undo": last}


@router.get("/trail")
def trail(
    app: App, reader: Sighted, unmatched: bool = False, offset: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """The newest first."""
    with app.desk.open():
        rows = [
            (state, row)
            for entry in app.desk.entries.values()
            for state in [app.desk.state(entry)]
            for row in state.log
        ]
        lost = [own for own in rows if status_of(*own) == "unmatched"]
        rows = sorted(lost if unmatched else rows, key=lambda own: -own[1].id)
        page = [
            described(state, row)
            | {"image": key_of(state.entry), "kind": row.kind, "number": state.standing.get(row.id)}
            for state, row in rows[offset : offset + PAGE]
        ]
    return reply({"total": len(rows), "unmatched": len(lost), "page": PAGE, "rows": page})
