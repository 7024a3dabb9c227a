"""A slide's tubules, cells and markers with a person's corrections applied."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import pandas as pd
import shapely

from gonadia.corrections.anchors import object_at
from gonadia.corrections.cells import Cells
from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.drawn_tubules import PARTLY_COUNTED
from gonadia.corrections.log import OUTLINE, TRIMMED, Correction, Kind
from gonadia.corrections.model_calls import ModelCalls
from gonadia.corrections.tubules import COUNTED, Tubules
from gonadia.study.label import Label
from gonadia.study.records import SlideInput, TubuleRecord
from gonadia.study.store import Study
from gonadia.testis.intensities import intensity_columns
from gonadia.testis.markers import Marker

MOSTLY = 0.5  # of a tubule's area


class CorrectedSlide(CorrectedImage):
    """`model` has the model's own calls. `tubules`, `cells` and `markers` are as corrected."""

    entry: SlideInput

    def __init__(self, study: Study, model: ModelCalls) -> None:
        self.model = model
        self.tubules = Tubules(model)
        self.cells = Cells(self.tubules)
        self._added: Counter[Kind] = Counter()
        self._found: dict[tuple[int, Kind, int], int | None] = {}  # objects of earlier runs
        self._taken: set[tuple[int, Kind, int]] = set()
        self._drawings: dict[int, list[tuple[Correction, shapely.Polygon]]] = {}  # by step, of earlier runs
        super().__init__(study, model.entry)

    @classmethod
    def of(
        cls, study: Study, entry: SlideInput, read_cells: Callable[[], pd.DataFrame] | None = None
    ) -> Self:
        return cls(study, ModelCalls(entry, study.tubules(entry), read_cells or partial(study.cells, entry)))

    def calls(self) -> list[tuple[int, TubuleRecord]]:
        return [(number, self.tubules.call(number)) for number in self.tubules.numbers()]

    def stage_call(self, number: int) -> TubuleRecord:
        return self.tubules.call(number)

    def objects(self, kind: Kind) -> Tubules | Cells:
        return self.cells if kind == "cell" else self.tubules

    def has(self, kind: Kind, number: int) -> bool:
        return kind in ("tubule", "cell") and number in self.objects(kind)

    def value(self, kind: Kind, number: int, field: str) -> Any:
        if kind == "marker":
            return self.markers[number].threshold if number in self.markers else None
        if kind == "cell":
            return self.cells.type_of(number)
        call = self.tubules.call(number)
        return PARTLY_COUNTED not in call.flags if field == COUNTED else getattr(call, field)

    def next_number(self, kind: Kind) -> int:
        """An addition keeps its number even when it is undone, so that no other object's number moves."""
        last = len(self.model.cells) if kind == "cell" else max(self.model.calls, default=0)
        return last + self._added[kind] + 1

    def measures(self, channel: int) -> bool:
        return intensity_columns(channel, "nucleus")[0] in self.model.cells

    def play(self, row: Correction) -> None:
        if row.run != self.entry.run and (row.kind, row.field) == ("tubule", OUTLINE) and not row.undoes:
            self._carry_over(row)
        else:
            super().play(row)
        if row.action == "add":
            self._added[row.kind] += 1

    def _carry_over(self, row: Correction) -> None:
        """Play a change of outline from an earlier analysis, whose tubules may have been other ones.

        An outline that a person drew makes room for itself anew. The rows that made room for it then,
        such as the deletion of the smaller of two merged tubules, stand or lapse with it.
        """
        is_drawing = row.new is not None and TRIMMED not in row.anchor
        cause = None if is_drawing else self._drawing_over(row)
        known = self._found.get((row.run, row.kind, row.number))
        if cause and not (cause.id in self.standing and known and self.tubules.is_drawn(known)):
            self.log.append(row)
            if cause.id in self.standing:
                self.standing[row.id] = self.standing[cause.id]
            return
        super().play(row)
        if is_drawing:
            self._drawings.setdefault(row.step, []).append((row, outline := shapely.from_wkt(row.new)))
            for other in self.tubules.under(outline) if row.id in self.standing else ():
                if not self.tubules.is_drawn(other):
                    rest = self.tubules.rest(other, outline)
                    self.tubules.draw(other, None if not rest or rest.interiors else rest, is_trimmed=True)

    def _drawing_over(self, row: Correction) -> Correction | None:
        """The row of the same step for whose outline this one trimmed or deleted a tubule."""
        old = shapely.make_valid(shapely.from_wkt(row.old))
        shares = [
            (own, outline.intersection(old).area / old.area)
            for own, outline in self._drawings.get(row.step, [])
        ]
        cause, share = max(shares, key=lambda pair: pair[1], default=(None, 0))
        return cause if share > (0 if TRIMMED in row.anchor else MOSTLY) else None

    def _apply(self, row: Correction, number: int) -> None:
        if row.kind == "marker":
            self.markers[number] = Marker(row.anchor["name"], row.anchor["region"], row.new, False, number)
        elif (row.kind, row.field) == ("tubule", OUTLINE):
            self.tubules.draw(number, shapely.from_wkt(row.new), is_trimmed=TRIMMED in row.anchor)
        elif row.field == OUTLINE:
            self.cells.draw(number, shapely.from_wkt(row.new))
        elif row.kind == "cell":
            self.cells.labels[number] = Label(name=row.new, blind=row.blind)
        elif row.kind == "tubule":
            self.tubules.corrected.setdefault(number, []).append(row)

    def _find_again(self, row: Correction) -> int | None:
        if self._found.get(key := (row.run, row.kind, row.number)) is None:
            self._found[key] = self._search(row)
        number = self._found[key]
        return None if row.kind != "marker" and number in self.objects(row.kind).deleted else number

    def _search(self, row: Correction) -> int | None:
        if row.kind == "marker":
            return row.number if self.measures(row.number) else None
        if row.kind == "cell" and not self.entry.has_nuclei:
            return None
        # The new analysis may have found the outline that the person drew.
        for place in filter(None, [row.anchor["place"], row.new if row.field == OUTLINE else None]):
            number = object_at(self.objects(row.kind), shapely.from_wkt(place))
            if number is not None and (row.run, row.kind, number) not in self._taken:
                break
        else:
            number = self.next_number(row.kind) if row.action == "add" else self._drawn_over(row)
        if number is not None:
            self._taken.add((row.run, row.kind, number))
        return number

    def _drawn_over(self, row: Correction) -> int | None:
        """For a redrawn tubule, the largest of the model's that lie mostly within its old or new outline."""
        if (row.kind, row.field) != ("tubule", OUTLINE) or row.new is None or TRIMMED in row.anchor:
            return None
        both = shapely.union_all(shapely.make_valid(shapely.from_wkt([row.old, row.new])))
        free = (n for n in self.tubules.under(both) if not self.tubules.is_drawn(n))
        outlines = {number: self.tubules.outline(number) for number in free}
        within = [n for n, own in outlines.items() if own.intersection(both).area > MOSTLY * own.area]
        return max(within, key=lambda number: outlines[number].area, default=None)
