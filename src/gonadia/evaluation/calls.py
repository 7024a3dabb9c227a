"""A model's calls on labelled images, made now or read from a study. Places are in pixels."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import shapely

from gonadia.corrections.anchors import SAME_CELL_UM
from gonadia.labels.model import LabelledImage, Labels
from gonadia.models.folder import Model
from gonadia.smear.analysis import analyse_photo
from gonadia.study.records import SlideInput, SmearInput
from gonadia.study.store import Study
from gonadia.testis.analysis import analyse_slide
from gonadia.testis.cell_table import cell_outlines
from gonadia.testis.protocol import Protocol
from gonadia.testis.slide import Tiling

SMEAR_REACH_PX = 4  # from a cell's centre, within which a point means it


@dataclass(frozen=True)
class Call:
    shape: shapely.Geometry
    name: str
    confidence: float
    probabilities: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Calls:
    """`stages` holds a smear's one call, on the whole `frame`, or a slide's tubules."""

    frame: shapely.Polygon
    stages: list[Call]
    cells: list[Call]
    reach_px: float = SMEAR_REACH_PX


def model_calls(model: Model, labels: Labels, image: LabelledImage) -> Calls:
    """Analyse one of the images of `labels`."""
    if labels.protocol:
        return _slide_calls(image, model, labels.protocol, Tiling(labels.workers))
    with image.open() as opened:
        analysis = analyse_photo(opened, model, labels.smear_stages)
        frame = shapely.box(0, 0, opened.info.width, opened.info.height)
    call = _staged(frame, analysis.call.stage, analysis.call.probabilities)
    return Calls(frame, [call], _boxed(analysis.cell_table(), image))


def _slide_calls(image: LabelledImage, model: Model, protocol: Protocol, tiling: Tiling) -> Calls:
    """Nuclei are only looked for in the tubules that a label is about."""
    places = [label.shape for own in (image.stages, image.cells) for label in own.labels]
    places += [*image.stages.rejected, *image.cells.rejected]
    is_all = image.stages.complete or image.cells.complete or any(place is None for place in places)
    with image.open(not protocol.fluorescent) as opened:
        options = image.um_per_px, image.nuclear_channel, None if is_all else places
        analysis, info = analyse_slide(opened, model, protocol, tiling, *options), opened.info
    um_per_px = analysis.slide.um_per_px
    tubules = [
        _staged(shapely.transform(tubule.outline, lambda xy: xy / um_per_px), call.stage, call.probabilities)
        for tubule, call in zip(analysis.tubules, analysis.calls, strict=True)
    ]
    cells = _outlined(analysis.cells.assign(rays_um=list(analysis.nuclei.rays_um)), um_per_px, image)
    return Calls(shapely.box(0, 0, info.width, info.height), tubules, cells, SAME_CELL_UM / um_per_px)


def stored_calls(study: Study, labels: Labels, image: LabelledImage) -> Calls:
    """Read the model's own calls from a study, as they were before any correction."""
    entry = image.entry
    assert entry is not None
    frame, cells = shapely.box(0, 0, entry.width, entry.height), study.cells(entry)
    if isinstance(entry, SmearInput):
        call = study.smear_call(entry)
        stage, probabilities = call.model_stage, call.probabilities
        if labels.smear_stages == 3 and "metestrus" in probabilities:
            probabilities["diestrus"] += probabilities.pop("metestrus")
            stage = max(probabilities, key=probabilities.__getitem__)
        return Calls(frame, [_staged(frame, stage, probabilities)], _boxed(cells, image))
    assert isinstance(entry, SlideInput)
    tubules = [_staged(call.outline, call.model_stage, call.probabilities) for call in study.tubules(entry)]
    return Calls(frame, tubules, _outlined(cells, entry.um_per_px, image), SAME_CELL_UM / entry.um_per_px)


def _staged(shape: shapely.Geometry, stage: str, probabilities: dict[str, float]) -> Call:
    return Call(shape, stage, max(probabilities.values(), default=0), probabilities)


def _boxed(cells: pd.DataFrame, image: LabelledImage) -> list[Call]:
    x, y, half = cells.x_px, cells.y_px, cells.width_px / 2
    boxes = shapely.box(*np.array([x - half, y - half, x + half, y + half]))
    return _typed(boxes, cells) if image.cells else []


def _outlined(cells: pd.DataFrame, um_per_px: float, image: LabelledImage) -> list[Call]:
    """A slide may have a million cells. Unless all are labelled, only those near a label are taken."""
    if image.cells and not image.cells.complete:
        places = shapely.STRtree([*(label.shape for label in image.cells.labels), *image.cells.rejected])
        points = shapely.points(cells[["x_px", "y_px"]].to_numpy(float))
        cells = cells.iloc[np.unique(places.query(points, "dwithin", 2 * SAME_CELL_UM / um_per_px)[0])]
    if not image.cells or not len(cells):
        return []
    return _typed(shapely.polygons(cell_outlines(cells, um_per_px, 0.1 / um_per_px)), cells)


def _typed(shapes: np.ndarray, cells: pd.DataFrame) -> list[Call]:
    return [Call(*fields) for fields in zip(shapes, cells["type"], cells.confidence, strict=True)]
