"""The changes that the browser asks for, and what each writes to the audit trail."""

from typing import Annotated, Literal

import shapely
from pydantic import BaseModel, Field, FiniteFloat

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import LABEL, Kind
from gonadia.corrections.steps import Step
from gonadia.errors import GonadiaError
from gonadia.review.outlines import merged, split
from gonadia.testis.markers import Marker

SAME_PLACE_UM = 1
Place = Annotated[float, Field(ge=-1e7, le=1e7)]


class Conflict(GonadiaError):
    """The object is no longer as the browser showed it."""


class Target(BaseModel, extra="forbid"):
    """`version` is that of the object when the browser got it."""

    number: int = Field(0, ge=0, lt=2**31)
    version: str = ""


class Change(Target):
    image: str
    kind: Kind
    action: Literal["set", "add", "redraw", "delete", "split", "merge"] = "set"
    field: Literal["stage", "condition", "excluded", "type", "threshold"] | None = None  # else its call
    value: bool | FiniteFloat | str | None = None
    points: list[tuple[Place, Place]] = Field([], max_length=5000)
    other: Target | None = None  # the tubule to merge with
    name: str = Field("", max_length=200)  # of a marker
    region: Literal["nucleus", "ring"] = "nucleus"


def check(state: CorrectedImage, change: Change) -> None:
    """Raise `Conflict` if somebody else got there first."""
    for target in [change, change.other] if change.action != "add" else []:
        if target and target.version != state.version(change.kind, target.number):
            rows = [row for row in state.log if (row.kind, row.number) == (change.kind, target.number)]
            is_same_run = target.version.startswith(f"{state.entry.run}.")
            cause = f"{rows[-1].who} changed" if rows and is_same_run else "A new analysis changed"
            raise Conflict(
                f"{cause} this {change.kind} after this page showed it. Nothing was saved: look again."
            )
    if (
        (change.action, change.kind) == ("add", "cell")
        and isinstance(state, CorrectedSlide)
        and state.entry.has_nuclei
    ):
        near = state.cells.at(_shape(change), SAME_PLACE_UM / state.model.um_per_px)
        if near:
            raise Conflict("There is a cell here already.")


def apply(step: Step, state: CorrectedImage, change: Change) -> int:
    """Record `change`, and return the number of the object that it leaves in view."""
    entry, kind, number = state.entry, change.kind, change.number
    if kind == "marker":
        if not isinstance(change.value, float) or not change.name.strip():
            raise GonadiaError("A marker needs a name and a threshold.")
        step.set_threshold(entry, Marker(change.name, change.region, change.value, False, number))
    elif change.action == "set":
        step.set(entry, kind, number, change.field or LABEL[kind], change.value)
    elif change.action == "add":
        number = step.add(entry, kind, _shape(change))
        if change.value is not None:
            step.set(entry, kind, number, LABEL[kind], change.value)
    elif change.action == "redraw":
        step.redraw(entry, kind, number, _shape(change))
    elif change.action == "delete":
        step.delete(entry, kind, number)
    else:
        _reshape(step, step.slide(entry), change)
    return number


def _reshape(step: Step, state: CorrectedSlide, change: Change) -> None:
    entry, number, tubules = state.entry, change.number, state.tubules
    numbers = {number, change.other.number} if change.other else {number}
    if change.kind != "tubule" or len(numbers) != 1 + (change.action == "merge"):
        raise GonadiaError("One tubule can be split, and two can be merged.")
    if not all(own in tubules for own in numbers):
        raise Conflict("This tubule is no longer there.")
    if change.action == "merge":
        (other,) = numbers - {number}
        step.redraw(
            entry,
            "tubule",
            number,
            merged(tubules.outline(number), tubules.outline(other), state.model.um_per_px),
        )
        step.delete(entry, "tubule", other)
        return
    largest, *rest = split(tubules.outline(number), change.points, state.model.um_per_px)
    step.redraw(entry, "tubule", number, largest)
    for part in rest:
        added = step.add(entry, "tubule", part)
        for field, value in tubules.set_by_hand(number).items():
            step.set(entry, "tubule", added, field, value)


def _shape(change: Change) -> shapely.Geometry:
    if change.kind == "cell" and len(change.points) == 1:
        return shapely.Point(change.points[0])
    if len(set(change.points)) < 3:
        raise GonadiaError("An outline needs three corners or more.")
    return shapely.Polygon(change.points)
