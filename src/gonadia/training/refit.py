"""Refit a linear classifier to a lab's labels, with the starting classifier as the prior."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from gonadia.models.classifier import LOOK, Scores, StageClassifier
from gonadia.models.graph import NEVER, Head
from gonadia.training.splits import animal_folds

# How far the features may move a stage's score, as standard deviations: first those of the cells, and then
# those of appearance. With 0 for the cells, the starting classifier is dropped, because it reads the cells.
Spreads = tuple[float, float]
CHOICES: list[Spreads] = [(2, 0), (3, 4), (0, 3)]
USUAL: Spreads = (3, 4)  # used when there is only one animal, and so no cross-validation
INNER_FOLDS = 4
BIAS_SPREAD, TRUST_SPREAD = 2, 0.5
HEAD_SPREAD = 4
OWN_LABELS = 10  # with fewer, a cell type is held to what the starting model calls


def refit_stages(
    prior: StageClassifier, rows: pd.DataFrame, features: pd.DataFrame, seed: int
) -> StageClassifier:
    """Refit `prior`. Held-out animals pick one of the `CHOICES`, as a stain can go with a stage by chance.

    Each of `rows` has an `animal`, the index of its `stage`, and a `weight`. A label may have augmented
    copies, which share its weight, and then only the original `is_real`. A missing feature is NaN.
    """
    losses = np.zeros(len(CHOICES))
    for held_out in animal_folds(list(rows.animal), list(rows.stage), INNER_FOLDS, seed):
        is_test = held_out & rows.is_real & rows.stage.isin(rows.stage[~held_out])
        truth = rows.stage[is_test].to_numpy()
        weights = 1 / np.bincount(rows.stage[rows.is_real])[truth]
        for index, spreads in enumerate(CHOICES if len(truth) else []):
            fitted = _refitted(prior, rows[~held_out], features[~held_out], spreads)
            chances = softmax(_scores(fitted, features[is_test]), axis=1)
            losses[index] -= weights @ np.log(chances[np.arange(len(truth)), truth] + 0.01)
    return _refitted(prior, rows, features, CHOICES[losses.argmin()] if losses.any() else USUAL)


def refit_head(head: Head, labelled: np.ndarray, kinds: np.ndarray, others: np.ndarray) -> Head:
    """Fit to the hidden layer of `labelled` cells. `others` are unlabelled, and only limit the change.

    People mostly label the mistakes. If they correct thirty spermatocytes to Sertoli cells, that must not
    turn every spermatocyte into one. So a type keeps the unlabelled cells that the model gave it. It may
    lose them only if some labels dispute its cells, and other labels show what it looks like.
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
    weights = (anchors / np.maximum(np.bincount(theirs, minlength=count), 5)).clip(max=1)[theirs]
    targets = np.vstack([np.eye(count)[kinds], softmax(scores[n:], axis=1)])
    centres = features.mean(axis=0)
    units = _units(features.std(axis=0)) * len(head.weights) ** 0.5 / HEAD_SPREAD
    trust, bias, steps = _fit(scores, (features - centres) / units, targets, np.append(np.ones(n), weights))
    steps /= units[:, None]
    moved = trust * head.bias + bias - centres @ steps
    return Head(trust * head.weights + steps, np.where(head.bias <= NEVER, NEVER, moved))


def _refitted(
    prior: StageClassifier, rows: pd.DataFrame, given: pd.DataFrame, spreads: Spreads
) -> StageClassifier:
    features, stages = given.loc[:, given[rows.is_real].count() >= 3], rows.stage.to_numpy()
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
    shares = np.bincount(stages, rows.weight)
    balanced = rows.weight.to_numpy() * shares[shares > 0].mean() / shares[stages]
    targets = np.eye(len(prior.classes))[stages]
    values = ((features - centres).fillna(0) - means).to_numpy() / units
    trust, bias, steps = _fit(_scores(prior, given), values, targets, balanced)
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
    """Score each stage for all rows at once. The softmax of a row is `StageClassifier.probabilities`."""

    def linear(part: Scores, centres: dict[str, float]) -> np.ndarray:
        values = features.reindex(columns=list(part.weights)) - [centres.get(n, 0) for n in part.weights]
        weights = np.reshape(list(part.weights.values()), (-1, len(part.bias)))
        return np.nan_to_num(values.to_numpy(float)) @ weights + part.bias

    scores = linear(classifier, classifier.centres)
    losses = (linear(loss, {}) for loss in classifier.losses.values())
    return scores + logsumexp([0 * scores, *losses], axis=0)


def _units(deviations: np.ndarray) -> np.ndarray:
    """Return scales for standardising. A floor keeps a nearly constant feature from being amplified."""
    return np.maximum(deviations, 0.2 * np.median(deviations) + 1e-4) if len(deviations) else deviations


def _fit(
    scores: np.ndarray, values: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Fit `trust * scores + bias + values @ steps` to `targets`. A normal prior keeps each step small."""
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
