"""Refit a model's classifiers to a lab's labels, and compare it with its start on held-out animals."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from gonadia.evaluation.pairs import NONE
from gonadia.evaluation.scores import Scores
from gonadia.geometry import Shapes, by_centre
from gonadia.labels.model import LabelledImage, animals_of
from gonadia.models.classifier import LOOK, StageClassifier
from gonadia.models.folder import STAGE, TUNING, Model, as_json, build_model
from gonadia.models.graph import Head, read_head, with_features, with_head
from gonadia.training.label_counts import LabelCounts
from gonadia.training.refit import refit_head, refit_stages
from gonadia.training.splits import FOLDS, animal_folds

MAX_OTHERS = 1500  # unlabelled cells kept per image
Staged = list[tuple[str, Any]]  # each stage with its subject: a smear or a tubule, or None if none was found


@dataclass(frozen=True)
class Observation:
    """What the network found in one image, at the places that have a label."""

    stages: Staged
    types: list[str]
    cells: np.ndarray  # the hidden layer at each cell of `types`
    others: np.ndarray  # and at cells without a label


Examples = Sequence[tuple[LabelledImage, Observation]]


class Learner(ABC):
    """The steps of refitting that differ between smears and testes. Its `model` also gives hidden layers."""

    def __init__(self, model: Model, network: str, stages: list[str], prior: StageClassifier) -> None:
        self.file, self.stages, self.prior = f"{network}.onnx", stages, prior
        self.model = build_model(model.card, model.files | {self.file: with_features(model.files[self.file])})
        self.head = read_head(model.files[self.file])

    @abstractmethod
    def observe(self, image: LabelledImage) -> Observation: ...

    @abstractmethod
    def variants(self, subject: Any, head: Head, rng: np.random.Generator) -> list[dict[str, float]]:
        """Return the subject's features, followed by those of any augmented copies."""

    def is_usable(self, subject: Any) -> bool:
        """Whether a smear or tubule was found, and can be trained on."""
        return subject is not None

    def with_classifier(
        self, classifier: StageClassifier, subjects: list[Any], features: pd.DataFrame
    ) -> Model:
        """Return the model with `classifier`, which was fitted to `subjects` and their `features`."""
        return replace(self.model, classifier=classifier)

    @abstractmethod
    def call(self, subject: Any, model: Model, head: Head) -> str: ...

    def observation(
        self, image: LabelledImage, stages: Staged, cells: Shapes, hidden: np.ndarray, reach_px: float
    ) -> Observation:
        """Pair the found `cells` with the image's labelled ones, and keep a sample of the unlabelled."""
        labels = image.cells.named
        partners = by_centre(cells, [label.shape for label in labels], reach_px)
        others = np.random.default_rng(0).permutation(np.flatnonzero(partners < 0))
        others = others[:MAX_OTHERS] if labels else others[:0]
        types = [labels[index].name or "" for index in partners[partners >= 0]]
        return Observation(stages, types, hidden[partners >= 0], hidden[others])


class Refit:
    """Fits the stage classifier and the cell-type layer to any subset of the labelled images."""

    def __init__(self, learner: Learner, examples: Examples, seed: int, with_cells: bool = True) -> None:
        self.learner, self.seed = learner, seed
        self.images, self.observed = [image for image, _ in examples], [own for _, own in examples]
        self.animals = np.array(animals_of(self.images))
        staged = [stage for own in self.observed for stage, one in own.stages if learner.is_usable(one)]
        cells = sum(len(own.types) for own in self.observed)
        self.counts = LabelCounts(staged, learner.stages, cells * with_cells)

    def model(self) -> Model:
        """Return the model fitted to every label."""
        model, head = self.fitted(np.ones(len(self.observed), bool))
        uses_looks = bool(model.tuning) or any(name.startswith(LOOK) for name in model.classifier.weights)
        network = with_features(with_head(model.files[self.learner.file], head), uses_looks)
        files = model.files | {self.learner.file: network}
        if model.classifier != self.learner.model.classifier:  # a smear's stays, with its gates
            files[STAGE] = as_json(model.classifier)
        return build_model(model.card, files | ({TUNING: as_json(model.tuning)} if model.tuning else {}))

    def cross_validated(self) -> list[pd.DataFrame]:
        """Return the metrics of the starting model, and those of refits with each animal held out."""
        strata = [image.stage for image in self.images]
        if not (folds := animal_folds(list(self.animals), strata, FOLDS, self.seed)):
            return []
        start = [(np.ones(len(self.images), bool), self.learner.model, self.learner.head)]
        return [self._metrics(start), self._metrics([(rows, *self.fitted(~rows)) for rows in folds])]

    def fitted(self, images: np.ndarray) -> tuple[Model, Head]:
        """Fit to the images that the mask `images` selects."""
        learner, head = self.learner, self.learner.head
        if self.counts.cells and (typed := [own for own in compress(self.observed, images) if own.types]):
            names = learner.model.card.cell_types
            kinds = np.array([names.index(name) for own in typed for name in own.types])
            cells, others = np.vstack([own.cells for own in typed]), np.vstack([own.others for own in typed])
            head = refit_head(head, cells, kinds, others)
        if not self.counts.stages:
            return learner.model, head
        rows, features = self._starting_rows if head is learner.head else self._rows(head, images)
        if not (used := images[rows.image]).any():
            return learner.model, head
        classifier = refit_stages(learner.prior, rows[used], features[used], self.seed)
        real = used & rows.is_real
        return learner.with_classifier(classifier, list(rows.subject[real]), features[real]), head

    @cached_property
    def _starting_rows(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Unless cell types are refitted, every fold has the same features."""
        return self._rows(self.learner.head, np.ones(len(self.images), bool))

    def _rows(self, head: Head, images: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the `rows` and `features` for `refit_stages`, with the cell types that `head` gives."""
        learner, rows, features = self.learner, [], []
        for image in np.flatnonzero(images).tolist():
            rng = np.random.default_rng([self.seed, image])
            for stage, subject in self.observed[image].stages:
                if learner.is_usable(subject) and stage in learner.stages:
                    features += (variants := learner.variants(subject, head, rng))
                    label = image, subject, self.animals[image], learner.stages.index(stage)
                    rows += [(*label, 1 / len(variants), index == 0) for index in range(len(variants))]
        columns = ["image", "subject", "animal", "stage", "weight", "is_real"]
        return pd.DataFrame(rows, columns=columns).astype({"image": int}), pd.DataFrame(features)

    def _metrics(self, folds: list[tuple[np.ndarray, Model, Head]]) -> pd.DataFrame:
        units, animals = pd.factorize(self.animals, sort=True)
        types, stages, cells = self.learner.model.card.cell_types, [], []
        for images, model, head in folds:
            for own, unit in compress(zip(self.observed, units, strict=True), images):
                for stage, subject in own.stages:
                    stages.append((unit, stage, self.learner.call(subject, model, head) if subject else NONE))
                called = head.scores(own.cells).argmax(axis=1) if own.types else []
                cells += [(unit, name, types[kind]) for name, kind in zip(own.types, called, strict=True)]
        scores, columns = Scores(len(animals)), ["unit", "reference", "model"]
        if stages:
            scores.stages(pd.DataFrame(stages, columns=columns), self.learner.stages)
        if self.counts.cells:
            scores.cell_types(pd.DataFrame(cells, columns=columns), types)
        return scores.tables()["metrics"]
