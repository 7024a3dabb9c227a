"""Keep each slide's galleries in step with its calls."""

import re

import pandas as pd

from gonadia import __version__
from gonadia.corrections.reviewed import reviewed_cell_batches, reviewed_tubules, revision
from gonadia.drawing.gallery import UM_PER_PX, gallery, sample
from gonadia.errors import InputError, input_errors
from gonadia.images.view import View
from gonadia.paths import OVERLAYS, legal_name
from gonadia.study.originals import open_original
from gonadia.study.records import SlideInput
from gonadia.study.store import Row, Study

SETTING = "galleries"
PREVIEW_PX = 1100
Subject = tuple[str, str]  # a stage and a cell type


def galleries(study: Study, entry: SlideInput) -> list[Row]:
    """Each gallery's `caption` and `preview`. Given the image, it follows the calls and the version."""
    rows = []
    for subject in _subjects(study, entry):
        query = "SELECT * FROM galleries WHERE input = ? AND stage = ? AND type = ?"
        stored, calls = study.db.get(query, entry.id, *subject), revision(study, entry)
        stored = [row for row in stored if row["revision"].endswith(calls)]
        try:
            current = [row for row in stored if row["revision"] == f"{__version__} {calls}"]
            rows += current or [draw_gallery(study, entry, subject)]
        except InputError:
            rows += stored
            if not stored:
                study.outputs.remove(gallery_file(entry, subject))  # it would show calls that no longer stand
    return [row for row in rows if row["preview"]]


def draw_gallery(study: Study, entry: SlideInput, subject: Subject) -> Row:
    """Write a gallery's file and store its preview. Raises `InputError` when the image cannot be read."""
    stage, kind = subject
    at_stage = [call for call in reviewed_tubules(study, entry) if call.stage == stage and not call.excluded]
    shown, preview = sample(at_stage), None
    caption = f"Stage {stage} with {kind} picked out: {len(shown)} of {len(at_stage):,} tubule"
    caption += "" if len(at_stage) == 1 else "s"
    if shown:
        numbers, channel = [call.tubule for call in shown], entry.nuclear_channel
        cells = pd.concat(
            [batch[batch.tubule.isin(numbers)] for batch in reviewed_cell_batches(study, entry)]
        )
        with input_errors(entry.path), open_original(entry) as image:
            view = View(image, UM_PER_PX / entry.um_per_px, None if channel is None else [channel])
            picture = gallery(view, entry, shown, cells[cells["type"] == kind], caption, kind)
        with study.writing(gallery_file(entry, subject)) as scratch:
            scratch.write_bytes(picture.jpeg())
        preview = picture.preview(PREVIEW_PX)
    else:
        study.outputs.remove(gallery_file(entry, subject))
    row = {
        "input": entry.id,
        "stage": stage,
        "type": kind,
        "revision": f"{__version__} {revision(study, entry)}",
    }
    row |= {"caption": caption, "preview": preview}
    study.db.put("galleries", row)
    return row


def gallery_file(entry: SlideInput, subject: Subject) -> str:
    folder = legal_name(re.sub(r"[^\w-]", "-", "_".join(subject)))
    return f"{OVERLAYS}/galleries/{folder}/{entry.name}.jpg"


def has_subject(entry: SlideInput, subject: Subject) -> bool:
    if not entry.has_nuclei:
        return False
    return subject[0] in entry.protocol.stages and subject[1] in entry.protocol.types


def _subjects(study: Study, entry: SlideInput) -> list[Subject]:
    """The protocol's own, and the one that the user last asked for."""
    wanted = ((own[0], own[1]) for own in (entry.protocol.gallery, study.setting(SETTING)) if own)
    return [subject for subject in dict.fromkeys(wanted) if has_subject(entry, subject)]
