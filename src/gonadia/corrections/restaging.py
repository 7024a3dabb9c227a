"""Stage an outline from the cells that a study stores. No network runs, and no image is read."""

import numpy as np
import pandas as pd
import shapely

from gonadia.corrections.model_calls import ModelCalls
from gonadia.models.card import Thresholds
from gonadia.testis.nuclei import RAY_ANGLES, Nuclei
from gonadia.testis.quality import SlideBaseline
from gonadia.testis.staging import TubuleCall, call_tubule
from gonadia.testis.tubules import Tubule


def restaged(model: ModelCalls, tubule: Tubule, rows: np.ndarray) -> TubuleCall:
    """The model's call on `tubule`, which holds these rows of the slide's cells."""
    assert model.classifier
    cells, xy_um = model.cells.take(rows), model.cell_xy[rows] * model.um_per_px
    depth_um = cells.depth_um.to_numpy(float)
    if not tubule.membrane.is_empty:
        # A split may run along a membrane that the model missed, and a merge removes one that it made up.
        depth_um = shapely.distance(shapely.points(xy_um), tubule.membrane)
    # The type that each nucleus had from its look and place, before the old stage changed it.
    placed = pd.Index(model.protocol.types).get_indexer(cells.placed_type)
    ones = np.ones(len(rows))
    nuclei = Nuclei(
        xy_um=xy_um,
        rays_um=np.reshape(list(cells.rays_um), (-1, len(RAY_ANGLES))),
        probabilities=np.eye(len(model.protocol.types))[placed],
        density=ones,
        sharpness=ones,
        tubule=np.zeros(len(rows), int),
        depth_um=depth_um,
        looks=np.zeros((len(rows), 0), np.float16),
        scores=ones,
        intensity=ones,
    )
    baseline = SlideBaseline.of([tubule], nuclei.surroundings, Thresholds())
    return call_tubule(tubule, nuclei, model.protocol, model.classifier, baseline)
