"""Turn pairs of labels and calls into tables of measures. Each row of pairs has its animal's `unit`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gonadia.analysis.significance import wilson
from gonadia.evaluation import confusion
from gonadia.evaluation.intervals import (
    Estimate,
    f1_with_interval,
    kappa_with_interval,
    resampled,
    with_interval,
)
from gonadia.evaluation.pairs import ALL, IOUS, NONE
from gonadia.evaluation.ranking import Roc, average_precision

MEAN = "mean"  # over the classes that the reference has
COLUMNS = {
    "metrics": ["subject", "class", "measure", "value", "ci_low", "ci_high", "n"],
    "confusion": ["subject", "reference", "model", "amount"],
    "roc": ["stage", "threshold", "false_positive_rate", "sensitivity"],
    "reader_points": ["reader", "stage", "false_positive_rate", "sensitivity", "n"],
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
        balanced = confusion.mean_of_known(confusion.sensitivity(matrix)[:, : len(stages)])
        self._add("stage", ALL, n, accuracy=with_interval(confusion.accuracy(matrix), n))
        self._add(
            "stage", ALL, n, balanced_accuracy=with_interval(balanced, _balanced_n(counts[: len(stages)]))
        )
        if len(stages) > 3:  # in a cycle of three, all are neighbours
            self._add(
                "stage", ALL, n, within_one_stage=with_interval(confusion.within_one(matrix, len(stages)), n)
            )
        self._add("stage", ALL, n, kappa=_kappa(matrix))
        self._counts_by_class("stage", stages, matrix, "F1")
        specificity = confusion.specificity(matrix)
        for index, stage in enumerate(stages):
            self._add(
                "stage",
                stage,
                counts[index],
                specificity=with_interval(specificity[:, index], n - counts[index]),
            )
        for stage, count in zip(stages, counts, strict=False):
            if f"p_{stage}" in pairs and 0 < count < n:
                roc = Roc(
                    (pairs.reference == stage).to_numpy(), pairs[f"p_{stage}"].fillna(0).to_numpy(float)
                )
                units = pairs.unit.to_numpy()
                areas = np.array([roc.area(row[units]) for row in self._weights])
                # As many trials as give a share of one half the variance of an AUC of one half.
                self._add("stage", stage, count, AUC=with_interval(areas, 3 * count * (n - count) / (n + 1)))
                self._rows["roc"] += [
                    (stage, *point) for point in zip(roc.thresholds, *roc.curve(), strict=True)
                ]
        self._frequencies("count", matrix, names, n)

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
        by_class = {
            "sensitivity": sensitivity,
            "Dice": dice,
            "IoU": iou,
            "precision": confusion.precision(matrix),
        }
        for index, name in enumerate(classes):
            self._add(
                subject, name, counts[index], **{key: values[:, index] for key, values in by_class.items()}
            )
        if len(classes) > 1:
            self._add(
                subject, MEAN, n.sum(), Dice=confusion.mean_of_known((dice * _had(matrix))[:, : len(classes)])
            )
            self._frequencies("area", matrix[:, :-1, :-1], names[:-1], n.sum())

    def cell_types(self, pairs: pd.DataFrame, types: Sequence[str]) -> None:
        matrix, _ = self._matrix("cell type", pairs, types)
        counts, found, dice = matrix[0].sum(axis=1), matrix[:, :-1, :-1], confusion.dice(matrix)
        n = counts[:-1].sum()
        share = confusion.ratio(found.sum(axis=(1, 2)), matrix[:, :-1].sum(axis=(1, 2)))
        self._add("cell type", ALL, n, found=with_interval(share, n))
        self._add(
            "cell type",
            ALL,
            found[0].sum(),
            accuracy=with_interval(confusion.accuracy(found), found[0].sum()),
        )
        self._counts_by_class("cell type", types, matrix, "Dice")
        self._add("cell type", MEAN, n, Dice=confusion.mean_of_known((dice * _had(matrix))[:, :-1]))

    def outlines(self, subject: str, rows: pd.DataFrame, classes: Sequence[str]) -> None:
        """`rows` are from `pairs.detections`. Precision, recall and F1 are at the first IoU."""
        hit_columns = [f"hit_{iou}" for iou in IOUS]
        rows = rows.reindex(columns=["unit", "class", "is_label", "confidence", *hit_columns])
        each = defaultdict(list)
        for name in [ALL, *classes]:
            class_rows = rows[rows["class"] == name]
            calls = class_rows[~class_rows.is_label].sort_values("confidence", ascending=False, kind="stable")
            if not (n := class_rows.is_label.sum()):
                continue
            units, is_hit = calls.unit.to_numpy(int), [calls[column].to_numpy(bool) for column in hit_columns]
            labels, called, hits = (
                self._weights @ np.bincount(some, minlength=self._weights.shape[1])
                for some in (class_rows.unit[class_rows.is_label], units, units[is_hit[0]])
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
            estimates = {
                measure: with_interval(values, called[0] if measure == "precision" else n)
                for measure, values in measures.items()
            }
            estimates["F1"] = f1_with_interval(measures["F1"], called[0] + n - hits[0])
            self._add(subject, name, n, **estimates)
            for measure, values in measures.items() if name != ALL else ():
                each[measure].append(values)
        n = (rows.is_label & rows["class"].isin(classes)).sum()
        self._add(subject, MEAN, n, **{m: confusion.mean_of_known(np.transpose(v)) for m, v in each.items()})

    def readers(self, subject: str, who: str, pairs: pd.DataFrame, stages: Sequence[str]) -> None:
        """One reader's stages are `reference`. Those of the model, or of another reader, are `model`."""
        matrix, _ = self._matrix(subject if who == ALL else f"{subject}: {who}", pairs, stages)
        n = len(pairs)
        self._add(
            subject, who, n, agreement=with_interval(confusion.accuracy(matrix), n), kappa=_kappa(matrix)
        )
        if len(stages) > 3:
            self._add(
                subject,
                who,
                n,
                within_one_stage=with_interval(confusion.within_one(matrix, len(stages)), n),
            )

    def reader_points(self, who: str, pairs: pd.DataFrame, stages: Sequence[str]) -> None:
        """A reader's place on each stage's ROC. The reader's stages are `model`."""
        if pairs.model.equals(pairs.reference):  # this reader is the reference
            return
        for stage in stages:
            is_it, is_called = pairs.reference == stage, pairs.model == stage
            if 0 < is_it.sum() < len(pairs):
                rates = is_called[~is_it].mean(), is_called[is_it].mean()
                self._rows["reader_points"].append((who, stage, *rates, len(pairs)))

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

    def _frequencies(self, by: str, matrix: np.ndarray, names: Sequence[str], n: int) -> None:
        total = matrix.sum(axis=(1, 2))[:, None]
        reference, model = (100 * confusion.ratio(matrix.sum(axis=axis), total) for axis in (2, 1))
        for i, name in enumerate(names):
            if reference[0, i] or model[0, i]:
                difference, low, high = with_interval(model[:, i] - reference[:, i])
                if np.isfinite(low):  # either way, errors may be too rare for these labels to hold one
                    unseen = 100 * wilson(0, n)[1]
                    low, high = min(low, difference - unseen), max(high, difference + unseen)
                self._rows["stage_frequencies"].append(
                    (by, name, reference[0, i], model[0, i], difference, low, high)
                )

    def _counts_by_class(
        self, subject: str, classes: Sequence[str], matrix: np.ndarray, f1_name: str
    ) -> None:
        labelled, called, hits = matrix[0].sum(axis=1), matrix[0].sum(axis=0), matrix[0].diagonal()
        sensitivity, precision, f1 = (
            confusion.sensitivity(matrix),
            confusion.precision(matrix),
            confusion.dice(matrix),
        )
        for index, name in enumerate(classes):
            estimates = {
                "sensitivity": with_interval(sensitivity[:, index], labelled[index]),
                f1_name: f1_with_interval(f1[:, index], labelled[index] + called[index] - hits[index]),
                "precision": with_interval(precision[:, index], called[index]),
            }
            self._add(subject, name, labelled[index], **estimates)

    def _add(self, subject: str, name: str, n: float, **measures: Estimate | np.ndarray) -> None:
        """What is no share of a count comes as its resamples. If all agree, `n` sets its interval."""
        for measure, given in measures.items():
            estimate = given if isinstance(given, tuple) else with_interval(given)
            if not isinstance(given, tuple) and np.isclose(estimate[1], estimate[2]):
                estimate = with_interval(given, n)
            self._rows["metrics"].append((subject, name, measure.replace("_", " "), *estimate, int(n)))


def _kappa(matrix: np.ndarray) -> Estimate:
    chance = float(confusion.chance_agreement(matrix[0]))
    return kappa_with_interval(confusion.kappa(matrix), chance, matrix[0].sum())


def _balanced_n(counts: np.ndarray) -> float:
    """The trials that a mean over classes of these sizes is worth."""
    known = counts[counts > 0]
    return len(known) ** 2 / (1 / known).sum() if len(known) else 0


def _had(matrix: np.ndarray) -> np.ndarray:
    """1 for each class that the reference has, and NaN for the others."""
    return np.where(matrix.sum(axis=-1) > 0, 1, np.nan)
