"""Refit a linear classifier to a lab's labels, with the starting classifier as the prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from gonadia.models.classifier import LOOK, StageClassifier
from gonadia.models.graph import NEVER, Head
from gonadia.training.splits import animal_folds

# The prior's standard deviations for the effect on a stage's score of the cell features, and of
# the appearance features. With 0 for the cells the starting classifier is dropped, as it may not see them.
Spreads = tuple[float, float]
CHOICES: list[Spreads] = [(2, 0), (3, 4), (0, 3)]
USUAL: Spreads = (3, 4)  # used when there is only one animal, and so no cross-validation
INNER_FOLDS = 4
BIAS_SPREAD, TRUST_SPREAD = 2, 0.5
HEAD_SPREAD = 4
OWN_LABELS = 10  # with fewer, a cell type is held to what the starting model calls


@dataclass(frozen=True)
class StageRows:
    """Training rows. A label may have augmented copies, which share its weight; the original `is_real`."""

    features: pd.DataFrame  # NaN where a feature is missing
    stages: np.ndarray  # indices
    animals: np.ndarray
    weights: np.ndarray
    is_real: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "StageRows":
        return StageRows(*(column[rows] for column in vars(self).values()))


def refit_stages(prior: StageClassifier, rows: StageRows, seed: int) -> StageClassifier:
    """Refit, choosing the prior on held-out animals, since a stain can go with a stage by chance."""
    losses = np.zeros(len(CHOICES))
    for held_out in animal_folds(list(rows.animals), list(rows.stages), INNER_FOLDS, seed):
        train = rows[~held_out]
        test = rows[held_out & rows.is_real & np.isin(rows.stages, train.stages)]
        weights = 1 / np.bincount(rows.stages[rows.is_real])[test.stages]
        for index, spreads in enumerate(CHOICES if len(test.stages) else []):
            chances = softmax(_scores(_refitted(prior, train, spreads), test.features), axis=1)
            losses[index] -= weights @ np.log(chances[np.arange(len(weights)), test.stages] + 0.01)
    return _refitted(prior, rows, CHOICES[losses.argmin()] if losses.any() else USUAL)


def refit_head(head: Head, labelled: np.ndarray, kinds: np.ndarray, others: np.ndarray) -> Head:
    """Fit to the hidden layer of `labelled` cells. `others` are unlabelled, and only limit the change.

    People mostly label the mistakes. Thirty spermatocytes put right as Sertoli cells must not turn every
    spermatocyte into one, so a type keeps the cells that the model gave it, unless labels both dispute
    some of those and show what it looks like.
    """
    count = len(head.bias)
    is_new = (head.bias <= NEVER) & np.isin(np.arange(count), kinds)
    head = Head(head.weights, np.where(is_new, head.bias[head.bias > NEVER].mean(), head.bias))
    features = np.vstack([labelled, others])[:, : len(head.weights)].astype(float)
    scores, n = head.scores(features), len(kinds)
    was, theirs = scores[:n].argmax(axis=1), scores[n:].argmax(axis=1)
    lost = np.bincount(was[was != kinds], minlength=count)
    is_free = (np.bincount(kinds, minlength=count) >= OWN_LABELS) & (lost > 0)
    anchors = np.where(is_free, 1, n + 2 * lost)
    weights = np.append(
        np.ones(n), (anchors / np.maximum(np.bincount(theirs, minlength=count), 5)).clip(max=1)[theirs]
    )
    targets = np.vstack([np.eye(count)[kinds], softmax(scores[n:], axis=1)])
    centres, units = (
        features.mean(axis=0),
        _units(features.std(axis=0)) * len(head.weights) ** 0.5 / HEAD_SPREAD,
    )
    trust, bias, steps = _fit(scores, (features - centres) / units, targets, weights)
    steps /= units[:, None]
    moved = trust * head.bias + bias - centres @ steps
    return Head(trust * head.weights + steps, np.where(head.bias <= NEVER, NEVER, moved))


def _refitted(prior: StageClassifier, rows: StageRows, spreads: Spreads) -> StageClassifier:
    features = rows.features.loc[:, rows.features[rows.is_real].count() >= 3]
    is_look = features.columns.str.startswith(LOOK)
    is_used = np.where(is_look, spreads[1], spreads[0]) > 0
    features, is_look = features.loc[:, is_used], is_look[is_used]
    if not spreads[0]:
        prior = StageClassifier(classes=prior.classes, bias=[0] * len(prior.classes), weights={})
    # A feature that the prior knows keeps its centre, the value at which it has no effect.
    centres = features.mean().round(5)
    centres.update(pd.Series({name: prior.centres.get(name, 0.0) for name in prior.weights}, dtype=float))
    units, means = features.std(ddof=0).to_numpy(float, copy=True), (features - centres).fillna(0).mean()
    for block, spread in zip((~is_look, is_look), spreads, strict=True):
        units[block] = _units(units[block]) * block.sum() ** 0.5 / (spread or 1)
    shares = np.bincount(rows.stages, rows.weights)
    balanced = rows.weights * shares[shares > 0].mean() / shares[rows.stages]
    targets = np.eye(len(prior.classes))[rows.stages]
    values = ((features - centres).fillna(0) - means).to_numpy() / units
    trust, bias, steps = _fit(_scores(prior, rows.features), values, targets, balanced)
    steps /= units[:, None]
    weights = {name: trust * np.array(row) for name, row in prior.weights.items()}
    weights |= {name: weights.get(name, 0) + row for name, row in zip(features.columns, steps, strict=True)}
    return StageClassifier(
        classes=prior.classes,
        losses=prior.losses,
        max_rival=prior.max_rival,
        bias=(trust * np.array(prior.bias) + bias - means.to_numpy() @ steps).round(5).tolist(),
        weights={name: row.round(5).tolist() for name, row in weights.items()},
        centres=prior.centres | {name: centre for name, centre in centres.items() if centre},
    )


def _scores(classifier: StageClassifier, features: pd.DataFrame) -> np.ndarray:
    names: Sequence[str] = list(classifier.weights)
    values = features.reindex(columns=names).to_numpy(float) - [classifier.centres.get(n, 0) for n in names]
    weights = np.reshape(list(classifier.weights.values()), (len(names), len(classifier.classes)))
    scores = np.nan_to_num(values) @ weights + classifier.bias
    if classifier.losses:
        rows = features.to_dict("records")
        added = [[loss.of(row, {}) for row in rows] for loss in classifier.losses.values()]
        scores += logsumexp([np.zeros_like(scores), *np.reshape(added, (len(added), *scores.shape))], axis=0)
    return scores


def _units(deviations: np.ndarray) -> np.ndarray:
    """Scales for standardising, with a floor so that a nearly constant feature is not amplified."""
    return np.maximum(deviations, 0.2 * np.median(deviations) + 1e-4) if len(deviations) else deviations


def _fit(
    scores: np.ndarray, values: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The likeliest `trust * scores + bias + values @ steps`, when each step is expected to be about 1."""
    design = np.column_stack([np.full(len(values), BIAS_SPREAD), values])
    shape = design.shape[1], scores.shape[1]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax((1 + TRUST_SPREAD * flat[0]) * scores + design @ flat[1:].reshape(shape), axis=1)
        slopes = (np.exp(logs) - targets) * weights[:, None]
        gradient = np.append(TRUST_SPREAD * (slopes * scores).sum(), design.T @ slopes)
        return flat @ flat / 2 - weights @ (targets * logs).sum(axis=1), gradient + flat

    options = {"maxiter": 300, "ftol": 1e-6}
    flat = minimize(loss, np.zeros(1 + np.prod(shape)), jac=True, method="L-BFGS-B", options=options).x
    steps = flat[1:].reshape(shape)
    return 1 + TRUST_SPREAD * flat[0], BIAS_SPREAD * steps[0], steps[1:]
