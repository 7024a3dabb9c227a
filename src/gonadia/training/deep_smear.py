"""Fine-tune the smear network: on a lab's cells where it has labelled any, and else on its stages."""

from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import shapely

from gonadia.images.files import open_image
from gonadia.labels.map_images import checked, map_images
from gonadia.labels.model import LabelledImage
from gonadia.models.folder import Model, build_model
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.cells import CELL_TYPES, find_cells
from gonadia.smear.photo import read_photo
from gonadia.smear.stage import FOUR_STAGES
from gonadia.smear.zoom import WORKING_WIDTH_PX
from gonadia.training.label_counts import LabelCounts
from gonadia.training.loop import Sample, fit
from gonadia.training.run import Run
from gonadia.training.smear_crops import (
    SIDE,
    SmearField,
    at_working_zoom,
    guard_losses,
    simulated_sections,
    smear_crop,
    static_field,
)
from gonadia.training.task import Task
from gonadia.training.tunable import BATCH, RATE, Staging, Tunable, staging_losses

MAX_STAGED_PX = 640  # a side, so that thousands of fields fit in memory
MIN_BOXES = 5  # that set the zoom
FOREIGN_SHARE, SIMULATED_SHARE = 0.08, 0.2


def tuned_smear(
    task: Task, images: list[LabelledImage], label_counts: LabelCounts, run: Run, steps: int
) -> tuple[Model, dict[str, str]]:
    """Simulated smears, blur and what is no smear are mixed in, so that it still tells them apart."""
    stages, start = FOUR_STAGES[: task.stages], task.start
    used = [
        i
        for i in images
        if (i.cells.named if label_counts.cells else {s.name for s in i.stages.named} & {*stages})
    ]
    look = checked(lambda image: _field(image, start, bool(label_counts.cells)))
    fields, failed = map_images(replace(task.labels, images=used), look, task.workers, task.say)
    sections = simulated_sections(replace(run, effort=0.2))
    drawn = [
        simulate_smear(stage, i, 480, 480) for i, stage in enumerate(FOUR_STAGES * min(6, 1 + steps // 50))
    ]
    simulated = [at_working_zoom(smear.pixels, smear.cells) for smear in drawn]
    names = [
        image.stages.named[0].name if image.stages.named and not label_counts.cells else ""
        for image, _ in fields
    ]
    counts = Counter(names)
    chances = np.array([1 / counts[name] for name in names])

    def sample(rng: np.random.Generator) -> Sample:
        choice, defocus_px = rng.random(), rng.uniform(0.5, 9) * (rng.random() < 0.3)
        stage, is_partial = np.zeros(len(stages)), False
        if choice < FOREIGN_SHARE:
            other = sections[rng.integers(len(sections))] if rng.random() < 0.7 else static_field(rng)
            crop = smear_crop(rng, [other], is_smear=False)
        elif choice < FOREIGN_SHARE + SIMULATED_SHARE:
            crop = smear_crop(rng, [simulated[rng.integers(len(simulated))]], defocus_px=defocus_px)
        else:
            index = rng.choice(len(fields), p=chances / chances.sum())
            image, field = fields[index]
            crop, stage = smear_crop(rng, [field]), np.equal(stages, names[index] or "")
            is_partial = not image.cells.complete
        if not label_counts.cells:
            return {"pixels": crop["pixels"], "stage": stage, "within": np.ones((1, 1, 1))}
        near = cv2.resize(crop["cover"].max(axis=0), None, fx=2, fy=2)
        return crop | {"known": crop["known"] * (near if is_partial else np.ones((SIDE // 2,) * 2))}

    if label_counts.cells:
        network = Tunable(start.files["cells.onnx"])
        fit(run, "cells", network, sample, guard_losses, steps=steps, batch=BATCH, rate=RATE)
    else:
        staging = Staging(start.files["cells.onnx"], len(stages), 3)
        fit(run, "stages", staging, sample, staging_losses, steps=steps, batch=BATCH, rate=RATE)
        network = staging.tuned
    return build_model(start.card, start.files | {"cells.onnx": network.exported()}), failed


def _field(image: LabelledImage, model: Model, with_cells: bool) -> SmearField:
    """The zoom follows from the labelled boxes, or else from the cells that the model finds."""
    with open_image(image.path, True, image.scene) as opened:
        photo = read_photo(opened)
    shapes = [label.shape for label in image.cells.named] if with_cells else []
    kinds = np.array([CELL_TYPES.index(label.name or "") for label in image.cells.named if with_cells], int)
    xy = shapely.get_coordinates(shapely.centroid(shapes)) * photo.scale
    widths = np.sqrt(shapely.area(shapely.envelope(shapes))) * photo.scale
    if (is_box := widths > 2).sum() >= MIN_BOXES:
        zoom = float(np.median(WORKING_WIDTH_PX[kinds[is_box]] / widths[is_box]))
    else:
        zoom = 4 * find_cells(photo, model.networks["cells"]).map_scale / photo.scale
    cells = np.column_stack([kinds, xy, np.where(is_box, widths, WORKING_WIDTH_PX[kinds] / zoom)])
    field = at_working_zoom(photo.pixels, cells, zoom)
    if with_cells:
        return field
    top, left = (max(0, side - MAX_STAGED_PX) // 2 for side in field.pixels.shape[:2])
    return SmearField(
        field.pixels[top : top + MAX_STAGED_PX, left : left + MAX_STAGED_PX].copy(), field.cells
    )
