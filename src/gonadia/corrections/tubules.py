"""A slide's tubules as they stand after corrections."""

from dataclasses import replace
from typing import Any

import shapely
from shapely import Polygon

from gonadia.corrections.log import Correction, with_stage
from gonadia.corrections.model_calls import ModelCalls
from gonadia.corrections.shapes import drawn_tubule
from gonadia.study.records import TubuleRecord
from gonadia.testis.nuclei import TOLERANCE_UM


class Tubules:
    """Holds only what differs from the model's calls."""

    def __init__(self, model: ModelCalls) -> None:
        self.model = model
        self.drawn: dict[int, Polygon] = {}  # in the order of drawing
        self.deleted: set[int] = set()
        self.corrected: dict[int, list[Correction]] = {}  # of their stage, condition and exclusion
        self.tolerance_px = TOLERANCE_UM / model.um_per_px
        self.disturbed: set[int] = set()  # the model's tubules that may have lost cells to a change
        self._measured: dict[int, TubuleRecord] = {}

    def __contains__(self, number: int) -> bool:
        return number in self.drawn or (number in self.model.calls and number not in self.deleted)

    def numbers(self) -> list[int]:
        return sorted((self.model.calls.keys() | self.drawn.keys()) - self.deleted)

    def draw(self, number: int, outline: Polygon | None) -> None:
        self.drawn.pop(number, None)
        self._measured.pop(number, None)
        self.disturbed.add(number)
        if outline is None:
            self.deleted.add(number)
        else:
            self.drawn[number] = outline
            self.disturbed.update(self.model.tubules_at(outline))

    def outline(self, number: int) -> Polygon:
        return self.drawn.get(number) or self.model.outlines[number]

    def at(self, place: shapely.Geometry, within_px: float = 0) -> list[int]:
        """The tubules at `place`, with the one drawn last at the end."""
        near = shapely.dwithin(list(self.drawn.values()), place, within_px)
        untouched = [n for n in self.model.tubules_at(place, within_px) if n in self and n not in self.drawn]
        return untouched + [number for number, is_near in zip(self.drawn, near, strict=True) if is_near]

    def correct(self, number: int, row: Correction) -> None:
        self.corrected.setdefault(number, []).append(row)

    def set_by_hand(self, number: int) -> dict[str, Any]:
        """The value that a person last gave to each of the tubule's fields."""
        return {row.field: row.new for row in self.corrected.get(number, [])}

    def call(self, number: int) -> TubuleRecord:
        """The call as corrected, but for its `counts`, which are still the model's."""
        if number in self.drawn and number not in self._measured:
            self._measured[number] = drawn_tubule(self.model, number, self.drawn[number])
        call = self._measured.get(number) or self.model.calls[number]
        for row in self.corrected.get(number, []):
            call = with_stage(call, row) if row.field == "stage" else replace(call, **{row.field: row.new})
        return call
