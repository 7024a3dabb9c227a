"""Read a study's labels: what a person set, confirmed, drew or deleted. An unreviewed call is no label."""

import math
from dataclasses import replace

import shapely

from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.import_records import complete_kinds, smear_cells
from gonadia.corrections.log import OUTLINE, TRIMMED, Kind
from gonadia.corrections.reviewed import corrected_image
from gonadia.corrections.shapes import POINT_RADIUS_UM
from gonadia.geometry import share_within
from gonadia.labels.model import LabelledImage, Objects
from gonadia.study.label import Label
from gonadia.study.records import SlideInput
from gonadia.study.store import Study

REPLACED_FROM = 0.1  # a deleted outline that remaining ones cover this much was replaced, not rejected


def study_images(study: Study, job: str) -> list[LabelledImage]:
    """The images of `job` that have any label. A slide without an animal counts as an animal of its own."""
    samples, images = study.samples(), []
    for entry in (entry for entry in study.inputs() if entry.job == job):
        complete = complete_kinds(study, entry)
        animal = samples[entry.id].animal if entry.id in samples else None
        if isinstance(entry, SlideInput):
            slide = CorrectedSlide.of(study, entry)
            stages, cells = _tubules(slide, "tubule" in complete), _cells(slide, "cell" in complete)
            animal = animal or entry.file.partition("#")[0]
        else:
            labels = (call.reference_label for _, call in corrected_image(study, entry).calls())
            stages = Objects([label for label in labels if label])
            cells = Objects(smear_cells(study, entry), complete="cell" in complete)
        if stages or cells:
            image = LabelledImage(entry.source, entry.file, entry.sha256, animal or None, stages, cells)
            channel = None if entry.nuclear_channel is None else str(entry.nuclear_channel + 1)
            images.append(replace(image, um_per_px=entry.um_per_px, nuclear_channel=channel, entry=entry))
    return images


def _tubules(state: CorrectedSlide, complete: bool) -> Objects:
    labels, sighted = [], _sighted(state, "tubule")
    for number in (numbers := state.tubules.numbers()):
        call = state.tubules.call(number)
        # The stage of a profile that a person set aside says nothing.
        staged = None if state.tubules.set_by_hand(number).get("excluded") else call.reference_label
        if staged or call.drawn:
            label = replace(staged or Label(), shape=call.outline, is_drawn=call.drawn)
            labels.append(replace(label, blind=number not in sighted))
    deleted = [state.model.outlines[n] for n in sorted(state.tubules.deleted) if n in state.model.calls]
    shares = share_within(deleted, [state.tubules.outline(number) for number in numbers])
    rejected = [outline for outline, share in zip(deleted, shares, strict=True) if share < REPLACED_FROM]
    return Objects(labels, rejected, complete and sum(label.is_drawn for label in labels) == len(numbers))


def _cells(state: CorrectedSlide, complete: bool) -> Objects:
    cells, labels, sighted = state.cells, [], _sighted(state, "cell")
    # A cell that was given by its centre has a disc of a set size, which nobody drew.
    disc_px2 = shapely.Point(0, 0).buffer(POINT_RADIUS_UM / state.model.um_per_px, quad_segs=4).area
    for number in sorted((cells.labels.keys() | cells.drawn.keys()) - cells.deleted):
        outline = cells.outline(number)
        is_drawn = number in cells.drawn and not math.isclose(outline.area, disc_px2, rel_tol=0.002)
        label = cells.labels.get(number, Label())
        labels.append(replace(label, shape=outline, is_drawn=is_drawn, blind=number not in sighted))
    rejected = [cells.outline(n) for n in sorted(cells.deleted) if n <= len(state.model.cells)]
    return Objects(labels, rejected, complete and len(labels) >= len(cells.table()))


def _sighted(state: CorrectedSlide, kind: Kind) -> set[int]:
    """Return the objects whose label was given by someone who could see the model's call."""
    return {
        number
        for (own, number, field), row in state.latest.items()
        if own == kind and field in ("stage", "type", OUTLINE) and not row.blind and TRIMMED not in row.anchor
    }
