"""Smear stages and cells against SECREIT's experts and ODES's boxes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import Figure, bootstrap, f1, matched_points, share

from gonadia.models.card import Test
from gonadia.models.folder import load_model
from gonadia.smear.cells import CELL_TYPES, Field
from gonadia.smear.stage import STAGES, call_smear
from gonadia.training.datasets import plain_stages, smear_boxes, smear_labels
from gonadia.training.smear_stage import fit_smear_stage, staged_rows, with_fields


def figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    model = load_model("smear", folder)
    rows = with_fields(data, staged_rows(data), model.networks["cells"])
    grouped = held_out_calls(rows, "split_group")
    yield balanced_accuracy("SECREIT fields, grouped cross-validation", grouped, floor=0.85)
    yield balanced_accuracy("SECREIT fields, one experiment left out", held_out_calls(rows, "experiment"))

    labels = smear_labels(data)
    test = with_fields(
        data, labels[(labels.source == "odes") & (labels.split == "test")], model.networks["cells"]
    )
    plain = test.assign(stage=plain_stages(test)).dropna(subset="stage")
    right = sum(call_smear(row.field, model.classifier).stage == row.stage for row in plain.itertuples())
    yield share(
        "Plain images of the ODES test split", "stage as the boxes imply", right, len(plain), "expert"
    )
    counts = np.array([_cell_matches(data / "smear" / row.boxes, row.field) for row in test.itertuples()])
    for kind, name in enumerate(CELL_TYPES):
        yield f1("Cells of the ODES test split", f"F1, {name}", counts[:, kind], "expert")


def held_out_calls(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """Stage each SECREIT field with a classifier that saw nothing of its value of `by`, nor of its slide.

    The cell network needs no folds: it was trained on no SECREIT field, and on no crop of one.
    """
    parts = []
    for _, scored in rows[rows.source == "secreit"].groupby(by):
        classifier = fit_smear_stage(rows[~rows.split_group.isin(scored.split_group)])
        parts.append(scored.assign(call=[call_smear(field, classifier) for field in scored.field]))
    return pd.concat(parts)


def balanced_accuracy(data: str, scored: pd.DataFrame, floor: float | None = None) -> Figure:
    """An unscorable field counts as an error."""
    truth = scored.stage.to_numpy(str)
    right = truth == [call.stage for call in scored.call]

    def statistic(rows: np.ndarray) -> float:
        return float(np.mean([right[rows][truth[rows] == stage].mean() for stage in np.unique(truth[rows])]))

    value = round(statistic(np.arange(len(truth))), 3)
    interval = bootstrap(statistic, scored.split_group.to_numpy(str))
    test = Test(
        data=data,
        measure="balanced accuracy",
        value=value,
        n=len(truth),
        interval=interval,
        reference="expert",
    )
    return Figure(
        test, ", ".join(f"{s} {right[truth == s].sum()}/{(truth == s).sum()}" for s in STAGES), floor
    )


def _cell_matches(boxes: Path, field: Field) -> list[tuple[int, int, int]]:
    """Hits, false and missed cells of each type. A hit has its centre in a box of its own type."""
    cells = smear_boxes(boxes, tuple(round(side / field.photo_scale) for side in field.photo.shape[:2]))
    counts = []
    for kind in range(len(CELL_TYPES)):
        true, xy = cells[cells[:, 0] == kind], field.xy_px[field.kinds.argmax(axis=1) == kind]
        half = true[:, 3:] / 2
        hits = len(matched_points(np.hstack([true[:, 1:3] - half, true[:, 1:3] + half]), xy)[0])
        counts.append((hits, len(xy) - hits, len(true) - hits))
    return counts
