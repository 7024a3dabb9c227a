"""Read a study's labels: what a person set, confirmed, drew or deleted. An unreviewed call is no label."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import shapely

from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.import_records import complete_kinds, smear_cells
from gonadia.corrections.log import OUTLINE, TRIMMED, Kind
from gonadia.corrections.readings import reference_label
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
            labels = (reference_label(call) for _, call in corrected_image(study, entry).calls())
            stages = Objects([label for label in labels if label])
            cells = Objects(smear_cells(study, entry), complete="cell" in complete)
        if stages or cells:
            image = LabelledImage(
                path=entry.path,
                file=entry.file,
                sha256=entry.sha256,
                animal=animal or None,
                stages=stages,
                cells=cells,
                scene=entry.scene,
                channel_files=entry.channel_files,
                um_per_px=entry.um_per_px,
                nuclear_channel=None if entry.nuclear_channel is None else str(entry.nuclear_channel + 1),
                entry=entry,
            )
            images.append(image)
    return images


def _tubules(state: CorrectedSlide, complete: bool) -> Objects:
    labels, is_blind = [], _blindness(state, "tubule")
    for number in (numbers := state.tubules.numbers()):
        call = state.tubules.call(number)
        # The stage of a profile that a person set aside says nothing.
        staged = None if state.tubules.set_by_hand(number).get("excluded") else reference_label(call)
        if staged or call.drawn:
            labels.append(
                replace(staged or Label(), shape=call.outline, is_drawn=call.drawn, blind=is_blind(number))
            )
    deleted = [state.model.outlines[n] for n in sorted(state.tubules.deleted) if n in state.model.calls]
    shares = share_within(deleted, [state.tubules.outline(number) for number in numbers])
    rejected = [outline for outline, share in zip(deleted, shares, strict=True) if share < REPLACED_FROM]
    return Objects(labels, rejected, complete and sum(label.is_drawn for label in labels) == len(numbers))


def _cells(state: CorrectedSlide, complete: bool) -> Objects:
    cells, labels, is_blind = state.cells, [], _blindness(state, "cell")
    # A cell that was given by its centre has a disc of a set size, which nobody drew.
    disc_px2 = shapely.Point(0, 0).buffer(POINT_RADIUS_UM / state.model.um_per_px, quad_segs=4).area
    for number in sorted((cells.labels.keys() | cells.drawn.keys()) - cells.deleted):
        outline = cells.outline(number)
        is_drawn = number in cells.drawn and not math.isclose(outline.area, disc_px2, rel_tol=0.002)
        labels.append(
            replace(
                cells.labels.get(number, Label()), shape=outline, is_drawn=is_drawn, blind=is_blind(number)
            )
        )
    rejected = [cells.outline(n) for n in sorted(cells.deleted) if n <= len(state.model.cells)]
    return Objects(labels, rejected, complete and len(labels) >= len(cells.table()))


def _blindness(state: CorrectedSlide, kind: Kind) -> Callable[[int], bool]:
    """Whether an object's call and outline were both made without sight of the model's."""
    sighted: dict[int, bool] = defaultdict(bool)
    for (row_kind, number, field), row in state.latest.items():
        sighted[number] |= (
            row_kind == kind
            and field in ("stage", "type", OUTLINE)
            and not row.blind
            and TRIMMED not in row.anchor
        )
    return lambda number: not sighted[number]
