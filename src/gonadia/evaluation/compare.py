"""Score the calls on a set of labelled images."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from gonadia.evaluation.calls import Calls
from gonadia.evaluation.pairs import ALL, READER_SUBJECTS, all_pairs
from gonadia.evaluation.scores import Scores, Tables
from gonadia.labels.model import LabelledImage, animals_of

HEADLINES = [
    ("stage", "accuracy", "Stage accuracy"),
    ("stage", "balanced accuracy", "Balanced stage accuracy"),
    ("blind sample", "agreement", "Stage accuracy, blind readings alone"),
    ("tubule outline", "F1", "Tubule F1"),
    ("tubule area", "Dice", "Tubule area Dice"),
    ("cell type", "accuracy", "Cell type accuracy"),
    ("cell box", "F1", "Cell F1"),
]


def compare(
    called: Sequence[tuple[LabelledImage, Calls]], stages: Sequence[str], types: Sequence[str]
) -> Tables:
    """Return the tables of `Scores`, and `calls`: each stage label beside its call."""
    images, rows = [image for image, _ in called], defaultdict(list)
    units, animals = pd.factorize(pd.Series(animals_of(images)), sort=True)
    for unit, (image, calls) in zip(units, called, strict=True):
        for subject, row in all_pairs(image, calls):
            rows[subject].append({"unit": unit, "file": image.file, "animal": image.animal, **row})
    found = {subject: pd.DataFrame(own) for subject, own in rows.items()}
    scores, whole = Scores(len(animals)), all(image.stages.complete for image in images)
    if "stage" in found:
        scores.stages(found["stage"], stages)
    if "stage area" in found:
        n = found["stage"].reference.value_counts()
        scores.areas("stage area", found["stage area"], stages, n, whole)
    if "tubule area" in found:
        n = pd.Series({ALL: sum(len(image.stages.drawn) for image in images)})
        scores.areas("tubule area", found["tubule area"], [ALL], n, whole)
    if "cell type" in found:
        scores.cell_types(found["cell type"], types)
    for subject, classes in (("tubule outline", stages), ("cell box", types)):
        if subject in found:
            scores.outlines(subject, found[subject], classes)
    for subject in READER_SUBJECTS:
        for who, own in found[subject].groupby("who") if subject in found else ():
            scores.readers(subject, str(who), own, stages)
    for who, own in found["readings"].groupby("who") if "readings" in found else ():
        scores.reader_points(str(who), own, stages)
    return scores.tables() | ({"calls": found["stage"].drop(columns="unit")} if "stage" in found else {})


def headlines(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return the few rows of `metrics` that say most, with their full names as `measure`."""
    names = pd.DataFrame(HEADLINES, columns=["subject", "measure", "name"]).assign(**{"class": ALL})
    rows = names.merge(metrics).dropna(subset="value")
    return rows.assign(measure=rows["name"])[["measure", "value", "ci_low", "ci_high", "n"]]
