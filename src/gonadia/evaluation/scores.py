"""Turn pairs of labels and calls into tables of measures. Each row of pairs has its animal's `unit`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gonadia.analysis.significance import wilson
from gonadia.evaluation.intervals import Estimate, ratio, resampled, share, with_interval
from gonadia.evaluation.pairs import ALL, IOUS, NONE

MEAN = "mean"  # over the classes that the reference has
RECALL_STEPS = np.linspace(0, 1, 101)
COLUMNS = {
    "metrics": ["subject", "class", "measure", "value", "ci_low", "ci_high", "n"],
    "confusion": ["subject", "reference", "model", "amount"],
    "roc": ["stage", "threshold", "false_positive_rate", "sensitivity"],
    "reader_points": ["reader", "stage", "false_positive_rate", "sensitivity", "n"],
    "stage_frequencies": ["by", "stage", "pct_reference", "pct_model", "difference", "ci_low", "ci_high"],
}
Tables = dict[str, pd.DataFrame]


class Confusion:
    """A confusion matrix of counts or areas for each resample: (resamples, reference, model)."""

    def __init__(self, matrix: np.ndarray, names: list[str]) -> None:
        self.matrix, self.names, self.total = matrix, names, matrix.sum(axis=(1, 2))
        # These have a column for each class.
        self.hits, self.labelled, self.called = matrix.diagonal(0, 1, 2), matrix.sum(2), matrix.sum(1)
        self.sensitivity = ratio(self.hits, self.labelled)
        self.dice = ratio(2 * self.hits, self.labelled + self.called)

    def found(self) -> "Confusion":
        """The matrix of the objects that both sides have."""
        return Confusion(self.matrix[:, :-1, :-1], self.names[:-1])

    def accuracy(self) -> Estimate:
        return share(self.hits.sum(axis=1), self.total)

    def within_one(self, stages: int) -> dict[str, Estimate]:
        """The first `stages` classes form a cycle. In a cycle of three, all are neighbours anyway."""
        near, steps = np.eye(len(self.names)), np.subtract.outer(range(stages), range(stages)) % stages
        near[:stages, :stages] = np.minimum(steps, stages - steps) <= 1
        return {"within_one_stage": share(np.tensordot(self.matrix, near), self.total)} if stages > 3 else {}

    def kappa(self) -> Estimate:
        """Cohen's kappa is the share that agrees, on a scale that starts at the agreement by chance."""
        chances = ratio((self.labelled * self.called).sum(axis=1), self.total**2)
        kappas = ratio(ratio(self.hits.sum(axis=1), self.total) - chances, 1 - chances)
        if (chance := chances[0]) >= 1:
            return with_interval(kappas)
        _, low, high = with_interval(chance + kappas * (1 - chance), self.total[0])
        return kappas[0], (low - chance) / (1 - chance), (high - chance) / (1 - chance)

    def mean(self, values: np.ndarray, classes: slice | list[int]) -> np.ndarray:
        """Average `values` over those of the `classes` that the reference has."""
        return _mean_of_known(np.where(self.labelled > 0, values, np.nan)[:, classes])


class Scores:
    """Collects the rows of the `COLUMNS` tables. Pairs have the columns `reference` and `model`."""

    def __init__(self, units: int) -> None:
        self._weights = resampled(units)
        self._rows: dict[str, list[tuple]] = defaultdict(list)

    def tables(self) -> Tables:
        return {name: pd.DataFrame(self._rows[name], columns=columns) for name, columns in COLUMNS.items()}

    def stages(self, pairs: pd.DataFrame, stages: Sequence[str]) -> None:
        """Score stages, which are given in cycle order. A column `p_<stage>` adds that stage's ROC."""
        table, n = self._confusion("stage", pairs, stages), len(pairs)
        counts = table.labelled[0, : len(stages)]
        # A mean over classes of unequal sizes is worth fewer trials than there are labels.
        trials = (counts > 0).sum() ** 2 / ((1 / counts[counts > 0]).sum() or 1)
        balanced = with_interval(table.mean(table.sensitivity, slice(len(stages))), trials)
        self._add("stage", ALL, n, accuracy=table.accuracy(), balanced_accuracy=balanced)
        self._add("stage", ALL, n, **table.within_one(len(stages)), kappa=table.kappa())
        self._by_class("stage", table, stages, "F1")
        others = table.total[:, None] - table.labelled
        left_alone = others - table.called + table.hits
        for index, stage in enumerate(stages):
            specificity = share(left_alone[:, index], others[:, index])
            self._add("stage", stage, counts[index], specificity=specificity)
        for stage, count in zip(stages, counts, strict=True):
            if f"p_{stage}" in pairs and 0 < count < n:
                # This many trials give a share of one half the variance of an AUC of one half.
                trials = 3 * count * (n - count) / (n + 1)
                self._add("stage", stage, count, AUC=with_interval(self._roc(pairs, stage), trials))
        self._frequencies("count", table, n)

    def areas(
        self, subject: str, pairs: pd.DataFrame, classes: Sequence[str], n: pd.Series, whole: bool
    ) -> None:
        """Score areas. `n` counts each class's labels. The background is a class where images are `whole`."""
        table = self._confusion(subject, pairs, classes)
        scored = [i for i, name in enumerate(table.names) if name in classes or (whole and name == NONE)]
        iou, areas = table.dice / (2 - table.dice), table.labelled[:, scored]
        overall = {
            "pixel_accuracy": ratio(table.hits.sum(axis=1), table.total),
            "mean_accuracy": table.mean(table.sensitivity, scored),
            "mean_IoU": table.mean(iou, scored),
            "weighted_IoU": ratio(np.nansum(iou[:, scored] * areas, axis=1), areas.sum(axis=1)),
        }
        self._add(subject, ALL, n.sum(), **overall)
        precision = ratio(table.hits, table.called)
        by_class = {"sensitivity": table.sensitivity, "Dice": table.dice, "IoU": iou, "precision": precision}
        for index, name in enumerate(classes):
            self._add(subject, name, n.get(name, 0), **{key: own[:, index] for key, own in by_class.items()})
        if len(classes) > 1:
            self._add(subject, MEAN, n.sum(), Dice=table.mean(table.dice, slice(len(classes))))
            self._frequencies("area", table.found(), n.sum())

    def cell_types(self, pairs: pd.DataFrame, types: Sequence[str]) -> None:
        table = self._confusion("cell type", pairs, types)
        found, labelled = table.found(), table.labelled[:, :-1].sum(axis=1)
        self._add("cell type", ALL, labelled[0], found=share(found.total, labelled))
        self._add("cell type", ALL, found.total[0], accuracy=found.accuracy())
        self._by_class("cell type", table, types, "Dice")
        self._add("cell type", MEAN, labelled[0], Dice=table.mean(table.dice, slice(-1)))

    def outlines(self, subject: str, rows: pd.DataFrame, classes: Sequence[str]) -> None:
        """Score the `rows` of `pairs.detections`. Precision, recall and F1 are at the first of the `IOUS`."""
        rows = rows.reindex(columns=["unit", "class", "is_label", "confidence", *IOUS])
        rows, by_class = rows.sort_values("confidence", ascending=False, kind="stable"), defaultdict(list)
        for name in (name for name in [ALL, *classes] if rows.is_label[rows["class"] == name].any()):
            own = rows[rows["class"] == name]
            calls = own[~own.is_label]
            units, is_hit = calls.unit.to_numpy(int), {key: calls[key].to_numpy(bool) for key in IOUS}
            labelled, called, hits = (
                self._weights @ np.bincount(some, minlength=self._weights.shape[1])
                for some in (own.unit[own.is_label], units, units[is_hit["AP50"]])
            )
            values = {"precision": ratio(hits, called), "recall": ratio(hits, labelled)}
            values["F1"] = ratio(2 * hits, called + labelled)
            for key in IOUS if calls.confidence.notna().all() else ():
                draws = zip(labelled, self._weights, strict=True)
                values[key] = np.array([_average_precision(is_hit[key], n, row[units]) for n, row in draws])
            estimates = {key: with_interval(own, labelled[0]) for key, own in values.items()}
            estimates |= {"precision": share(hits, called), "F1": _f1(hits, labelled, called)}
            self._add(subject, name, labelled[0], **estimates)
            for key in values if name != ALL else ():
                by_class[key].append(values[key])
        means = {key: _mean_of_known(np.transpose(values)) for key, values in by_class.items()}
        self._add(subject, MEAN, (rows.is_label & rows["class"].isin(classes)).sum(), **means)

    def readers(self, subject: str, who: str, pairs: pd.DataFrame, stages: Sequence[str]) -> None:
        """Score one reader's stages, as `reference`, against those of the model or of another reader."""
        table = self._confusion(subject if who == ALL else f"{subject}: {who}", pairs, stages)
        measures = {"agreement": table.accuracy(), "kappa": table.kappa(), **table.within_one(len(stages))}
        self._add(subject, who, len(pairs), **measures)

    def reader_points(self, who: str, pairs: pd.DataFrame, stages: Sequence[str]) -> None:
        """Add a reader's point to each stage's ROC, unless that reader is the reference."""
        for stage in () if pairs.model.equals(pairs.reference) else stages:
            is_it, is_called = pairs.reference == stage, pairs.model == stage
            if 0 < is_it.sum() < len(pairs):
                rates = is_called[~is_it].mean(), is_called[is_it].mean()
                self._rows["reader_points"].append((who, stage, *rates, len(pairs)))

    def _confusion(self, subject: str, pairs: pd.DataFrame, classes: Sequence[str]) -> Confusion:
        """Add and return a confusion matrix of `classes`, then any other names that occur, then `NONE`."""
        names = [*classes, *sorted({*pairs.reference, *pairs.model} - {*classes, NONE}), NONE]
        by_unit = np.zeros((self._weights.shape[1], len(names), len(names)))
        places = pairs.unit, *map(pd.Index(names).get_indexer, (pairs.reference, pairs.model))
        np.add.at(by_unit, places, np.asarray(pairs.get("amount", 1)))
        table = Confusion(np.tensordot(self._weights, by_unit, 1), names)
        for (i, j), amount in np.ndenumerate(table.matrix[0]):
            if (i < len(classes) or table.labelled[0, i]) and (j < len(classes) or table.called[0, j]):
                self._rows["confusion"].append((subject, names[i], names[j], round(amount)))
        return table

    def _roc(self, pairs: pd.DataFrame, stage: str) -> np.ndarray:
        """Add a stage's curve, and return its area in each resample. The calls are sorted only once."""
        negated, ranks = np.unique(-pairs[f"p_{stage}"].fillna(0).to_numpy(float), return_inverse=True)
        units, is_it = pairs.unit.to_numpy(), (pairs.reference == stage).to_numpy()

        def rates(weights: np.ndarray) -> list[np.ndarray]:
            counts = (np.bincount(ranks + 1, weights[units] * rows).cumsum() for rows in (is_it, ~is_it))
            return [ratio(own, own[-1]) for own in counts]

        true, false = rates(self._weights[0])
        self._rows["roc"] += [(stage, *point) for point in zip([np.inf, *-negated], false, true, strict=True)]
        return np.array([np.trapezoid(true, false) for true, false in map(rates, self._weights)])

    def _frequencies(self, by: str, table: Confusion, n: int) -> None:
        reference, model = (100 * ratio(own, table.total[:, None]) for own in (table.labelled, table.called))
        for i, name in enumerate(table.names):
            if reference[0, i] or model[0, i]:
                difference, low, high = with_interval(model[:, i] - reference[:, i])
                if np.isfinite(low):  # errors in either direction may be too rare for the labels to hold one
                    unseen = 100 * wilson(0, n)[1]
                    low, high = min(low, difference - unseen), max(high, difference + unseen)
                row = by, name, reference[0, i], model[0, i], difference, low, high
                self._rows["stage_frequencies"].append(row)

    def _by_class(self, subject: str, table: Confusion, classes: Sequence[str], f1_name: str) -> None:
        columns = zip(classes, table.hits.T, table.labelled.T, table.called.T, strict=False)
        for name, hits, labelled, called in columns:
            measures = {"sensitivity": share(hits, labelled), f1_name: _f1(hits, labelled, called)}
            self._add(subject, name, labelled[0], **measures, precision=share(hits, called))

    def _add(self, subject: str, name: str, n: float, **measures: Estimate | np.ndarray) -> None:
        """A measure may come as its resamples. If they all agree, `n` sets its interval."""
        for measure, given in measures.items():
            if not isinstance(given, tuple):
                given = with_interval(given, n * np.isclose(*with_interval(given)[1:]))
            self._rows["metrics"].append((subject, name, measure.replace("_", " "), *given, int(n)))


def _f1(hits: np.ndarray, labelled: np.ndarray, called: np.ndarray) -> Estimate:
    """F1 is 2J / (1 + J), where J is the share of hits among the objects on either side."""
    value, low, high = (2 * j / (1 + j) for j in share(hits, labelled + called - hits))
    return value, low, high


def _average_precision(is_hit: np.ndarray, positives: float, weights: np.ndarray) -> float:
    """As in COCO: the best precision from each of 101 recalls on. The surest call comes first in `is_hit`."""
    if not positives:
        return np.nan
    hits, calls = (weights * is_hit).cumsum(), weights.cumsum()
    best = np.maximum.accumulate((hits / np.maximum(calls, 1))[::-1])[::-1]
    return float(np.append(best, 0)[np.searchsorted(hits / positives, RECALL_STEPS)].mean())


def _mean_of_known(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1))
