"""A slide's cells as they stand after corrections."""

import numpy as np
import pandas as pd
import shapely
from shapely import Polygon

from gonadia.corrections.model_calls import Bounds
from gonadia.corrections.shapes import drawn_cell
from gonadia.corrections.tubules import Tubules
from gonadia.study.label import Label
from gonadia.study.store import Row
from gonadia.testis.nuclei import nucleus_outlines
from gonadia.testis.protocol import OTHER

REACH_UM = 12  # no nucleus reaches farther from its centre


class Cells:
    """The cells that differ from the model's. A cell that lies in no tubule has the tubule 0."""

    def __init__(self, tubules: Tubules) -> None:
        self.tubules, self.model = tubules, tubules.model
        self.drawn: dict[int, Polygon] = {}
        self.deleted: set[int] = set()
        self.labels: dict[int, Label] = {}  # the types that a person set or confirmed
        self._measured: dict[int, Row] = {}

    def __contains__(self, number: int) -> bool:
        return number in self.drawn or (0 < number <= len(self.model.cells) and number not in self.deleted)

    def draw(self, number: int, outline: Polygon | None) -> None:
        self.drawn.pop(number, None)
        self._measured.pop(number, None)
        self.tubules.added_cells.pop(number, None)
        if outline is None:
            self.deleted.add(number)
        else:
            self.drawn[number] = outline
            if number > len(self.model.cells):
                self.tubules.added_cells[number] = outline.centroid

    def centre(self, number: int) -> shapely.Point:
        if number in self.drawn:
            return self.drawn[number].centroid
        return shapely.Point(self.model.cell_xy[number - 1])

    def outline(self, number: int) -> Polygon:
        if number in self.drawn:
            return self.drawn[number]
        rays_px = np.array([self.model.cells.rays_um.iloc[number - 1]]) / self.model.um_per_px
        return Polygon(nucleus_outlines(self.model.cell_xy[[number - 1]], rays_px)[0])

    def at(self, place: shapely.Geometry, within_px: float) -> list[int]:
        """The cells that have their centre, or their drawn outline, this near to the middle of `place`."""
        rows = self.model.cell_index.query_ball_point(place.centroid.coords[0], within_px)
        near = shapely.dwithin(list(self.drawn.values()), place.centroid, within_px)
        untouched = [row + 1 for row in rows if row + 1 in self and row + 1 not in self.drawn]
        return untouched + [number for number, is_near in zip(self.drawn, near, strict=True) if is_near]

    def under(self, point: shapely.Point, within_um: float = 0, kind: str = "") -> int | None:
        """The counted cell whose outline holds `point`, of this `kind` or any. The nearest centre wins."""
        um_per_px = self.model.um_per_px
        near = self.table(point.buffer(REACH_UM / um_per_px).bounds)
        near = (near[near["type"] == kind] if kind else near).cell.tolist()
        hits = [number for number in near if self.outline(number).distance(point) * um_per_px <= within_um]
        return min(hits, key=lambda number: self.centre(number).distance(point), default=None)

    def type_of(self, number: int) -> str:
        if (label := self.labels.get(number)) and label.name:
            return label.name
        if number > len(self.model.cells):
            return OTHER
        rows = np.array([number - 1])
        return self._types(rows, self._owners(rows))[0]

    def table(self, bounds: Bounds | None = None) -> pd.DataFrame:
        """The cells within `bounds`, or all. One outside all tubules stays if a person drew or typed it."""
        stored = self.model.cells
        rows = np.arange(len(stored)) if bounds is None else self.model.rows_within(bounds)
        owners = self._owners(rows)
        table = unreviewed(stored if bounds is None else stored.take(rows)).set_axis(rows + 1)
        table = table.assign(tubule=owners, type=pd.array(self._types(rows, owners), "string"))
        if self.drawn or self.deleted:
            table = self._with_drawn(table[~table.index.isin([*self.deleted, *self.drawn])], bounds)
        if len(typed := table.index.intersection(list(self.labels))):
            table.loc[typed, "type"] = [self.labels[number].name for number in typed]
            table.loc[typed, "blind"] = [self.labels[number].blind for number in typed]
            table.loc[typed, "reviewed"] = True
        is_kept = (table.tubule > 0) | table.reviewed | table.drawn
        return (table if is_kept.all() else table[is_kept]).reset_index(drop=True)

    def of_tubule(self, number: int) -> pd.DataFrame:
        table = self.table(self.tubules.outline(number).buffer(2 * self.tubules.tolerance_px).bounds)
        return table[table.tubule == number]

    def _with_drawn(self, table: pd.DataFrame, bounds: Bounds | None) -> pd.DataFrame:
        """A redrawn cell keeps what else was measured on it. A new one has nothing else."""
        numbers, centres = np.array(list(self.drawn), int), shapely.centroid(list(self.drawn.values()))
        if bounds is not None:
            inside = shapely.intersects(centres, shapely.box(*bounds))
            numbers, centres = numbers[inside], centres[inside]
        if not len(numbers):
            return table
        for number in set(numbers.tolist()) - self._measured.keys():
            self._measured[number] = drawn_cell(self.model, number, self.drawn[number])
        rows = numbers[numbers <= len(self.model.cells)] - 1
        drawn = unreviewed(self.model.cells.take(rows).set_axis(rows + 1).reindex(numbers))
        holding = self.tubules.holding
        drawn = drawn.assign(
            **pd.DataFrame([self._measured[number] for number in numbers], numbers),
            tubule=[holding(centre) or holding(centre, self.tubules.tolerance_px) or 0 for centre in centres],
            type=pd.array([self.type_of(number) for number in numbers.tolist()], "string"),
            drawn=True,
        )
        return pd.concat([table, drawn]).sort_index() if len(table) else drawn.sort_index()

    def _owners(self, rows: np.ndarray) -> np.ndarray:
        """A drawn outline takes the cells within it, and keeps those on its rim that would have no tubule."""
        tubules, owners = self.tubules, self.model.cell_tubules[rows]
        doubtful = np.flatnonzero(np.isin(owners, list(tubules.disturbed)))
        if not len(doubtful):
            return owners
        owners[np.isin(owners, [*tubules.drawn, *tubules.deleted])] = 0
        points = shapely.points(self.model.cell_xy[rows[doubtful]])
        numbers = np.array(list(tubules.drawn), int)
        outlines, tree = np.array(list(tubules.drawn.values()), object), shapely.STRtree(points)
        outline, point = tree.query(outlines, "dwithin", tubules.tolerance_px)
        orphan = owners[doubtful[point]] == 0
        owners[doubtful[point[orphan]]] = numbers[outline[orphan]]
        outline, point = tree.query(outlines, "intersects")
        owners[doubtful[point]] = numbers[outline]
        return owners

    def _types(self, rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """A cell is typed anew where a person changed its tubule, or that tubule's stage."""
        types = self.model.cell_types(rows)
        changed = self.tubules.corrected.keys() | self.tubules.drawn.keys()
        stages: dict[str, list[int]] = {}
        for number in changed.intersection(np.unique(owners).tolist()):
            call = self.tubules.call(number)
            if number in self.tubules.drawn or call.stage != call.model_stage:
                stages.setdefault(call.stage, []).append(number)
        for stage, numbers in stages.items():
            inside = np.isin(owners, numbers)
            types[inside] = self.model.cell_types(rows[inside], stage)
        return types


def unreviewed(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.assign(model_type=cells["type"], reviewed=False, blind=False, drawn=False)
