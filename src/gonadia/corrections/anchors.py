"""Find the object of a correction again after its input was analysed anew."""

import numpy as np
import shapely

from gonadia.corrections.cells import Cells
from gonadia.corrections.model_calls import ModelCalls
from gonadia.corrections.shapes import as_text, overlap
from gonadia.corrections.tubules import Tubules
from gonadia.study.store import Row

SAME_TUBULE = 0.5  # overlap
SAME_CELL_UM = 2.5
# How many landmarks a correction notes, and how far one may move: um on a slide, px in a smear.
LANDMARKS = {"tubule": (3, 10), "smear": (16, 2)}


def anchor_at(model: ModelCalls, place: shapely.Geometry | None) -> Row:
    """`place` is a tubule's outline or a cell's centre, or None for the image as a whole."""
    facts, known = model.entry.facts, model.landmarks
    middle = place.centroid.coords[0] if place else (facts["width"] / 2, facts["height"] / 2)
    nearest = known.query(middle, LANDMARKS[model.kind][0])[1]
    anchor = {"landmarks": known.data[nearest[nearest < known.n]].tolist()}
    return anchor | ({"place": as_text(place.simplify(1 / model.um_per_px))} if place else {})


def shows_the_same(model: ModelCalls, anchor: Row) -> bool:
    """Whether a changed file is the same picture there. Some tubules of any two slides overlap by chance."""
    if not anchor["landmarks"]:
        return False
    reach_px = LANDMARKS[model.kind][1] / (1 if model.kind == "smear" else model.um_per_px)
    return bool(np.mean(model.landmarks.query(anchor["landmarks"])[0] <= reach_px) >= 0.5)


def object_at(objects: Tubules | Cells, place: shapely.Geometry) -> int | None:
    """The tubule with much the same outline as `place`, or the cell with much the same centre."""
    if isinstance(objects, Tubules):
        place = shapely.make_valid(place)
        fits = {n: overlap(place, objects.outline(n)) - SAME_TUBULE for n in objects.at(place)}
    else:
        reach_px = SAME_CELL_UM / objects.model.um_per_px
        fits = {n: reach_px - objects.centre(n).distance(place.centroid) for n in objects.at(place, reach_px)}
    return max((number for number, fit in fits.items() if fit >= 0), key=fits.__getitem__, default=None)
