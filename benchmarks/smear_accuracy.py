"""Smear stages, flags and cells against SECREIT's experts and ODES's boxes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import Figure, estimated, f1, matched_points, share
from smear_folds import GROUPED, balanced_accuracy, folds, without

from gonadia.evaluation.intervals import resampled, with_interval
from gonadia.images.files import read_pixels
from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import load_model
from gonadia.recipes.datasets import plain_stages, smear_boxes, smear_labels
from gonadia.recipes.smear_stage import fit_smear_stage, staged_rows, with_fields
from gonadia.smear.cells import CELL_TYPES, Field
from gonadia.smear.stage import STAGES, UNSCORABLE, SmearCall, call_smear, obstacles, stage_probabilities


def figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    model = load_model("smear", folder)
    rows = with_fields(data, staged_rows(data), model.networks["cells"])
    # Only the classifier needs folds: the cell network saw no SECREIT field, nor a crop of one.
    for name, parts in folds(rows[rows.source == "secreit"]).items():
        scored = pd.concat(
            [_called(held_out, fit_smear_stage(without(rows, held_out))) for held_out in parts]
        )
        yield balanced_accuracy(name, scored, floor=0.85 if name == GROUPED else None)
        if name == GROUPED:
            yield from _doubt(scored)

    labels = smear_labels(data)
    test = with_fields(data, labels.query("source == 'odes' and split == 'test'"), model.networks["cells"])
    plain = _called(test.assign(stage=plain_stages(test)).dropna(subset="stage"), model.classifier)
    right = int((plain.called == plain.stage).sum())
    yield share(
        "Plain images of the ODES test split", "stage that the boxes imply", right, len(plain), "expert"
    )
    counts = np.array([cell_matches(data, row.file, row.boxes, row.field) for row in test.itertuples()])
    for kind, name in enumerate(CELL_TYPES):
        yield f1("Cells of the ODES test split", f"F1, {name}", counts[:, kind], "expert")


def _called(rows: pd.DataFrame, classifier: StageClassifier) -> pd.DataFrame:
    calls = [
        SmearCall(UNSCORABLE, {}, reasons)
        if (reasons := obstacles(field))
        else call_smear(field, stage_probabilities(field, classifier))
        for field in rows.field
    ]
    return rows.assign(call=calls, called=[call.stage for call in calls])


def _doubt(scored: pd.DataFrame) -> Iterator[Figure]:
    wrong = (scored.called != scored.stage).to_numpy()
    flagged = np.array([bool(call.flags) for call in scored.call])
    proestrus = (scored.stage == "proestrus").to_numpy()
    yield share(
        GROUPED, "proestrus sensitivity", int((proestrus & ~wrong).sum()), int(proestrus.sum()), "expert"
    )
    yield share(GROUPED, "fields flagged", int(flagged.sum()), len(scored), "expert")
    if wrong.any():
        yield share(GROUPED, "errors flagged", int((wrong & flagged).sum()), int(wrong.sum()), "expert")

    confidence = np.array([max(call.probabilities.values(), default=1 / len(STAGES)) for call in scored.call])
    slides, names = pd.factorize(scored.split_group, sort=True)
    weights = resampled(len(names))[:, slides]
    mean = with_interval(weights @ confidence / weights.sum(axis=1))
    test = estimated(GROUPED, "mean confidence", mean, len(scored), "expert")
    bands = {"under 0.9": confidence < 0.9, "from 0.9": confidence >= 0.9}
    counts = (f"{name}: {(~wrong[band]).sum()}/{band.sum()} right" for name, band in bands.items())
    yield Figure(test, ", ".join(counts))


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
