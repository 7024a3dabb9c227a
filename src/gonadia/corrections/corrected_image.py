"""One input as it stands: the model's calls with the audit trail played over them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import shapely

from gonadia.corrections.anchors import object_at, shows_the_same
from gonadia.corrections.cells import Cells
from gonadia.corrections.log import LABEL, OUTLINE, Correction, Kind, log_of
from gonadia.corrections.model_calls import ModelCalls
from gonadia.corrections.tubules import Tubules
from gonadia.study.store import Input, Row, Study
from gonadia.testis.intensities import intensity_columns
from gonadia.testis.markers import Marker


class CorrectedImage:
    """`standing` has each correction that is in force, by its id, with the number that its object has now."""

    def __init__(self, model: ModelCalls, markers: Sequence[Marker], log: Sequence[Correction]) -> None:
        self.model, self.entry = model, model.entry
        self.tubules = Tubules(model)
        self.cells = Cells(self.tubules)
        self.markers = {marker.channel: marker for marker in markers}
        self.log: list[Correction] = []
        self.standing: dict[int, int] = {}
        self.undone = {row.undoes for row in log if row.undoes}
        self.latest: dict[tuple[Kind, int, str], Correction] = {}
        self._versions: dict[tuple[Kind, int], int] = {}
        self._added: Counter[Kind] = Counter()
        self._found: dict[tuple[int, Kind, int], int | None] = {}  # objects of earlier runs
        self._taken: set[tuple[int, Kind, int]] = set()
        for row in log:
            self.play(row)

    @classmethod
    def of(cls, study: Study, entry: Input, model: ModelCalls | None = None) -> Self:
        return cls(model or ModelCalls.of(study, entry), study.markers(entry), log_of(study, entry))

    def objects(self, kind: Kind) -> Tubules | Cells:
        return self.cells if kind == "cell" else self.tubules

    def version(self, kind: Kind, number: int) -> str:
        """A text that changes whenever somebody changes this object, or it is analysed anew."""
        return f"{self.entry.run}.{self._versions.get((kind, number), 0)}"

    def next_number(self, kind: Kind) -> int:
        """An addition keeps its number even when it is undone, so that no other object's number moves."""
        last = len(self.model.cells) if kind == "cell" else max(self.model.calls, default=0)
        return last + self._added[kind] + 1

    def value(self, kind: Kind, number: int, field: str) -> Any:
        if kind == "marker":
            return self.markers[number].threshold if number in self.markers else None
        if kind == "cell":
            return self.cells.type_of(number)
        value = self.tubules.call(number)[field]
        return bool(value) if field == "excluded" else value

    def measures(self, channel: int) -> bool:
        return intensity_columns(channel, "nucleus")[0] in self.model.cells

    def play(self, row: Correction) -> None:
        self.log.append(row)
        if row.run == self.entry.run:
            self._versions[row.kind, row.number] = row.id
        if not row.undoes and row.step not in self.undone and (number := self._object_of(row)) is not None:
            self.standing[row.id], self.latest[row.kind, number, row.field] = number, row
            self._apply(row, number)
        self._added[row.kind] += row.action == "add"

    def _apply(self, row: Correction, number: int) -> None:
        if row.kind == "marker":
            self.markers[number] = Marker(row.anchor["name"], row.anchor["region"], row.new, False, number)
        elif row.field == OUTLINE:
            self.objects(row.kind).draw(number, shapely.from_wkt(row.new))
        else:
            fields: Row = self.objects(row.kind).fields.setdefault(number, {})
            fields[row.field] = row.new
            if row.field == LABEL[row.kind]:
                readings = fields.get("readings", {}) | {row.who: {row.field: row.new, "blind": row.blind}}
                fields |= {"reviewed": True, "blind": row.blind, "readings": readings}

    def _object_of(self, row: Correction) -> int | None:
        if row.run == self.entry.run:
            return row.number
        if (
            row.field != OUTLINE
            and row.kind != "marker"
            and row.new not in self.model.choices(row.kind, row.field)
        ):
            return None
        if (key := (row.run, row.kind, row.number)) not in self._found or self._found[key] is None:
            self._found[key] = self._search(row)
        number = self._found[key]
        return None if number in self.objects(row.kind).deleted and row.kind != "marker" else number

    def _search(self, row: Correction) -> int | None:
        if row.sha256 != self.entry.sha256 and not shows_the_same(self.model, row.anchor):
            return None
        if row.kind == "smear":
            return 0
        if row.kind == "marker":
            return row.number if self.measures(row.number) else None
        if row.kind == "cell" and not self.entry.facts["has_nuclei"]:
            return None
        # The new analysis may have come round to the outline that the person drew.
        for place in filter(None, [row.anchor["place"], row.new if row.field == OUTLINE else None]):
            number = object_at(self.objects(row.kind), shapely.from_wkt(place))
            if number is not None and (row.run, row.kind, number) not in self._taken:
                break
        else:
            if row.action != "add":
                return None
            number = self.next_number(row.kind)
        self._taken.add((row.run, row.kind, number))
        return number
