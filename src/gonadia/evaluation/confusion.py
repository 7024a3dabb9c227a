"""Measures of a confusion matrix (..., reference, called), whose entries may be counts or areas.

Leading axes are kept, so that all resamples are scored at once. A measure with no denominator is NaN.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def confusion_matrices(
    reference: Sequence[str] | pd.Series,
    called: Sequence[str] | pd.Series,
    names: Sequence[str],
    units: np.ndarray | int = 0,
    amounts: np.ndarray | float = 1,
    n_units: int = 1,
) -> np.ndarray:
    """Return (units, names, names): a matrix for each animal, or whatever `units` numbers from 0."""
    matrices, index = np.zeros((n_units, len(names), len(names))), pd.Index(names)
    rows, columns = index.get_indexer(reference), index.get_indexer(called)
    np.add.at(matrices, (np.asarray(units), rows, columns), np.asarray(amounts))
    return matrices


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 0, part / np.where(whole > 0, whole, 1), np.nan)


def mean_of_known(values: np.ndarray) -> np.ndarray:
    """The mean over the classes that have a value."""
    return ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


def accuracy(matrix: np.ndarray) -> np.ndarray:
    return ratio(_right(matrix).sum(axis=-1), matrix.sum(axis=(-2, -1)))


def sensitivity(matrix: np.ndarray) -> np.ndarray:
    return ratio(_right(matrix), matrix.sum(axis=-1))


def precision(matrix: np.ndarray) -> np.ndarray:
    return ratio(_right(matrix), matrix.sum(axis=-2))


def specificity(matrix: np.ndarray) -> np.ndarray:
    others = matrix.sum(axis=(-2, -1))[..., None] - matrix.sum(axis=-1)
    return 1 - ratio(matrix.sum(axis=-2) - _right(matrix), others)


def dice(matrix: np.ndarray) -> np.ndarray:
    """Of counts, this is F1."""
    return ratio(2 * _right(matrix), matrix.sum(axis=-1) + matrix.sum(axis=-2))


def iou(matrix: np.ndarray) -> np.ndarray:
    return ratio(_right(matrix), matrix.sum(axis=-1) + matrix.sum(axis=-2) - _right(matrix))


def kappa(matrix: np.ndarray) -> np.ndarray:
    """Cohen's, unweighted."""
    chance = chance_agreement(matrix)
    return ratio(accuracy(matrix) - chance, 1 - chance)


def chance_agreement(matrix: np.ndarray) -> np.ndarray:
    return ratio((matrix.sum(axis=-1) * matrix.sum(axis=-2)).sum(axis=-1), matrix.sum(axis=(-2, -1)) ** 2)


def within_one(matrix: np.ndarray, stages: int) -> np.ndarray:
    """The first `stages` classes form a cycle, so the last is next to the first."""
    near = np.eye(matrix.shape[-1], dtype=bool)
    steps = np.subtract.outer(range(stages), range(stages)) % stages
    near[:stages, :stages] = np.minimum(steps, stages - steps) <= 1
    return ratio((matrix * near).sum(axis=(-2, -1)), matrix.sum(axis=(-2, -1)))


def _right(matrix: np.ndarray) -> np.ndarray:
    return np.diagonal(matrix, axis1=-2, axis2=-1)
