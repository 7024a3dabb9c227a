"""Fit a stage classifier to measured features. Nothing here needs torch."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from gonadia.models.classifier import StageClassifier


def fit_classifier(
    features: pd.DataFrame,
    stages: pd.Series,
    classes: list[str],
    strength: float,
    weights: np.ndarray | float = 1,
) -> StageClassifier:
    """Every stage counts the same however many rows it has. A larger `strength` shrinks the weights less."""
    if missing := set(classes) - set(stages):
        raise ValueError(f"no example of {', '.join(sorted(missing))}")
    weights = compute_sample_weight("balanced", stages) * weights
    fitted = LogisticRegression(C=strength, max_iter=2000).fit(
        features.to_numpy(), stages.to_numpy(str), weights
    )
    order = [list(fitted.classes_).index(name) for name in classes]
    return StageClassifier(
        classes=classes,
        bias=fitted.intercept_[order].round(4).tolist(),
        weights=dict(zip(features.columns, fitted.coef_[order].T.round(4).tolist(), strict=True)),
    )
