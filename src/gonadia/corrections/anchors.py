"""Find the object of a correction again after its input was analysed anew."""

import shapely

from gonadia.corrections.cells import Cells
from gonadia.corrections.shapes import overlap
from gonadia.corrections.tubules import Tubules

SAME_TUBULE = 0.5  # overlap
SAME_CELL_UM = 2.5


def object_at(objects: Tubules | Cells, place: shapely.Geometry) -> int | None:
    """The tubule with much the same outline as `place`, or the cell with much the same centre."""
    if isinstance(objects, Tubules):
        place = shapely.make_valid(place)
        fits = {n: overlap(place, objects.outline(n)) - SAME_TUBULE for n in objects.at(place)}
    else:
        reach_px = SAME_CELL_UM / objects.model.um_per_px
        fits = {n: reach_px - objects.centre(n).distance(place.centroid) for n in objects.at(place, reach_px)}
    return max((number for number, fit in fits.items() if fit >= 0), key=fits.__getitem__, default=None)
