"""Find the object of a correction again after its input was analysed anew."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from gonadia.corrections.cells import Cells
from gonadia.corrections.shapes import overlap
from gonadia.corrections.tubules import Tubules

SAME_TUBULE = 0.5  # overlap
SAME_CELL_UM = 2.5


@dataclass(frozen=True)
class Landmarks:
    """The centres of an image's tubules or cells, which tell whether a changed file is the same picture."""

    centres: KDTree
    noted: int  # how many of them a correction records
    reach_px: float  # how far one may move

    def near(self, xy_px: tuple[float, float]) -> list[list[float]]:
        nearest = self.centres.query(xy_px, self.noted)[1]
        return self.centres.data[nearest[nearest < self.centres.n]].tolist()

    def match(self, noted_px: list[list[float]]) -> bool:
        """Whether half of the noted landmarks are still there. Tubules alone may overlap by chance."""
        return bool(noted_px) and bool(np.mean(self.centres.query(noted_px)[0] <= self.reach_px) >= 0.5)


def object_at(objects: Tubules | Cells, place: shapely.Geometry) -> int | None:
    """The tubule with much the same outline as `place`, or the cell with much the same centre."""
    if isinstance(objects, Tubules):
        place = shapely.make_valid(place)
        fits = {n: overlap(place, objects.outline(n)) - SAME_TUBULE for n in objects.at(place)}
    else:
        reach_px = SAME_CELL_UM / objects.model.um_per_px
        fits = {n: reach_px - objects.centre(n).distance(place.centroid) for n in objects.at(place, reach_px)}
    return max((number for number, fit in fits.items() if fit >= 0), key=fits.__getitem__, default=None)
