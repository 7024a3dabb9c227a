"""Score the calls on a set of labelled images."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import pandas as pd

from gonadia.evaluation import pairs
from gonadia.evaluation.calls import Calls
from gonadia.evaluation.readers import BETWEEN, BLIND_SAMPLE, EACH_READER, reader_pairs
from gonadia.evaluation.scores import Scores
from gonadia.labels.model import LabelledImage, animals_of

Tables = dict[str, pd.DataFrame]
SMEAR_CYCLE = ["proestrus", "estrus", "metestrus", "diestrus"]


def compare(
    called: Sequence[tuple[LabelledImage, Calls]], stages: Sequence[str], types: Sequence[str]
) -> Tables:
    """The tables of `Scores`, and `calls`: each stage label beside its call. `stages` are in cycle order."""
    images = [image for image, _ in called]
    units, animals = pd.factorize(pd.Series(animals_of(images)), sort=True)
    rows: dict[str, list[pairs.Row]] = defaultdict(list)
    for unit, (image, calls) in zip(units, called, strict=True):
        for subject, own in _rows(image, calls).items():
            rows[subject] += [
                {"unit": unit, "file": image.file, "animal": image.animal, **row} for row in own
            ]
    found = {subject: pd.DataFrame(own) for subject, own in rows.items() if own}
    scores, whole = Scores(len(animals)), all(image.stages.complete for image in images)
    if "stage" in found:
        scores.stages(found["stage"], stages)
    if "stage area" in found:
        n = pd.Series([label.name for image in images for label in image.stages.named]).value_counts()
        scores.areas("stage area", found["stage area"], stages, n, whole)
    if "tubule area" in found:
        n = pd.Series({pairs.ALL: sum(len(image.stages.drawn) for image in images)})
        scores.areas("tubule area", found["tubule area"], [pairs.ALL], n, whole)
    if "cell type" in found:
        scores.cell_types(found["cell type"], types)
    for subject, classes in (("tubule outline", stages), ("cell box", types)):
        if subject in found:
            scores.outlines(subject, found[subject], classes)
    for subject in (BLIND_SAMPLE, EACH_READER, BETWEEN):
        for who, own in found[subject].groupby("who") if subject in found else ():
            scores.readers(subject, str(who), own, stages)
    for who, own in found["readings"].groupby("who") if "readings" in found else ():
        scores.reader_points(str(who), own, stages)
    return scores.tables() | ({"calls": found["stage"].drop(columns="unit")} if "stage" in found else {})


def smear_cycle(stages: int) -> list[str]:
    return [stage for stage in SMEAR_CYCLE if stages == 4 or stage != "metestrus"]


def _rows(image: LabelledImage, calls: Calls) -> dict[str, Iterable[pairs.Row]]:
    return {
        "stage": pairs.stage_pairs(image.stages, calls),
        "stage area": pairs.area_pairs(image.stages, calls, by_stage=True),
        "tubule area": pairs.area_pairs(image.stages, calls, by_stage=False),
        "tubule outline": pairs.detections(image.stages, calls.stages, as_boxes=False),
        "cell type": pairs.cell_pairs(image.cells, calls),
        "cell box": pairs.detections(image.cells, calls.cells, as_boxes=True),
        "readings": pairs.readings(image.stages),
        **reader_pairs(image.stages, calls),
    }
