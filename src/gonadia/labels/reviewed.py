"""The labels in a study: what a person set, confirmed, drew or deleted. The model's other calls are none."""

import math
from collections import defaultdict
from collections.abc import Callable

import shapely

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.import_records import complete_kinds, smear_cells
from gonadia.corrections.log import OUTLINE, Kind
from gonadia.corrections.shapes import POINT_RADIUS_UM
from gonadia.geometry import share_within
from gonadia.labels.model import Label, LabelledImage, Objects
from gonadia.study.store import Input, Row, Study

REPLACED_FROM = 0.1  # share of a deleted outline in standing ones, from which it was redrawn and not refused


def study_images(study: Study, job: str) -> list[LabelledImage]:
    samples, images = study.samples(), []
    for entry in (entry for entry in study.inputs() if entry.job == job):
        state, complete = CorrectedImage.of(study, entry), complete_kinds(study, entry)
        if job == "smear":
            stages, cells = _smear_stage(state), _smear_cells(study, entry, "cell" in complete)
        else:
            stages, cells = _tubules(state, "tubule" in complete), _cells(state, "cell" in complete)
        if stages or cells:
            animal = samples[entry.id].animal if entry.id in samples else None
            channel = entry.facts.get("nuclear_channel")
            images.append(
                LabelledImage(
                    entry.path,
                    entry.file,
                    entry.sha256,
                    animal or (None if job == "smear" else entry.file.partition("#")[0]),
                    stages,
                    cells,
                    entry.scene,
                    entry.facts["um_per_px"],
                    None if channel is None else str(channel + 1),
                    entry,
                )
            )
    return images


def _smear_stage(state: CorrectedImage) -> Objects:
    call = state.tubules.call(0)
    return Objects([Label(None, call["stage"], False, call["blind"], _readings(call))] * call["reviewed"])


def _smear_cells(study: Study, entry: Input, complete: bool) -> Objects:
    labels = [Label(shape, name, bool(shape.area), blind) for shape, name, blind in smear_cells(study, entry)]
    return Objects(labels, complete=complete)


def _tubules(state: CorrectedImage, complete: bool) -> Objects:
    labels, is_blind = [], _blindness(state, "tubule")
    for number in (numbers := state.tubules.numbers()):
        call = state.tubules.call(number)
        # The stage of a profile that a person set aside says nothing.
        is_staged = call["reviewed"] and state.tubules.fields[number].get("excluded") is not True
        if is_staged or call["drawn"]:
            outline, stage = state.tubules.outline(number), call["stage"] if is_staged else None
            labels.append(
                Label(outline, stage, call["drawn"], is_blind(number), _readings(call) if stage else {})
            )
    deleted = [state.model.outlines[n] for n in sorted(state.tubules.deleted) if n in state.model.calls]
    shares = share_within(deleted, [state.tubules.outline(number) for number in numbers])
    rejected = [outline for outline, share in zip(deleted, shares, strict=True) if share < REPLACED_FROM]
    return Objects(labels, rejected, complete and sum(label.is_drawn for label in labels) == len(numbers))


def _cells(state: CorrectedImage, complete: bool) -> Objects:
    cells, labels, is_blind = state.cells, [], _blindness(state, "cell")
    # A cell that was given by its centre has a disc of a set size, which nobody drew.
    disc_px2 = shapely.Point(0, 0).buffer(POINT_RADIUS_UM / state.model.um_per_px, quad_segs=4).area
    for number in sorted((cells.fields.keys() | cells.drawn.keys()) - cells.deleted):
        outline = cells.outline(number)
        is_drawn = number in cells.drawn and not math.isclose(outline.area, disc_px2, rel_tol=0.002)
        labels.append(Label(outline, cells.fields.get(number, {}).get("type"), is_drawn, is_blind(number)))
    rejected = [cells.outline(n) for n in sorted(cells.deleted) if n <= len(state.model.cells)]
    return Objects(labels, rejected, complete and len(labels) >= len(cells.table()))


def _blindness(state: CorrectedImage, kind: Kind) -> Callable[[int], bool]:
    """Whether an object's call and outline were both made without sight of the model's."""
    sighted: dict[int, bool] = defaultdict(bool)
    for (own, number, field), row in state.latest.items():
        sighted[number] |= own == kind and field in ("stage", "type", OUTLINE) and not row.blind
    return lambda number: not sighted[number]


def _readings(call: Row) -> dict[str, str]:
    return {who: reading["stage"] for who, reading in call["readings"].items()}
