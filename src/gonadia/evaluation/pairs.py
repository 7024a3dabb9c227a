"""Set one image's calls beside its labels. A call where nobody looked is neither right nor wrong."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import shapely

from gonadia.evaluation.calls import Call, Calls
from gonadia.geometry import as_array, by_centre, by_overlap, meant_by, overlaps, share_within
from gonadia.labels.model import LabelledImage, Objects
from gonadia.study.label import Label, consensus

NONE, ALL = "none", "all"  # no object on one side; and every class together
IOUS = {"AP50": 0.5, "AP75": 0.75}
READER_SUBJECTS = BLIND_SAMPLE, EACH_READER, BETWEEN = "blind sample", "each reader", "readers"
Row = dict[str, object]


def all_pairs(image: LabelledImage, calls: Calls) -> Iterator[tuple[str, Row]]:
    """Yield each row of an image with its subject. Most rows have a `reference` and a `model`."""
    yield from stage_pairs(image.stages, calls)
    others = {
        "stage area": area_pairs(image.stages, calls, by_stage=True),
        "tubule area": area_pairs(image.stages, calls, by_stage=False),
        "tubule outline": detections(image.stages, calls.stages, as_boxes=False),
        "cell type": cell_pairs(image.cells, calls),
        "cell box": detections(image.cells, calls.cells, as_boxes=True),
    }
    yield from ((subject, row) for subject, rows in others.items() for row in rows)


def stage_pairs(labels: Objects, calls: Calls) -> Iterator[tuple[str, Row]]:
    """Pair each stage label, and each reader's stage, with the call on its smear or tubule.

    Readers are also paired with the reference and with each other. There, a reader takes the model's place.
    """
    outlines = as_array([call.shape for call in calls.stages])
    for label in labels.named:
        index, readings = meant_by(label.shape, outlines, calls.frame), label.readings
        call = calls.stages[index] if index >= 0 else Call(calls.frame, NONE, 0)
        row: Row = {"reference": label.name, "model": call.name, "blind": label.blind}
        if label.shape:
            row |= {"x_px": round(label.shape.centroid.x, 1), "y_px": round(label.shape.centroid.y, 1)}
        yield "stage", row | {f"p_{stage}": p for stage, p in call.probabilities.items()}
        if blind := [stage for who, stage in readings.items() if who not in label.sighted_readers]:
            yield BLIND_SAMPLE, {"who": ALL, "reference": consensus(blind), "model": call.name}
        for who, stage in readings.items():
            name = f"{who}, with sight of the model's call" if who in label.sighted_readers else who
            yield EACH_READER, {"who": name, "reference": stage, "model": call.name}
            yield "readings", {"who": who, "reference": label.name, "model": stage}
        for one, other in combinations(sorted(readings), 2):
            yield BETWEEN, {"who": f"{one} and {other}", "reference": readings[one], "model": readings[other]}


def cell_pairs(labels: Objects, calls: Calls) -> Iterator[Row]:
    """Pair typed cells by their centres. A cell that only one side has is paired with `NONE`."""
    shapes = [call.shape for call in calls.cells]
    partners = by_centre(shapes, [label.shape for label in labels.labels], calls.reach_px)
    called = dict(zip(partners.tolist(), calls.cells, strict=True))
    for index, label in enumerate(labels.labels):
        if label.name:
            yield {"reference": label.name, "model": called[index].name if index in called else NONE}
    if labels.named or labels.rejected:
        for index in np.flatnonzero((partners < 0) & _judged(shapes, labels, labels.named)).tolist():
            yield {"reference": NONE, "model": calls.cells[index].name}


def area_pairs(labels: Objects, calls: Calls, by_stage: bool) -> Iterator[Row]:
    """Yield the area that each pair of classes shares. Unless `by_stage`, all tubules are one class."""
    used = [own for own in (labels.named if by_stage else labels.drawn) if own.shape and own.shape.area]
    if not used:
        return
    theirs = as_array([label.shape for label in used])
    ours = as_array([call.shape for call in calls.stages])
    reference = [label.name if by_stage else ALL for label in used]
    called = [call.name if by_stage else ALL for call in calls.stages]
    found, labelled, shared = overlaps(ours, theirs)
    for index, other, area in zip(found, labelled, shared, strict=True):
        yield {"reference": reference[other], "model": called[index], "amount": area}
    missed = (shapely.area(theirs) - np.bincount(labelled, shared, len(used))).clip(0)
    for name, area in zip(reference, missed, strict=True):
        yield {"reference": name, "model": NONE, "amount": area}
    everything = [label.shape for label in labels.labels]
    beyond = shapely.area(ours) * (1 - share_within(ours, everything)).clip(0) * _judged(ours, labels, used)
    for name, area in zip(called, beyond, strict=True):
        yield {"reference": NONE, "model": name, "amount": area}
    known = calls.frame if labels.complete else shapely.union_all(labels.rejected)
    empty = known.difference(shapely.union_all([*ours, *everything]))
    yield {"reference": NONE, "model": NONE, "amount": empty.area}


def detections(labels: Objects, calls: Sequence[Call], as_boxes: bool) -> Iterator[Row]:
    """Yield two rows for each drawn label and judged call: one for all classes, and one for its own.

    Each of the `IOUS` says whether a call matches a label's outline or box. The surest calls choose first.
    """
    calls = sorted(calls, key=lambda call: -call.confidence)
    named = [label for label in labels.drawn if label.name]
    classes = {label.name for label in named} | {call.name for call in calls}
    for used, names in ((labels.drawn, [ALL]), (named, classes)):
        judged = _judged([call.shape for call in calls], labels, used)
        for name in sorted(map(str, names)) if used else ():
            rows = [row for row, call in enumerate(calls) if name in (ALL, call.name)]
            ours = as_array([calls[row].shape for row in rows])
            theirs = as_array([label.shape for label in used if name in (ALL, label.name)])
            if as_boxes:
                ours, theirs = shapely.envelope(ours), shapely.envelope(theirs)
            hits = {key: by_overlap(ours, theirs, iou, in_order=True) >= 0 for key, iou in IOUS.items()}
            yield from ({"class": name, "is_label": True} for _ in theirs)
            for index, row in enumerate(rows):
                if judged[row] or hits["AP50"][index]:
                    own = {key: hit[index] for key, hit in hits.items()}
                    yield {"class": name, "is_label": False, "confidence": calls[row].confidence, **own}


def _judged(
    shapes: Sequence[shapely.Geometry] | np.ndarray, labels: Objects, used: list[Label]
) -> np.ndarray:
    """Say which calls can be judged, because they lie mostly where the `used` labels cover the image."""
    if labels.complete:
        ids = set(map(id, used))
        return share_within(shapes, [label.shape for label in labels.labels if id(label) not in ids]) < 0.5
    return share_within(shapes, [*(label.shape for label in used), *labels.rejected]) >= 0.5
