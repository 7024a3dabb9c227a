"""Fine-tune the smear network: on a lab's cells if it has labelled any, and else on its stages.

Simulated smears, blurred crops and other tissue are mixed in, so that the network does not forget them.
"""

from dataclasses import replace

import cv2
import numpy as np
import shapely

from gonadia.labels.model import LabelledImage
from gonadia.models.folder import Model, build_model
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.cells import CELL_TYPES, find_cells
from gonadia.smear.photo import read_photo
from gonadia.smear.stage import FOUR_STAGES
from gonadia.smear.zoom import WORKING_WIDTH_PX
from gonadia.training import smear_crops
from gonadia.training.label_counts import LabelCounts
from gonadia.training.loop import Sample, mixture
from gonadia.training.smear_crops import (
    SIDE,
    SmearField,
    at_working_zoom,
    cell_losses,
    smear_crop,
    stored_smear,
)
from gonadia.training.task import Task
from gonadia.training.tunable import tuned, tuned_to_stages

MAX_STAGED_PX = 640  # a side, so that thousands of fields fit in memory
MIN_BOXES = 5  # with fewer labelled boxes, the model judges the zoom


def tuned_smear(task: Task, images: list[LabelledImage], counts: LabelCounts, steps: int) -> Model:
    stages, start, run = task.labels.cycle, task.start, task.run
    used = [image for image in images if (image.cells.named if counts.cells else image.stage in stages)]
    fields = task.labels.map(lambda image: _field(image, start, bool(counts.cells)), used)
    by_stage = [fields] if counts.cells else [[own for own in fields if own[0].stage == s] for s in stages]
    drawn = (simulate_smear(s, i, 480, 480) for i, s in enumerate(FOUR_STAGES * min(6, 1 + steps // 50)))
    rng = np.random.default_rng(run.seed)
    foreign = smear_crops.simulated_sections(replace(run, effort=0.2))
    foreign += [smear_crops.static_field(rng) for _ in range(3)]
    simulated = [at_working_zoom(stored_smear(smear.pixels), smear.cells) for smear in drawn]
    sources: list[tuple[float, list]] = [
        (0.08, [(None, field) for field in foreign]),
        (0.2, [(None, field) for field in simulated]),
        *((0.72 / len(by_stage), own) for own in by_stage),
    ]

    def crop(rng: np.random.Generator, pair: tuple[LabelledImage | None, SmearField]) -> Sample:
        image, field = pair
        crop = smear_crop(rng, [field], smear_crops.random_zoom(rng, too_close=0.1), coarse=0)
        if not counts.cells:
            stage = np.equal(stages, image.stage if image else "")
            return {"pixels": crop["pixels"], "stage": stage, "within": np.ones((1, 1, 1))}
        near_labels = cv2.resize(crop["cover"].max(axis=0), None, fx=2, fy=2)
        is_partial = image and not image.cells.complete
        return crop | {"known": crop["known"] * (near_labels if is_partial else np.ones((SIDE // 2,) * 2))}

    network, sample = start.files["cells.onnx"], mixture(sources, crop)
    if counts.cells:
        network = tuned(run, "cells", network, sample, cell_losses, steps)
    else:
        network = tuned_to_stages(run, network, sample, steps)
    return build_model(start.card, start.files | {"cells.onnx": network})


def _field(image: LabelledImage, model: Model, with_cells: bool) -> SmearField:
    """Read an image at the working zoom, which its boxes give, or else the cells that the model finds."""
    with image.open() as opened:
        photo = read_photo(opened)
    labels = image.cells.named if with_cells else []
    shapes = [label.shape for label in labels]
    kinds = np.array([CELL_TYPES.index(label.name or "") for label in labels], int)
    xy = shapely.get_coordinates(shapely.centroid(shapes)) * photo.scale
    widths = np.sqrt(shapely.area(shapely.envelope(shapes))) * photo.scale
    if (is_box := widths > 2).sum() >= MIN_BOXES:
        zoom = float(np.median(WORKING_WIDTH_PX[kinds[is_box]] / widths[is_box]))
    else:
        zoom = 4 * find_cells(photo, model.networks["cells"]).map_scale / photo.scale
    cells = np.column_stack([kinds, xy, np.where(is_box, widths, WORKING_WIDTH_PX[kinds] / zoom)])
    field = at_working_zoom(stored_smear(photo.pixels), cells, zoom)
    top, left = (max(0, side - MAX_STAGED_PX) // 2 for side in field.pixels.shape[:2])
    middle = field.pixels[top:, left:][:MAX_STAGED_PX, :MAX_STAGED_PX]
    return field if with_cells else SmearField(middle.copy(), field.cells)
