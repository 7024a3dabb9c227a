"""Paint a slide's tubules or nuclei with their numbers."""

from collections.abc import Sequence
from numbers import Real

import cv2
import numpy as np
import shapely

from gonadia.drawing.picture import SHIFT, fixed
from gonadia.errors import GonadiaError
from gonadia.study.records import SlideFacts, TubuleRecord
from gonadia.testis.cell_table import CellBatches
from gonadia.testis.nucleus_shapes import paint_nuclei

MAX_PX = 1_000_000_000  # four gigabytes


def tubule_labels(facts: SlideFacts, records: Sequence[TubuleRecord], downsample: float) -> np.ndarray:
    labels = _blank(facts, downsample)
    for record in records:
        # OpenCV also fills the pixels under an outline.
        inner = shapely.transform(record.outline, lambda xy: xy / downsample - 0.5).buffer(-0.5)
        rings = [fixed(shapely.get_coordinates(part.exterior)) for part in shapely.get_parts(inner) if part]
        cv2.fillPoly(labels, rings, record.tubule, shift=SHIFT)
    return labels


def cell_labels(facts: SlideFacts, batches: CellBatches, downsample: float) -> np.ndarray:
    labels, um_per_px = _blank(facts, downsample), facts.um_per_px * downsample
    for cells, nuclei in batches:
        order = np.argsort(-nuclei.area_um2, kind="stable")
        xy_px, rays_px = nuclei.xy_um[order] / um_per_px, nuclei.rays_um[order] / um_per_px
        paint_nuclei(labels, xy_px, rays_px.clip(0.5), cells.cell.to_numpy()[order])
    return labels


def _blank(facts: SlideFacts, downsample: float) -> np.ndarray:
    if not (isinstance(downsample, Real) and 1 <= downsample <= min(facts.width, facts.height)):
        raise GonadiaError(f"downsample must be a number from 1 to {min(facts.width, facts.height)}")
    height, width = round(facts.height / downsample), round(facts.width / downsample)
    if height * width > MAX_PX:
        least = int(np.ceil(np.sqrt(facts.width * facts.height / MAX_PX)))
        raise GonadiaError(
            f"{width} x {height} px is too large for a label image; pass downsample={least} or more"
        )
    return np.zeros((height, width), np.int32)
