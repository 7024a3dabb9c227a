"""The call on a tubule whose outline a person drew, split or merged."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from shapely import Polygon

from gonadia.corrections.drawn_membrane import drawn_geometry
from gonadia.corrections.model_calls import ModelCalls
from gonadia.corrections.shapes import overlap
from gonadia.models.card import Thresholds
from gonadia.study.records import TubuleRecord
from gonadia.study.store import Row
from gonadia.testis.cell_table import rays_of
from gonadia.testis.epithelium import EPITHELIUM_MEASURES
from gonadia.testis.nuclei import TOLERANCE_UM, bare_nuclei
from gonadia.testis.protocol import UNSTAGED
from gonadia.testis.quality import DUCT, SlideBaseline
from gonadia.testis.staging import TubuleCall, call_tubule
from gonadia.testis.tubules import Tubule

PARTLY_COUNTED, COUNTED_BY_HAND = "partly-counted", "counted-by-hand"
RESHAPED, OLD_OUTLINE = "reshaped", "stage-of-old-outline"
SAME_OUTLINE = 0.9  # overlap from which the lumen and epithelium stay as they were measured
SAME_CELLS = 0.9  # share of cells in common from which the stage stays
SEARCHED = 0.9  # share of an outline in which nuclei must have been looked for
SLIVER = 0.1  # share of an outline, up to which a tubule under it is only a neighbour
MARGIN_UM = 10  # around the model's outline. A person who draws this much wider takes in hardly a germ cell.
# Flags that stored cells cannot show again, so a part takes them over.
DEFECTS = {"folded", "blurred", DUCT}
OF_THE_PICTURE = {*DEFECTS, "pixel-size"}


def drawn_tubule(model: ModelCalls, number: int, outline: Polygon) -> TubuleRecord:
    """It keeps the call of the model's tubule with much the same cells. Otherwise it is staged anew."""
    covered = {n: outline.intersection(model.outlines[n]).area for n in model.tubules_at(outline)}
    parent = model.calls.get(max(covered, key=covered.__getitem__, default=0))
    tubule = drawn_geometry(model, outline)
    measures: Row = tubule.measures(model.um_per_px) | {"tubule": number, "outline": outline}
    if any(model.calls[n].membrane is None and area > SLIVER * outline.area for n, area in covered.items()):
        measures["membrane"] = None
    if parent and overlap(outline, parent.outline) >= SAME_OUTLINE:
        return replace(parent, **measures)
    margins = shapely.buffer([model.outlines[n] for n in covered], MARGIN_UM / model.um_per_px, quad_segs=2)
    searched = outline.intersection(shapely.union_all(margins)).area / outline.area if covered else 0
    if parent and searched > 0.5:
        unknown: Row = dict.fromkeys(EPITHELIUM_MEASURES)
        call = replace(parent, **unknown, **measures)
        call = _from_own_cells(model, call, parent, tubule) if model.entry.has_nuclei else call
    else:
        call = TubuleRecord(
            profile=number, model_stage=UNSTAGED, probabilities={}, flags=[], counts={}, **measures
        )
    if model.entry.has_nuclei and searched < SEARCHED:
        return replace(call, flags=[*call.flags, PARTLY_COUNTED])
    return call


def _from_own_cells(
    model: ModelCalls, call: TubuleRecord, parent: TubuleRecord, tubule: Tubule
) -> TubuleRecord:
    """A drawn tubule is never excluded anew: the person who drew it decides that."""
    reach = call.outline.buffer(TOLERANCE_UM / model.um_per_px)
    rows = model.rows_within(reach.bounds)
    rows = rows[shapely.contains_xy(reach, *model.cell_xy[rows].T)]
    shared = np.count_nonzero(model.cell_tubules[rows] == parent.tubule)
    if shared >= SAME_CELLS * (len(rows) + sum(parent.counts.values()) - shared):
        return call
    if not model.classifier:
        return replace(call, probabilities={}, flags=[*call.flags, OLD_OUTLINE])
    anew = restaged(model, tubule, rows)
    inherited = [flag for flag in parent.flags if flag in OF_THE_PICTURE]
    return replace(
        call,
        model_stage=anew.stage,
        probabilities=anew.probabilities,
        condition=anew.condition,
        most_advanced=anew.most_advanced,
        excluded=parent.excluded and (anew.excluded or not DEFECTS.isdisjoint(inherited)),
        flags=list(dict.fromkeys([RESHAPED, *anew.flags, *inherited])),
    )


def restaged(model: ModelCalls, tubule: Tubule, rows: np.ndarray) -> TubuleCall:
    """Stage `tubule` from these rows of the stored cells. No network runs, and no image is read."""
    assert model.classifier
    cells, xy_um = model.cells.take(rows), model.cell_xy[rows] * model.um_per_px
    depth_um = cells.depth_um.to_numpy(float)
    if not tubule.membrane.is_empty:
        # A split may run along a membrane that the model missed, and a merge removes one that it made up.
        depth_um = shapely.distance(shapely.points(xy_um), tubule.membrane)
    # The type that each nucleus had from its look and place, before the old stage changed it.
    placed = pd.Index(model.protocol.types).get_indexer(cells.placed_type)
    nuclei = bare_nuclei(xy_um, rays_of(cells), np.eye(len(model.protocol.types))[placed], depth_um)
    baseline = SlideBaseline.of([tubule], nuclei.surroundings, Thresholds())
    return call_tubule(tubule, nuclei, model.protocol, model.classifier, baseline)
