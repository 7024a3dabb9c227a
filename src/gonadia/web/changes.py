"""The changes that the browser asks for, and what each writes to the audit trail."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal

import shapely
from fastapi import HTTPException
from pydantic import BaseModel, Field, FiniteFloat

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.findings import Finding, record_finding
from gonadia.corrections.log import FINDING, LABEL, READING, Kind
from gonadia.corrections.reshaping import make_room, merge, split
from gonadia.corrections.steps import Step
from gonadia.errors import GonadiaError, input_errors
from gonadia.study.records import Input
from gonadia.study.store import Study
from gonadia.testis.markers import Marker
from gonadia.web.reader import Reader, key_of

Place = Annotated[float, Field(ge=-1e7, le=1e7)]


class Target(BaseModel, extra="forbid"):
    """An object, with the `version` that it had when the browser showed it."""

    number: int = Field(0, ge=0, lt=2**31)
    version: str = ""


class Change(Target):
    """One change. Without a `field`, it sets the stage of a smear or tubule, or the type of a cell."""

    image: str
    kind: Kind
    action: Literal["set", "add", "redraw", "delete", "split", "merge"] = "set"
    field: Literal["stage", "condition", "excluded", "counted", "type", "threshold"] | None = None
    value: bool | FiniteFloat | str | None = None
    points: list[tuple[Place, Place]] = Field([], max_length=5000)
    other: Target | None = None  # the tubule to merge with
    name: str = Field("", max_length=200)  # of a marker
    region: Literal["nucleus", "ring"] = "nucleus"
    everywhere: bool = False  # a marker is also set on the other slides that have its channel
    finding: Finding | None = None  # one to add; on a tubule if `points` has a point in it


def check(state: CorrectedImage, change: Change, reader: Reader) -> None:
    """Refuse what a blind reader may not do, and a change to an object that has changed meanwhile.

    A blind reading depends on no other person's work, so only a new analysis can outdate it.
    """
    if change.kind == FINDING:
        last = state.latest.get((FINDING, change.number, FINDING))
        is_open_to_all = change.action == "add" or (last and reader.may_see(last))
    else:
        is_stage = LABEL[change.kind] == "stage" and change.field in (None, "stage")
        is_open_to_all = change.action == "set" and is_stage
    if not is_open_to_all:
        reader.must_see()
    for target in [change, change.other] if change.action != "add" else []:
        if not target or target.version == state.version(change.kind, target.number):
            continue
        is_same_run = target.version.startswith(f"{state.entry.run}.")
        if reader.blind and is_same_run:
            continue
        names = [
            row.who
            for row in state.log
            if (row.kind, row.number) == (change.kind, target.number) and row.field != READING
        ]
        cause = f"{names[-1]} changed" if names and is_same_run else "A new analysis changed"
        raise HTTPException(
            409, f"{cause} this {change.kind} after this page showed it. Nothing was saved: look again."
        )


def on_other_slides(change: Change, state: CorrectedImage, others: Iterable[CorrectedSlide]) -> list[Change]:
    """Repeat a marker's change for each of `others` that has a channel of the same name."""
    name, changes = dict(enumerate(_channel_names(state.entry))).get(change.number), []
    for other in others:
        if other is not state and other.entry.has_nuclei:
            changes += [
                change.model_copy(update={"image": key_of(other.entry), "number": number})
                for number, own in enumerate(_channel_names(other.entry))
                if own == name and number != other.entry.nuclear_channel and other.measures(number)
            ]
    return changes


def _channel_names(entry: Input) -> list[str]:
    with input_errors(entry.file), entry.open() as image:
        info = image.info
    names = info.channel_names if len(set(info.channel_names)) == info.channels else range(info.channels)
    return [str(name).casefold() for name in names]


def apply(study: Study, step: Step, entry: Input, change: Change) -> tuple[int, list[str]]:
    """Record `change`. In blind mode a stage is recorded as a reading.

    Returns the number of the object to show next, and sentences on what else has changed.
    """
    state, kind, number = step.state(entry), change.kind, change.number
    if kind == FINDING and change.action == "add" and change.finding:
        finding = replace(change.finding, place_px=list(change.points[0]) if change.points else None)
        replaced = record_finding(study, step, step.slide(entry).entry, finding)
        seen = filter(Reader(step.who, step.blind).may_see, replaced)
        return number, [f'it replaces "{row.new["term"]}"' for row in seen]
    if kind == FINDING and change.action == "delete":
        step.withdraw_finding(entry, number)
    elif kind == "marker":
        if not isinstance(change.value, float) or not change.name.strip():
            raise GonadiaError("A marker needs a name and a threshold.")
        if any(own.key == change.name.strip().casefold() for n, own in state.markers.items() if n != number):
            raise GonadiaError(f"{entry.file}: another channel is called {change.name.strip()} already.")
        step.set_threshold(entry, Marker(change.name.strip(), change.region, change.value, False, number))
    elif change.action == "set":
        step.set(entry, kind, number, READING if step.blind else change.field or LABEL[kind], change.value)
    elif change.action == "delete":
        step.delete(entry, kind, number)
    elif change.action in ("split", "merge"):
        number = _split_or_merge(step, step.slide(entry), change)
    else:
        number = _draw(step, step.slide(entry), change)
    if kind == "tubule" and change.action in ("add", "redraw", "merge"):
        fates = make_room(step, step.slide(entry), number)
        return number, [f"tubule {neighbour} is {fate}" for neighbour, fate in fates.items()]
    return number, []


def _draw(step: Step, state: CorrectedSlide, change: Change) -> int:
    entry, shape = state.entry, _shape(change)
    if change.action == "redraw":
        step.redraw(entry, change.kind, change.number, shape)
        return change.number
    around = state.tubules.at(shape.centroid, state.tubules.tolerance_px) if change.kind == "cell" else []
    if change.kind == "cell" and entry.has_nuclei:
        if not around:
            raise GonadiaError("This lies in no tubule, so it would not be counted. Add the tubule first.")
        if (other := state.cells.under(shape.centroid)) is not None:
            raise GonadiaError(f"This lies in cell {other}, counted already as {state.cells.type_of(other)}.")
    partly_counted = [tubule for tubule in around if not state.value("tubule", tubule, "counted")]
    number = step.add(entry, change.kind, shape)
    for tubule in partly_counted:  # it stays so until the person says that all its cells are marked
        step.set(entry, "tubule", tubule, "counted", False)
    if change.value is not None:
        step.set(entry, change.kind, number, LABEL[change.kind], change.value)
    return number


def _split_or_merge(step: Step, state: CorrectedSlide, change: Change) -> int:
    numbers = {change.number, change.other.number} if change.other else {change.number}
    if change.kind != "tubule" or len(numbers) != 1 + (change.action == "merge"):
        raise GonadiaError("One tubule can be split, and two can be merged.")
    if not all(number in state.tubules for number in numbers):
        raise HTTPException(409, "This tubule is no longer there.")
    if change.action == "merge":
        return merge(step, state, *numbers)
    split(step, state, change.number, change.points)
    return change.number


def _shape(change: Change) -> shapely.Geometry:
    if change.kind == "cell" and len(change.points) == 1:
        return shapely.Point(change.points[0])
    if len(set(change.points)) < 3:
        raise GonadiaError("An outline needs three corners or more.")
    return shapely.Polygon(change.points)
