"""Write the notes and warnings about a whole slide, for the summary and the report."""

import numpy as np
import shapely

from gonadia.models.card import Thresholds
from gonadia.testis.cell_table import CellBatches
from gonadia.testis.field import field_mask
from gonadia.testis.quality import DUCT
from gonadia.testis.slide import Slide
from gonadia.testis.staging import TubuleCall
from gonadia.testis.tubules import Tubule

USUAL_DIAMETER_UM = (100, 400)
WALL_UM = 20  # around an outline, where stain belongs to its tubule
MIN_OUTLINED = 0.45  # share of the stained tissue
MIN_TISSUE_UM2 = 20_000
MIN_NUCLEI = 100
UNFAMILIAR = "unfamiliar-nuclei"
UNFAMILIAR_NOTE = (
    "Warning: its nuclei are unlike those that the model knows, so stages and counts are doubtful. "
    "Check the fixation, the stain, the species and the pixel size, and review a sample."
)


def outline_notes(slide: Slide, tubules: list[Tubule], may_have_missed: bool = True) -> list[str]:
    """Say how the image was read, and warn if much of its tissue has no outline."""
    notes = [f"Read as the {slide.image.info.projection}."] if slide.image.info.projection else []
    if not tubules:
        notes.append(f"No tubules were found at {slide.um_per_px:g} um/px.")
    elif not slide.shows_nuclei:
        notes.append(f"At {slide.um_per_px:g} um/px nuclei cannot be typed, so tubules are only outlined.")
    if may_have_missed and (share := outlined_share(slide, tubules)) < MIN_OUTLINED:
        notes.append(
            f"Warning: {1 - share:.0%} of the stained tissue has no outline. It may be another organ, or "
            "tubules that the model missed; look at the stage map, and check the pixel size."
        )
    return notes


def outlined_share(slide: Slide, tubules: list[Tubule]) -> float:
    """The share of the stained tissue that lies in or beside an outline. 1 if there is hardly any."""
    um_per_px, stained = slide.um_per_px * slide.shrink, slide.is_stained
    if stained.sum() * um_per_px**2 < MIN_TISSUE_UM2:
        return 1
    walls = shapely.buffer([tubule.outline for tubule in tubules], WALL_UM, quad_segs=1)
    return float(field_mask(shapely.geometrycollections(walls), stained.shape, 1 / um_per_px)[stained].mean())


def tissue_notes(
    tubules: list[Tubule], calls: list[TubuleCall], batches: CellBatches, thresholds: Thresholds
) -> list[str]:
    """Say how many outlines are ducts, and warn if the tubules or their nuclei are unusual."""
    notes = []
    if ducts := sum(DUCT in call.flags for call in calls):
        notes.append(f"Excluded as ducts or vessels: {ducts} of {len(calls)} outlines.")
    counted = [tubule for tubule, call in zip(tubules, calls, strict=True) if not call.excluded]
    whole = [tubule.diameter_um for tubule in counted if not tubule.touches_edge]
    if len(whole) >= 3 and not USUAL_DIAMETER_UM[0] < np.median(whole) < USUAL_DIAMETER_UM[1]:
        notes.append(
            f"Tubules measure {np.median(whole):.0f} um across, which is unusual; check the pixel size."
        )
    if type_certainty(calls, batches) < thresholds.familiar:
        notes.append(UNFAMILIAR_NOTE)
    return notes


def type_certainty(calls: list[TubuleCall], batches: CellBatches) -> float:
    """The mean probability of the likeliest type, over the nuclei of counted tubules. 1 if they are few."""
    is_counted, total, count = np.array([not call.excluded for call in calls], bool), 0.0, 0
    for _, nuclei in batches:
        best = nuclei.probabilities.max(axis=1)[is_counted[nuclei.tubule]]
        total, count = total + float(best.sum()), count + len(best)
    return total / count if count >= MIN_NUCLEI else 1
