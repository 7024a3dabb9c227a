"""Fit the classifier that stages a smear from its cells."""

from pathlib import Path

import pandas as pd

from gonadia.images.files import open_image
from gonadia.models.classifier import StageClassifier
from gonadia.models.network import Network
from gonadia.parallel import core_count, ordered_map
from gonadia.recipes.classifiers import fit_classifier
from gonadia.recipes.datasets import plain_stages, smear_labels, smear_training_rows
from gonadia.smear.cells import Field, find_cells
from gonadia.smear.photo import read_photo
from gonadia.smear.stage import STAGES, smear_features


def staged_rows(data: Path) -> pd.DataFrame:
    """SECREIT's fields with their experts' stages, and the plain ones among the other training images."""
    labels, boxed = smear_labels(data), smear_training_rows(data)
    plain = boxed.assign(stage=plain_stages(boxed)).dropna(subset="stage")
    return pd.concat([labels[labels.source == "secreit"], plain])


def with_fields(data: Path, rows: pd.DataFrame, network: Network) -> pd.DataFrame:
    """Add the column `field`: what `network` finds in each row's image."""

    def look(file: str) -> Field:
        with open_image(data / "smear" / file) as image:
            return find_cells(read_photo(image), network)

    return rows.assign(field=list(ordered_map(look, rows.file, core_count())))


def fit_smear_stage(rows: pd.DataFrame) -> StageClassifier:
    """An expert's stage counts for more than one that follows from boxes, and those are all easy cases."""
    features = pd.DataFrame([smear_features(field) for field in rows.field])
    weights = rows.source.map({"secreit": 1.0, "odes": 0.5}).to_numpy(float)
    return fit_classifier(features, rows.stage, STAGES, 10, weights)
