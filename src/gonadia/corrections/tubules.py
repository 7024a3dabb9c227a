"""A slide's tubules as they stand after corrections."""

from dataclasses import replace
from itertools import compress
from typing import Any

import shapely
from shapely import Polygon

from gonadia.corrections.drawn_tubules import COUNTED_BY_HAND, PARTLY_COUNTED, drawn_tubule
from gonadia.corrections.log import READING, Correction, with_stage
from gonadia.corrections.model_calls import ModelCalls
from gonadia.corrections.shapes import MIN_AREA_UM2
from gonadia.geometry import largest_part
from gonadia.study.records import TubuleRecord
from gonadia.testis.nuclei import TOLERANCE_UM

COUNTED = "counted"  # the field in which a person says whether all of a drawn tubule's cells are marked
MIN_OVERLAP_UM2 = 20  # less comes from rounding
MIN_LEFT = 0.3  # share of a neighbour that must remain for it to be trimmed, and not replaced


class Tubules:
    """The tubules that differ from the model's."""

    def __init__(self, model: ModelCalls) -> None:
        self.model = model
        self.drawn: dict[int, Polygon] = {}  # in the order of drawing
        self.trimmed: set[int] = set()  # of those, the model's outlines that were only cut back
        self.deleted: set[int] = set()
        self.added_cells: dict[int, shapely.Point] = {}  # centres, by cell number
        self.corrected: dict[int, list[Correction]] = {}  # of all but their outlines
        self.tolerance_px = TOLERANCE_UM / model.um_per_px
        self.disturbed: set[int] = set()  # the model's tubules that may have lost cells to a change
        self._measured: dict[int, TubuleRecord] = {}

    def __contains__(self, number: int) -> bool:
        return number in self.drawn or (number in self.model.calls and number not in self.deleted)

    def numbers(self) -> list[int]:
        return sorted((self.model.calls.keys() | self.drawn.keys()) - self.deleted)

    def draw(self, number: int, outline: Polygon | None, is_trimmed: bool = False) -> None:
        if not is_trimmed:
            self.trimmed.discard(number)
        elif number not in self.drawn:
            self.trimmed.add(number)
        self.drawn.pop(number, None)
        self._measured.pop(number, None)
        self.disturbed.add(number)
        if outline is None:
            self.deleted.add(number)
        else:
            self.drawn[number] = outline
            self.deleted.discard(number)
            self.disturbed.update(self.model.tubules_at(outline))

    def outline(self, number: int) -> Polygon:
        return self.drawn.get(number) or self.model.outlines[number]

    def at(self, place: shapely.Geometry, within_px: float = 0) -> list[int]:
        """The tubules at `place`, with the one drawn last at the end."""
        near = shapely.dwithin(list(self.drawn.values()), place, within_px)
        untouched = [n for n in self.model.tubules_at(place, within_px) if n in self and n not in self.drawn]
        return untouched + [number for number, is_near in zip(self.drawn, near, strict=True) if is_near]

    def holding(self, point: shapely.Point, within_px: float = 0) -> int | None:
        """The tubule at `point`. Of two, it is the one drawn last."""
        return next(reversed(self.at(point, within_px)), None)

    def under(self, outline: Polygon) -> list[int]:
        """The tubules that share an area with `outline`."""
        least_px2 = MIN_OVERLAP_UM2 / self.model.um_per_px**2
        return [n for n in self.at(outline) if self.outline(n).intersection(outline).area > least_px2]

    def rest(self, number: int, outline: Polygon) -> Polygon | None:
        """What `outline` leaves of a tubule, or None if that is too little to keep."""
        whole = self.outline(number)
        rest = largest_part(whole.difference(outline))
        least_px2 = max(MIN_LEFT * whole.area, 2 * MIN_AREA_UM2["tubule"] / self.model.um_per_px**2)
        return rest if rest.area >= least_px2 else None

    def is_drawn(self, number: int) -> bool:
        """Whether a person drew its outline."""
        return number in self.drawn and number not in self.trimmed

    def set_by_hand(self, number: int) -> dict[str, Any]:
        """The value that a person last gave to each of the tubule's fields."""
        return {row.field: row.new for row in self.corrected.get(number, []) if row.field != READING}

    def call(self, number: int) -> TubuleRecord:
        """The call as corrected, but for its `counts`, which are still the model's."""
        if number in self.drawn and number not in self._measured:
            measured = drawn_tubule(self.model, number, self.drawn[number])
            self._measured[number] = replace(measured, drawn=number not in self.trimmed)
        call = self._measured.get(number) or self.model.calls[number]
        for row in self.corrected.get(number, []):
            if row.field in ("stage", READING):
                call = with_stage(call, row)
            elif row.field != COUNTED:
                call = replace(call, **{row.field: row.new})
        if PARTLY_COUNTED in call.flags and self._is_counted_by_hand(number):
            flags = [COUNTED_BY_HAND if flag == PARTLY_COUNTED else flag for flag in call.flags]
            return replace(call, flags=flags)
        return call

    def _is_counted_by_hand(self, number: int) -> bool:
        """Unless they say otherwise, a person who adds cells where the model did not look has added all."""
        centres = list(self.added_cells.values())
        inside = compress(centres, shapely.contains(self.outline(number), centres))
        has_cells = any(not self.model.tubules_at(centre) for centre in inside)
        return self.set_by_hand(number).get(COUNTED, has_cells)
