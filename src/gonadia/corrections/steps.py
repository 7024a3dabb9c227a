"""Record what a person changed."""

import getpass
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import shapely

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import (
    FINDING,
    OUTLINE,
    READING,
    TRIMMED,
    WHOLE_IMAGE,
    Correction,
    Kind,
    last_step,
    slot_of,
)
from gonadia.corrections.reviewed import corrected_image
from gonadia.corrections.shapes import as_text, tidied
from gonadia.errors import GonadiaError
from gonadia.study.records import SlideInput
from gonadia.study.store import Input, Row, Study
from gonadia.testis.markers import Marker


class Step:
    """The changes of one action, which are stored and undone together.

    An object goes by its number in the tables of tubules and cells. Places are in pixels.
    Each method raises `GonadiaError`, and records nothing, for a change that cannot be made.
    """

    def __init__(
        self, study: Study, who: str, why: str, blind: bool, load: Callable[[Input], CorrectedImage]
    ) -> None:
        self.number, self.rows = last_step(study) + 1, 0
        self.who, self.why, self.blind = who, why, blind
        self.records_new_reasons = False  # an import's reason names its file, and is no news
        self.day_stages: dict[int, str] = {}  # by input, the stage of a smear's day as the person saw it
        self._study, self._load = study, load
        self.made = datetime.now(UTC).isoformat(timespec="seconds")
        self._state: CorrectedImage | None = None

    def state(self, entry: Input) -> CorrectedImage:
        """The input as it stands. Only the last one is kept, so work through one input at a time."""
        if self._state is None or self._state.entry.id != entry.id:
            self._state = self._load(entry)
        return self._state

    def slide(self, entry: Input) -> CorrectedSlide:
        """`state`, for a change that only a slide can take."""
        if not isinstance(state := self.state(entry), CorrectedSlide):
            raise GonadiaError(f"{entry.file}: a {entry.noun} has only a stage")
        return state

    def set(self, entry: Input, kind: Kind, number: int, field: str, value: Any) -> None:
        """Set one of the fields in `Input.choices`. Giving a field its present value confirms it.

        If the person has said the same before, it is recorded again only with a new reason.
        """
        state = self._holding(entry, kind, number)
        if value not in (choices := entry.choices(kind, field)):
            known = f"choose from {', '.join(map(str, choices))}" if choices else "it has no such field"
            raise GonadiaError(f"{entry.file}: {value!r} cannot be a {kind}'s {field}; {known}")
        last = state.latest.get((kind, number, slot_of(field, self.who)))
        is_repeat = last and (last.new, last.who, last.blind) == (value, self.who, self.blind)
        old = (last and last.new) if field == READING else state.value(kind, number, field)
        decides_day = (kind, field) == ("smear", "stage") and (
            value != old or self.blind or value == self.day_stages.get(entry.id)
        )
        if not is_repeat or self._has_new_reason(last):
            self._write(state, kind, number, field, old, value, decides_day=decides_day)

    def set_smear_stage(self, entry: Input, stage: str) -> None:
        """A correction also decides the smear's day. So does a confirmation of the day's own stage."""
        self.set(entry, "smear", WHOLE_IMAGE, "stage", stage)

    def add(self, entry: Input, kind: Kind, outline: shapely.Geometry) -> int:
        """Add a tubule or a cell, which may be a point, and return its number. Then `set` its call."""
        state = self.slide(entry)
        if kind not in ("tubule", "cell") or (kind == "cell" and not entry.has_nuclei):
            raise GonadiaError(f"{entry.file}: no {kind} can be added to this image")
        number, outline = state.next_number(kind), tidied(outline, kind, state.entry)
        self._write(state, kind, number, OUTLINE, None, as_text(outline))
        return number

    def redraw(self, entry: Input, kind: Kind, number: int, outline: shapely.Geometry) -> None:
        self._holding(entry, kind, number)
        state = self.slide(entry)
        objects, new = state.objects(kind), tidied(outline, kind, state.entry)
        if number not in objects.drawn or not objects.drawn[number].equals(new):
            self._write(state, kind, number, OUTLINE, as_text(objects.outline(number)), as_text(new))

    def trim(self, entry: SlideInput, number: int, outline: shapely.Geometry) -> None:
        """Cut a tubule back to make room for another. Its outline does not become one that a person drew."""
        state = self.slide(entry)
        old, new = state.tubules.outline(number), tidied(outline, "tubule", entry)
        self._write(state, "tubule", number, OUTLINE, as_text(old), as_text(new), {TRIMMED: True})

    def delete(self, entry: Input, kind: Kind, number: int) -> None:
        self._holding(entry, kind, number)
        state = self.slide(entry)
        self._write(state, kind, number, OUTLINE, as_text(state.objects(kind).outline(number)), None)

    def set_threshold(self, entry: Input, marker: Marker) -> None:
        """Give `marker.channel` this name, region and threshold, whether or not it had a marker."""
        state = self.slide(entry)
        if not state.measures(marker.channel):
            raise GonadiaError(f"{entry.file}: channel {marker.channel + 1} was not measured")
        if marker.threshold is None or not 0 <= marker.threshold < math.inf:
            raise GonadiaError(f"marker {marker.name!r}: the threshold must be a number from 0")
        has_new_reason = self._has_new_reason(state.latest.get(("marker", marker.channel, "threshold")))
        if state.markers.get(marker.channel) != replace(marker, automatic=False) or has_new_reason:
            anchor = {"name": marker.name, "region": marker.region}
            old = state.value("marker", marker.channel, "threshold")
            self._write(state, "marker", marker.channel, "threshold", old, marker.threshold, anchor)

    def add_finding(self, entry: Input, finding: Row) -> None:
        """See `findings.record_finding`, which checks it first."""
        state = self.slide(entry)
        number = max((row.number for row in state.log if row.kind == FINDING), default=0) + 1
        self._write(state, FINDING, number, FINDING, None, finding)

    def withdraw_finding(self, entry: Input, number: int) -> None:
        state = self.slide(entry)
        last = state.latest.get((FINDING, number, FINDING))
        if not (last and last.new):
            raise GonadiaError(f"{entry.file}: it has no finding {number}")
        self._write(state, FINDING, number, FINDING, last.new, None)

    def take_back(self, state: CorrectedImage, row: Correction) -> None:
        """Log the reverse of `row`. `state` is out of date from then on."""
        # An unmatched correction has no number in this analysis, so it keeps that of its own.
        now = _where(state.entry, state.standing[row.id]) if row.id in state.standing else {}
        self._append(vars(row) | now | {"undoes": row.step, "old": row.new, "new": row.old})

    def _has_new_reason(self, last: Correction | None) -> bool:
        return self.records_new_reasons and bool(self.why) and (last is None or last.why != self.why)

    def _holding(self, entry: Input, kind: Kind, number: int) -> CorrectedImage:
        state = self.state(entry)
        if not state.has(kind, number):
            raise GonadiaError(f"{entry.file}: it has no {kind} {number}")
        return state

    def _write(
        self,
        state: CorrectedImage,
        kind: Kind,
        number: int,
        field: str,
        old: Any,
        new: Any,
        anchor: Row | None = None,
        decides_day: bool = False,
    ) -> None:
        change = {"kind": kind, "field": field, "old": old, "new": new, "decides_day": decides_day}
        change |= {"anchor": anchor or {}, "undoes": None}
        if isinstance(state, CorrectedSlide) and kind in ("tubule", "cell"):
            # By its place, the object is found again in a later analysis.
            objects = state.objects(kind)
            outline = objects.outline(number) if number in objects else shapely.from_wkt(new)
            place = outline.centroid if kind == "cell" else outline
            change["anchor"] |= {"place": as_text(place.simplify(1 / state.entry.um_per_px))}
        state.play(self._append(_where(state.entry, number) | change))

    def _append(self, row: Row) -> Correction:
        self.rows += 1
        row |= {"step": self.number, "who": self.who, "made": self.made, "why": self.why, "blind": self.blind}
        row["id"] = self._study.db.put("corrections", row | {"id": None})
        return Correction(**row)


def _where(entry: Input, number: int) -> Row:
    return {"input": entry.id, "run": entry.run, "sha256": entry.sha256, "number": number}


@contextmanager
def record(
    study: Study,
    *,
    who: str | None = None,
    why: str = "",
    blind: bool = False,
    load: Callable[[Input], CorrectedImage] | None = None,
) -> Iterator[Step]:
    """Yield a step. All of its changes are stored when the block ends, or none if it raises.

    `who` is the login name unless given. `blind` says that the person had no sight of the model's calls.
    `load` gives an input's state, for a caller that keeps them.
    """
    with study.db.transaction():
        yield Step(study, who or getpass.getuser(), why, blind, load or partial(corrected_image, study))
