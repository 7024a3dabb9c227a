"""Smear stages, flags and cells against SECREIT's experts, a lab's unstained smears and ODES's boxes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import Figure, estimated, f1, matched_points, share
from smear_folds import BY_ANIMAL, GROUPED, ODES_TEST, balanced_accuracy, called, stagers

from gonadia.evaluation.intervals import resampled, with_interval
from gonadia.images.files import read_pixels
from gonadia.models.folder import load_model
from gonadia.recipes.datasets import plain_stages, smear_boxes, smear_labels, staged_by_people
from gonadia.recipes.smear_copies import Camera
from gonadia.recipes.smear_examples import with_fields
from gonadia.smear.cells import CELL_TYPES, Field, find_cells
from gonadia.smear.stage import UNSCORABLE
from gonadia.smear.stager import stager_of

STAINED, UNSTAINED = "SECREIT fields of an experiment kept back", "Unstained smears of three mice kept back"


def figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    """The classifier and the gates are refitted without each scored slide or animal."""
    model, labels, staged = load_model("smear", folder), smear_labels(data), staged_by_people(data)
    find, splits = partial(find_cells, network=model.networks["cells"]), stagers(data, model)
    secreit = staged[staged.source == "secreit"]
    scored = called(with_fields(data, secreit, find), splits[GROUPED])
    yield balanced_accuracy(STAINED, scored[~scored.for_network], floor=0.85)
    yield from doubts(STAINED, scored[~scored.for_network], "expert")
    yield replace(
        accuracy("SECREIT fields, trained on", scored[scored.for_network], "expert"), is_for_card=False
    )
    small = with_fields(data, secreit[~secreit.for_network].assign(camera=Camera(640)), find)
    yield accuracy(f"{STAINED}, 640 px wide", called(small, splits[GROUPED]), "expert")

    scored = called(with_fields(data, staged[staged.source == "wet"], find), splits[BY_ANIMAL])
    yield accuracy(UNSTAINED, scored[~scored.for_network], "the lab")
    yield from doubts(UNSTAINED, scored[~scored.for_network], "the lab")
    yield replace(
        accuracy("Unstained smears, trained on", scored[scored.for_network], "the lab"), is_for_card=False
    )

    other = pd.read_csv(data / "smear/second_lab/labels.csv").replace("metestrus", "diestrus")
    other = with_fields(data, other.assign(file="second_lab/" + other.file, split_group=other.animal), find)
    scored = called(other, [(list(other.split_group), stager_of(model))])
    yield accuracy("Unstained smears of a second lab", scored, "the lab")
    yield from doubts("Unstained smears of a second lab", scored, "the lab")

    test = with_fields(data, labels.query("source == 'odes' and split == 'test'"), find)
    scored = called(test.assign(stage=plain_stages(test)).dropna(subset="stage"), splits[ODES_TEST])
    yield accuracy(ODES_TEST, scored, "expert", "stage that the boxes imply")
    yield from doubts(ODES_TEST, scored, "expert")
    counts = np.array([cell_matches(data, row.file, row.boxes, row.field) for row in test.itertuples()])
    for kind, name in enumerate(CELL_TYPES):
        yield f1("Cells of the ODES test split", f"F1, {name}", counts[:, kind], "expert")

    rats = labels.query("source == 'buap_rat'").dropna(subset="stage").replace("metestrus", "diestrus")
    scored = called(with_fields(data, rats, find), [(list(rats.split_group), stager_of(model))])
    given = int((scored.called != UNSCORABLE).sum())
    yield share("BUAP rat tiles of 100 x 90 px", "given a stage", given, len(scored), "expert")


def accuracy(data: str, scored: pd.DataFrame, reference: str, measure: str = "accuracy") -> Figure:
    return share(data, measure, int((scored.called == scored.stage).sum()), len(scored), reference)


def doubts(data: str, scored: pd.DataFrame, reference: str) -> Iterator[Figure]:
    """How often fields are flagged, how often an error is not, and whether the probabilities hold."""
    flagged = np.array([bool(call.flags) for call in scored.call])
    wrong = (scored.called != scored.stage).to_numpy()
    yield share(data, "fields flagged", int(flagged.sum()), len(scored), reference)
    yield share(data, "wrong and unflagged", int((wrong & ~flagged).sum()), len(scored), reference)

    is_staged = (scored.called != UNSCORABLE).to_numpy()
    confidence = np.array([max(call.probabilities.values()) for call in scored.call[is_staged]])
    groups, names = pd.factorize(scored.split_group[is_staged], sort=True)
    weights, right = resampled(len(names))[:, groups], ~wrong[is_staged]
    mean = with_interval(weights @ confidence / weights.sum(axis=1))
    bands = {"under 0.9": confidence < 0.9, "from 0.9": confidence >= 0.9}
    counts = (f"{name}: {right[band].sum()}/{band.sum()} right" for name, band in bands.items())
    yield Figure(estimated(data, "mean confidence", mean, len(confidence), reference), ", ".join(counts))


def cell_matches(data: Path, image: str, boxes: str, field: Field) -> list[tuple[int, int, int]]:
    """Hits, false and missed cells of each type. A hit has its centre in a box of its own type."""
    cells = smear_boxes(data / "smear" / boxes, read_pixels(data / "smear" / image).shape)
    counts = []
    for kind in range(len(CELL_TYPES)):
        true, xy = cells[cells[:, 0] == kind], field.xy_px[field.kinds.argmax(axis=1) == kind]
        half = true[:, 3:] / 2
        hits = len(matched_points(np.hstack([true[:, 1:3] - half, true[:, 1:3] + half]), xy)[0])
        counts.append((hits, len(xy) - hits, len(true) - hits))
    return counts
