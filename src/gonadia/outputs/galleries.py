"""Keep each slide's galleries, of one stage with one cell type picked out, in step with its calls."""

import re

import numpy as np
import pandas as pd

from gonadia import __version__
from gonadia.corrections.reviewed import ReviewedSlide, revision
from gonadia.drawing.colours import colours_for
from gonadia.drawing.gallery import Crop, crops_around, picked_out, tiled
from gonadia.drawing.picture import Picture, lettered
from gonadia.errors import InputError, input_errors
from gonadia.paths import OVERLAYS, legal_name
from gonadia.study.records import SlideInput, TubuleRecord
from gonadia.study.store import Row, Study
from gonadia.testis.protocol import UNSTAGED

SETTING = "galleries"
COLUMNS, PANELS = 4, 8
PANEL_PX, UM_PER_PX, PREVIEW_PX = 560, 0.5, 1100
Subject = tuple[str, ...]  # a stage and a cell type


def galleries(study: Study, entry: SlideInput) -> list[Row]:
    """The `caption` and `preview` of the protocol's own gallery, and of the one that was last asked for."""
    rows, calls = [], revision(study, entry)
    wanted = dict.fromkeys(tuple(own) for own in (entry.protocol.gallery, study.setting(SETTING)) if own)
    for subject in (subject for subject in wanted if has_subject(entry, subject)):
        query = "SELECT * FROM galleries WHERE input = ? AND stage = ? AND type = ?"
        stored = [row for row in study.db.get(query, entry.id, *subject) if row["revision"].endswith(calls)]
        try:
            current = [row for row in stored if row["revision"] == f"{__version__} {calls}"]
            rows += current or [draw_gallery(study, entry, subject)]
        except InputError:  # without the image, one that an earlier version drew of the same calls will do
            rows += stored
            if not stored:
                study.outputs.remove(gallery_file(entry, subject))
    return [row for row in rows if row["preview"]]


def draw_gallery(study: Study, entry: SlideInput, subject: Subject) -> Row:
    """Write a gallery's file and store its preview. Raises `InputError` when the image cannot be read."""
    (stage, kind), slide = subject, ReviewedSlide(study, entry)
    at_stage = [call for call in slide.tubules if call.stage == stage and not call.excluded]
    numbers, colour, preview = _sample(at_stage), colours_for(entry.cell_types)[kind], None
    caption = f"{'Unstaged' if stage == UNSTAGED else f'Stage {stage}'} with {kind} picked out: "
    caption += f"{len(numbers)} of {len(at_stage):,} tubule{'s' * (len(at_stage) != 1)}"
    if numbers:
        panels = []
        for number, crop in zip(numbers, read_crops(slide, numbers, UM_PER_PX, PANEL_PX), strict=True):
            label = f"Tubule {number}: {len(crop.nuclei.get(kind, []))} {kind}"
            panels.append(lettered(picked_out(crop, kind, colour), [((10, 24), label)], 30, "lm"))
        picture = Picture(tiled(panels, COLUMNS, UM_PER_PX), caption, {kind: colour})
        with study.writing(gallery_file(entry, subject)) as scratch:
            scratch.write_bytes(picture.jpeg())
        preview = picture.preview(PREVIEW_PX)
    else:
        study.outputs.remove(gallery_file(entry, subject))
    row = {"input": entry.id, "stage": stage, "type": kind, "caption": caption, "preview": preview}
    study.db.put("galleries", row | {"revision": f"{__version__} {revision(study, entry)}"})
    return row


def read_crops(slide: ReviewedSlide, numbers: list[int], um_per_px: float, side_px: int) -> list[Crop]:
    """The tubules of these numbers. Raises `InputError` when the image cannot be read."""
    entry = slide.entry
    with input_errors(entry.path), entry.open_original() as image:
        calls = {call.tubule: call for call in slide.tubules}
        cells = pd.concat(batch[batch.tubule.isin(numbers)] for batch in slide.cell_batches())
        return crops_around(image, entry, [calls[number] for number in numbers], cells, um_per_px, side_px)


def gallery_file(entry: SlideInput, subject: Subject) -> str:
    folder = legal_name(re.sub(r"[^\w-]", "-", "_".join(subject)))
    return f"{OVERLAYS}/galleries/{folder}/{entry.name}.jpg"


def has_subject(entry: SlideInput, subject: Subject) -> bool:
    return entry.has_nuclei and subject[0] in [*entry.stages, UNSTAGED] and subject[1] in entry.cell_types


def _sample(tubules: list[TubuleRecord]) -> list[int]:
    """The numbers of tubules spread evenly over the slide: whole cross-sections, if there are enough."""
    fitting = [own for own in tubules if not own.touches_edge and own.area_um2 < 1.5 * own.diameter_um**2]
    pool = fitting if len(fitting) >= PANELS else tubules
    return [pool[round(place)].tubule for place in np.linspace(0, len(pool) - 1, min(PANELS, len(pool)))]
