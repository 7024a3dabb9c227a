"""Learn a lab's smear stages and cell types on top of the cell network."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from scipy.special import softmax

from gonadia.evaluation.calls import SMEAR_REACH_PX
from gonadia.labels.model import LabelledImage
from gonadia.models.classifier import LOOK, SmearTuning, StageClassifier, TrainingDistribution
from gonadia.models.folder import Model
from gonadia.models.graph import Head
from gonadia.smear.call import MILDER, call_field, obstacles
from gonadia.smear.cells import Field, find_cells
from gonadia.smear.photo import read_photo
from gonadia.smear.stage import FOUR_STAGES, stage_probabilities
from gonadia.smear.stager import stager_of
from gonadia.smear.tuning import detail, tuning_features, verdict_name
from gonadia.training.learner import Learner, Observation

WAIVED_FROM = 0.05  # share of the lab's staged images that have an obstacle
MIN_REACH = 2
MIN_DETAIL = 0.002  # empty glass and noise have less


class SmearLearner(Learner):
    def __init__(self, model: Model, stages: int) -> None:
        names = FOUR_STAGES[:stages]
        weights = {verdict_name(name, stages): np.eye(stages)[i].tolist() for i, name in enumerate(names)}
        prior = StageClassifier(classes=names, bias=[0] * stages, weights=weights)
        if model.tuning and model.tuning.classifier.classes == names:
            prior = model.tuning.classifier
        super().__init__(model, "cells", names, prior)

    def observe(self, image: LabelledImage) -> Observation:
        with image.open() as opened:
            field = find_cells(read_photo(opened), self.model.networks["cells"])
        # Thousands of fields must fit in memory, and only the totals of their maps are needed.
        small = replace(
            field,
            cover_maps=field.cover_maps.sum(axis=(1, 2), keepdims=True),
            look_maps=field.look_maps.mean(axis=(1, 2), keepdims=True),
            cell_looks=field.cell_looks.astype(np.float16),
        )
        stages = [(label.name or "", small) for label in image.stages.named]
        return self.observation(image, stages, shapely.points(field.xy_px), field.cell_looks, SMEAR_REACH_PX)

    def variants(self, subject: Field, head: Head, rng: np.random.Generator) -> list[dict[str, float]]:
        field = self._typed(subject, head)
        return [tuning_features(field, stage_probabilities(field, stager_of(self.model))[0])]

    def with_classifier(
        self, classifier: StageClassifier, subjects: list[Field], features: pd.DataFrame
    ) -> Model:
        looks = features.loc[:, features.columns.str.startswith(LOOK)]
        deviations = looks.std(ddof=0)
        deviations = deviations.clip(lower=max(deviations.median() / 2, 0.01))
        distances = np.sqrt((((looks - looks.mean()) / deviations) ** 2).mean(axis=1))
        familiar = TrainingDistribution(
            spreads={name: (round(looks[name].mean(), 5), round(deviations[name], 5)) for name in looks},
            reach=round(max(MIN_REACH, 1.25 * np.percentile(distances, 99)), 2),
        )
        gates = stager_of(self.model).gates
        met = Counter(name for field in subjects for name in obstacles(field, gates) if name in MILDER)
        waived = sorted(name for name, n in met.items() if n >= max(2, WAIVED_FROM * len(subjects)))
        min_detail = round(max(MIN_DETAIL, 0.6 * min(map(detail, subjects))), 5)
        tuning = SmearTuning(classifier=classifier, familiar=familiar, waived=waived, min_detail=min_detail)
        return replace(self.model, tuning=tuning)

    def call(self, subject: Field, model: Model, head: Head) -> str:
        return call_field(self._typed(subject, head), stager_of(model), len(self.stages), model.tuning).stage

    def _typed(self, field: Field, head: Head) -> Field:
        if head is self.head:
            return field
        return replace(field, kinds=softmax(head.scores(field.cell_looks), axis=1))
