"""Fine-tune the tubule and nucleus networks on the labelled parts of a lab's slides.

What nobody labelled is left out of the loss. Simulated tissue is mixed in, to show the background.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import shapely

from gonadia.geometry import as_array
from gonadia.labels.model import LabelledImage, Objects
from gonadia.models.folder import Model, build_model
from gonadia.testis.field import field_mask
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Slide, Tiling
from gonadia.training import tubule_crops
from gonadia.training.label_counts import LabelCounts
from gonadia.training.loop import Sample, mixture
from gonadia.training.network_specs import as_stored, network_spec
from gonadia.training.nucleus_crops import (
    NucleusField,
    corners_of,
    nucleus_crop,
    simulated_nuclei,
    stored_crop,
)
from gonadia.training.targets import object_losses
from gonadia.training.task import Task
from gonadia.training.testis_learner import staged_tubules, surveyed
from gonadia.training.tubule_crops import TubuleField, simulated_tubules, tubule_crop, tubule_losses
from gonadia.training.tunable import tuned, tuned_to_stages

LABELLED, SIMULATED = 0.7, 0.3  # shares of the crops
TUBULE_RIM_UM, CELL_RIM_UM = 4, 0.8  # outside an outline, where there is surely no other object
EPITHELIUM_UM = 60
WINDOW_PX, MAX_STAGED_PX = 192, 900
Placing = Callable[..., np.ndarray]  # moves shapes from the image's pixels into those of a window


def tuned_testis(task: Task, images: list[LabelledImage], counts: LabelCounts, steps: int) -> Model:
    """Outlines tune the tubule network. Cells tune the nucleus network, or else stages do."""
    protocol, start, run, tiling = task.labels.protocol, task.start, task.run, Tiling(task.labels.workers)
    assert protocol is not None
    spec, scales, stages = network_spec(protocol), start.card.um_per_px, list(protocol.stages)

    def cut(image: LabelledImage) -> tuple[list, list]:
        with surveyed(image, start, protocol, tiling) as slide:
            tubules = list(tubule_fields(slide, image.stages, scales["tubules"])) if counts.outlines else []
            if counts.cells:
                return tubules, list(nucleus_fields(slide, image.cells, scales["nuclei"]))
            is_staged, scale = counts.stages and slide.shows_nuclei, scales["nuclei"]
            staged = staged_tubules(image, slide, start, tiling) if is_staged else []
            return tubules, [(_epithelium(slide, own.outline, scale), stage) for stage, own in staged if own]

    def staged_crop(rng: np.random.Generator, staged: tuple[NucleusField, str]) -> Sample:
        stored, targets = stored_crop(rng, staged[0])
        pixels = spec.vary(rng, stored, coarsest=1.5, restain=0.4)
        return {"pixels": pixels, "within": targets["known"], "stage": np.equal(stages, staged[1])}

    cuts, files = task.labels.map(cut, images), dict(start.files)
    tubules, nuclei = ([field for _, parts in cuts for field in parts[part]] for part in (0, 1))
    if tubules:
        sources = [(LABELLED, tubules), (SIMULATED, simulated_tubules(run, spec, min(8, 2 + steps // 60)))]
        sample = mixture(sources, partial(tubule_crop, spec))
        files["tubules.onnx"] = tuned(run, "tubules", files["tubules.onnx"], sample, tubule_losses, steps)
    if nuclei and counts.cells:
        same = np.array(load_protocol(spec.protocol).types)[:, None] == np.array(protocol.types)
        drawn = simulated_nuclei(run, spec, min(30, 2 + steps // 20))
        sources = [(LABELLED, nuclei), (SIMULATED, [replace(own, kinds=own.kinds @ same) for own in drawn])]
        sample = mixture(sources, partial(nucleus_crop, spec))
        files["nuclei.onnx"] = tuned(run, "nuclei", files["nuclei.onnx"], sample, object_losses, steps)
    elif nuclei:
        sample = mixture([(1, [own for own in nuclei if own[1] == stage]) for stage in stages], staged_crop)
        files["nuclei.onnx"] = tuned_to_stages(run, files["nuclei.onnx"], sample, steps)
    return build_model(start.card, files)


def tubule_fields(slide: Slide, labels: Objects, um_per_px: float) -> Iterator[TubuleField]:
    drawn = as_array([label.shape for label in labels.drawn])
    for pixels, rows, place, known in _windows(slide, drawn, labels, um_per_px, 80, TUBULE_RIM_UM):
        inside = tubule_crops.painted(place(drawn[rows], um_per_px), pixels, um_per_px)
        yield tubule_crops.labelled_field(pixels, inside, 1, known)


def nucleus_fields(slide: Slide, labels: Objects, um_per_px: float) -> Iterator[NucleusField]:
    shapes = as_array([label.shape for label in labels.labels])
    kinds = np.array([label.name or "" for label in labels.labels], str)[:, None] == slide.protocol.types
    for pixels, rows, place, known in _windows(slide, shapes, labels, um_per_px, 64, CELL_RIM_UM):
        yield NucleusField(pixels, corners_of(place(shapes[rows])), kinds[rows].astype(float), known)


def _epithelium(slide: Slide, outline_um: shapely.Polygon, um_per_px: float) -> NucleusField:
    """Cut out a tubule, and mark its epithelium as `known`. Only a part of a long tubule is taken."""
    outline = shapely.transform(outline_um, lambda xy: xy / slide.um_per_px)
    near = shapely.Point(outline.exterior.coords[0]).buffer(MAX_STAGED_PX * um_per_px / slide.um_per_px)
    pixels, place = _cut(slide, um_per_px, outline.intersection(near).envelope)
    shapes = place([outline, outline.buffer(-EPITHELIUM_UM / slide.um_per_px)])
    inside, lumen = (field_mask(shape, pixels.shape) for shape in shapes)
    return NucleusField.unlabelled(pixels, len(slide.protocol.types), inside & ~lumen)


def _windows(
    slide: Slide, shapes: np.ndarray, labels: Objects, um_per_px: float, margin_px: int, rim_um: float
) -> Iterator[tuple[np.ndarray, np.ndarray, Placing, np.ndarray]]:
    """Cut out each square of a grid that holds a label, with a margin.

    Yields its pixels, the rows of `shapes` in it, their `Placing`, and a mask of the labelled area.
    """
    step = um_per_px / slide.um_per_px
    told = np.append(shapely.buffer(shapes, rim_um / slide.um_per_px), as_array(labels.rejected))
    tree, centres = shapely.STRtree(told), shapely.get_coordinates(shapely.centroid(told)) / step
    for corner in np.unique(centres // WINDOW_PX, axis=0) * WINDOW_PX:
        box = shapely.box(*(corner - margin_px) * step, *(corner + WINDOW_PX + margin_px) * step)
        (pixels, place), rows = _cut(slide, um_per_px, box), tree.query(box, "intersects")
        known = field_mask(shapely.geometrycollections(place(told[rows])), pixels.shape) | labels.complete
        yield pixels, rows[rows < len(shapes)], place, known


def _cut(slide: Slide, um_per_px: float, box: shapely.Polygon) -> tuple[np.ndarray, Placing]:
    """Read a `box` of the image's pixels at `um_per_px`, with the contrast of the whole slide."""
    view = slide.view(um_per_px)
    low, high = (np.reshape(box.bounds, (2, 2)) / view.downsample).round().clip(0, (view.width, view.height))

    def place(shapes: np.ndarray, zoom: float = 1) -> np.ndarray:
        return shapely.transform(shapes, lambda xy: (xy / view.downsample - low) * zoom)

    return as_stored(slide.contrast.apply(view.read(*map(int, [*low, *high - low])))), place
