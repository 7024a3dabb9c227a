"""Turn pairs of labels and calls into tables of measures. Each row of pairs has its animal's `unit`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gonadia.evaluation import confusion
from gonadia.evaluation.intervals import resampled, with_interval
from gonadia.evaluation.pairs import ALL, IOUS, NONE
from gonadia.evaluation.ranking import Roc, average_precision

MEAN = "mean"  # over the classes that the reference has
COLUMNS = {
    "metrics": ["subject", "class", "measure", "value", "ci_low", "ci_high", "n"],
    "confusion": ["subject", "reference", "model", "amount"],
    "roc": ["stage", "threshold", "false_positive_rate", "sensitivity"],
    "stage_frequencies": ["by", "stage", "pct_reference", "pct_model", "difference", "ci_low", "ci_high"],
}


class Scores:
    def __init__(self, units: int) -> None:
        self._weights = resampled(units)
        self._rows: dict[str, list[tuple]] = defaultdict(list)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: pd.DataFrame(self._rows[name], columns=columns) for name, columns in COLUMNS.items()}

    def stages(self, pairs: pd.DataFrame, stages: Sequence[str]) -> None:
        """`stages` are in cycle order. `pairs` has `reference`, `model` and perhaps `p_<stage>`."""
        matrix, names = self._matrix("stage", pairs, stages)
        n, counts = len(pairs), matrix[0].sum(axis=1)
        sensitivity = confusion.sensitivity(matrix)
        self._add("stage", ALL, n, accuracy=confusion.accuracy(matrix))
        self._add("stage", ALL, n, balanced_accuracy=confusion.mean_of_known(sensitivity[:, : len(stages)]))
        if len(stages) > 3:  # in a cycle of three, all are neighbours
            self._add("stage", ALL, n, within_one_stage=confusion.within_one(matrix, len(stages)))
        self._add("stage", ALL, n, kappa=confusion.kappa(matrix))
        self._by_class("stage", stages, counts, matrix, sensitivity=sensitivity, F1=confusion.dice(matrix))
        self._by_class("stage", stages, counts, specificity=confusion.specificity(matrix))
        for stage, count in zip(stages, counts, strict=False):
            if f"p_{stage}" in pairs and 0 < count < n:
                roc = Roc(
                    (pairs.reference == stage).to_numpy(), pairs[f"p_{stage}"].fillna(0).to_numpy(float)
                )
                units = pairs.unit.to_numpy()
                self._add(
                    "stage", stage, count, AUC=np.array([roc.area(row[units]) for row in self._weights])
                )
                self._rows["roc"] += [
                    (stage, *point) for point in zip(roc.thresholds, *roc.curve(), strict=True)
                ]
        self._frequencies("count", matrix, names)

    def areas(
        self, subject: str, pairs: pd.DataFrame, classes: Sequence[str], n: pd.Series, whole: bool
    ) -> None:
        """`n` counts the labels of each class. The background is a class too where images are `whole`."""
        matrix, names = self._matrix(subject, pairs, classes)
        dice, iou = confusion.dice(matrix), confusion.iou(matrix)
        scored = [i for i, name in enumerate(names) if name in classes or (whole and name == NONE)]
        sensitivity, shares = confusion.sensitivity(matrix), matrix.sum(axis=2)[:, scored]
        present = np.where(shares > 0, 1, np.nan)
        self._add(
            subject,
            ALL,
            n.sum(),
            pixel_accuracy=confusion.accuracy(matrix),
            mean_accuracy=confusion.mean_of_known(sensitivity[:, scored]),
            mean_IoU=confusion.mean_of_known(iou[:, scored] * present),
            weighted_IoU=confusion.ratio(np.nansum(iou[:, scored] * shares, axis=1), shares.sum(axis=1)),
        )
        counts = n.reindex(classes, fill_value=0).to_numpy()
        self._by_class(subject, classes, counts, matrix, sensitivity=sensitivity, Dice=dice, IoU=iou)
        if len(classes) > 1:
            self._add(
                subject, MEAN, n.sum(), Dice=confusion.mean_of_known((dice * _had(matrix))[:, : len(classes)])
            )
            self._frequencies("area", matrix[:, :-1, :-1], names[:-1])

    def cell_types(self, pairs: pd.DataFrame, types: Sequence[str]) -> None:
        matrix, _ = self._matrix("cell type", pairs, types)
        counts, found, dice = matrix[0].sum(axis=1), matrix[:, :-1, :-1], confusion.dice(matrix)
        n = counts[:-1].sum()
        share = confusion.ratio(found.sum(axis=(1, 2)), matrix[:, :-1].sum(axis=(1, 2)))
        self._add("cell type", ALL, n, found=share)
        self._add("cell type", ALL, found[0].sum(), accuracy=confusion.accuracy(found))
        self._by_class(
            "cell type", types, counts, matrix, sensitivity=confusion.sensitivity(matrix), Dice=dice
        )
        self._add("cell type", MEAN, n, Dice=confusion.mean_of_known((dice * _had(matrix))[:, :-1]))

    def outlines(self, subject: str, rows: pd.DataFrame, classes: Sequence[str]) -> None:
        """`rows` are from `pairs.detections`. Precision, recall and F1 are at the first IoU."""
        hit_columns = [f"hit_{iou}" for iou in IOUS]
        rows = rows.reindex(columns=["unit", "class", "is_label", "confidence", *hit_columns])
        each = defaultdict(list)
        for name in [ALL, *classes]:
            own = rows[rows["class"] == name]
            calls = own[~own.is_label].sort_values("confidence", ascending=False, kind="stable")
            if not (n := own.is_label.sum()):
                continue
            units, is_hit = calls.unit.to_numpy(int), [calls[column].to_numpy(bool) for column in hit_columns]
            labels, called, hits = (
                self._weights @ np.bincount(some, minlength=self._weights.shape[1])
                for some in (own.unit[own.is_label], units, units[is_hit[0]])
            )
            measures = {
                "precision": confusion.ratio(hits, called),
                "recall": confusion.ratio(hits, labels),
                "F1": confusion.ratio(2 * hits, called + labels),
            }
            for iou, hit in zip(IOUS, is_hit, strict=True) if calls.confidence.notna().all() else ():
                draws = zip(labels, self._weights, strict=True)
                measures[f"AP{iou * 100:.0f}"] = np.array(
                    [average_precision(hit, n, w[units]) for n, w in draws]
                )
            self._add(subject, name, n, **measures)
            for measure, values in measures.items() if name != ALL else ():
                each[measure].append(values)
        n = (rows.is_label & rows["class"].isin(classes)).sum()
        self._add(subject, MEAN, n, **{m: confusion.mean_of_known(np.transpose(v)) for m, v in each.items()})

    def readers(self, who: str, pairs: pd.DataFrame, stages: Sequence[str]) -> None:
        """One reader's stages are `reference`, and the other's `model`."""
        matrix, _ = self._matrix(f"readers: {who}", pairs, stages)
        self._add(
            "readers", who, len(pairs), agreement=confusion.accuracy(matrix), kappa=confusion.kappa(matrix)
        )
        if len(stages) > 3:
            self._add("readers", who, len(pairs), within_one_stage=confusion.within_one(matrix, len(stages)))

    def _matrix(
        self, subject: str, pairs: pd.DataFrame, classes: Sequence[str]
    ) -> tuple[np.ndarray, list[str]]:
        """A matrix per resample. Its names are `classes`, then any others that occur, and `NONE` last."""
        names = [*classes, *sorted({*pairs.reference, *pairs.model} - {*classes, NONE}), NONE]
        amounts = pairs.get("amount", 1)
        by_unit = confusion.confusion_matrices(
            pairs.reference, pairs.model, names, pairs.unit.to_numpy(), amounts, self._weights.shape[1]
        )
        matrix = np.tensordot(self._weights, by_unit, 1)
        rows, columns = (
            [i for i, name in enumerate(names) if name in classes or matrix[0].sum(axis=axis)[i]]
            for axis in (1, 0)
        )
        self._rows["confusion"] += [
            (subject, names[i], names[j], round(matrix[0, i, j])) for i in rows for j in columns
        ]
        return matrix, names

    def _frequencies(self, by: str, matrix: np.ndarray, names: Sequence[str]) -> None:
        total = matrix.sum(axis=(1, 2))[:, None]
        reference, model = (100 * confusion.ratio(matrix.sum(axis=axis), total) for axis in (2, 1))
        for i, name in enumerate(names):
            if reference[0, i] or model[0, i]:
                difference = with_interval(model[:, i] - reference[:, i])
                self._rows["stage_frequencies"].append((by, name, reference[0, i], model[0, i], *difference))

    def _by_class(
        self,
        subject: str,
        classes: Sequence[str],
        counts: np.ndarray,
        matrix: np.ndarray | None = None,
        **measures: np.ndarray,
    ) -> None:
        """With `matrix`, precision is added."""
        measures |= {} if matrix is None else {"precision": confusion.precision(matrix)}
        for index, name in enumerate(classes):
            self._add(subject, name, counts[index], **{key: own[:, index] for key, own in measures.items()})

    def _add(self, subject: str, name: str, n: float, **measures: np.ndarray) -> None:
        for measure, values in measures.items():
            self._rows["metrics"].append(
                (subject, name, measure.replace("_", " "), *with_interval(values), int(n))
            )


def _had(matrix: np.ndarray) -> np.ndarray:
    """1 for each class that the reference has, and NaN for the others."""
    return np.where(matrix.sum(axis=-1) > 0, 1, np.nan)
