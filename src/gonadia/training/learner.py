"""Refit a model's classifiers to a lab's labels, and compare it with its start on held-out animals."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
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
from gonadia.training.refit import StageRows, refit_head, refit_stages
from gonadia.training.splits import animal_folds

FOLDS = 5
MAX_OTHERS = 1500  # unlabelled cells kept per image


@dataclass(frozen=True)
class Observation:
    """The network's output at one image's labels. A subject is a smear or a tubule, or None if not found."""

    stages: list[tuple[str, Any]]  # each stage with its subject
    types: list[str]
    cells: np.ndarray  # the hidden layer at each cell of `types`
    others: np.ndarray  # and at cells without a label


Examples = Sequence[tuple[LabelledImage, Observation]]


class Learner(ABC):
    """What differs between refitting smears and testes. `model` also outputs its hidden layers."""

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
        """Whether the subject is fit to train on."""
        return subject is not None

    @abstractmethod
    def with_classifier(
        self, classifier: StageClassifier, subjects: list[Any], features: pd.DataFrame
    ) -> Model:
        """Return the model with `classifier`, which was fitted to `subjects` and their `features`."""

    @abstractmethod
    def call(self, subject: Any, model: Model, head: Head) -> str: ...

    def observation(
        self,
        image: LabelledImage,
        stages: list[tuple[str, Any]],
        cells: Shapes,
        hidden: np.ndarray,
        reach_px: float,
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

    def __init__(self, learner: Learner, examples: Examples, label_counts: LabelCounts, seed: int) -> None:
        self.learner, self.label_counts, self.seed = learner, label_counts, seed
        self.observed = [observed for _, observed in examples]
        self.animals = np.array(animals_of([image for image, _ in examples]))
        self._features: dict[int, tuple[Head, list[list[dict[str, float]]]]] = {}

    def model(self) -> Model:
        """Return the model fitted to every label."""
        model, head = self.fitted(np.ones(len(self.observed), bool))
        uses_looks = bool(model.tuning) or any(name.startswith(LOOK) for name in model.classifier.weights)
        network = with_features(with_head(model.files[self.learner.file], head), uses_looks)
        files = model.files | {self.learner.file: network}
        if model.classifier != self.learner.model.classifier:  # a smear's stays, with its gates
            files[STAGE] = as_json(model.classifier)
        return build_model(model.card, files | ({TUNING: as_json(model.tuning)} if model.tuning else {}))

    def cross_validated(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """Return the metrics of the starting model, and those of refits with each animal held out."""
        strata = [observed.stages[0][0] if observed.stages else "" for observed in self.observed]
        if not (folds := animal_folds(list(self.animals), strata, FOLDS, self.seed)):
            return None
        start = [(np.ones(len(self.observed), bool), self.learner.model, self.learner.head)]
        return self._metrics(start), self._metrics([(rows, *self.fitted(~rows)) for rows in folds])

    def fitted(self, images: np.ndarray) -> tuple[Model, Head]:
        """Fit to the images that the mask `images` selects."""
        learner, head, numbers = self.learner, self.learner.head, np.flatnonzero(images).tolist()
        typed = [self.observed[number] for number in numbers if self.observed[number].types]
        if self.label_counts.cells and typed:
            kinds = pd.Index(learner.model.card.cell_types).get_indexer([t for s in typed for t in s.types])
            head = refit_head(
                head, np.vstack([s.cells for s in typed]), kinds, np.vstack([s.others for s in typed])
            )
        features, rows, subjects = [], [], []
        for number in numbers if self.label_counts.stages else ():
            for (stage, subject), variants in zip(
                self.observed[number].stages, self._variants(number, head), strict=True
            ):
                features += variants
                rows += [
                    (learner.stages.index(stage), self.animals[number], 1 / len(variants), not i)
                    for i in range(len(variants))
                ]
                if variants:
                    subjects.append(subject)
        if not rows:
            return learner.model, head
        table = StageRows(pd.DataFrame(features), *map(np.array, zip(*rows, strict=True)))
        classifier = refit_stages(learner.prior, table, self.seed)
        return learner.with_classifier(classifier, subjects, table.features[table.is_real]), head

    def _variants(self, number: int, head: Head) -> list[list[dict[str, float]]]:
        if number not in self._features or self._features[number][0] is not head:
            rng = np.random.default_rng([self.seed, number])
            self._features[number] = (
                head,
                [
                    self.learner.variants(subject, head, rng)
                    if self.learner.is_usable(subject) and stage in self.learner.stages
                    else []
                    for stage, subject in self.observed[number].stages
                ],
            )
        return self._features[number][1]

    def _metrics(self, folds: list[tuple[np.ndarray, Model, Head]]) -> pd.DataFrame:
        units, animals = pd.factorize(self.animals, sort=True)
        types, stages, cells = self.learner.model.card.cell_types, [], []
        for images, model, head in folds:
            for number in np.flatnonzero(images):
                observed, unit = self.observed[number], units[number]
                for stage, subject in observed.stages:
                    stages.append((unit, stage, self.learner.call(subject, model, head) if subject else NONE))
                called = head.scores(observed.cells).argmax(axis=1) if observed.types else []
                cells += [
                    (unit, name, types[kind]) for name, kind in zip(observed.types, called, strict=True)
                ]
        scores, columns = Scores(len(animals)), ["unit", "reference", "model"]
        if stages:
            scores.stages(pd.DataFrame(stages, columns=columns), self.learner.stages)
        if cells and self.label_counts.cells:
            scores.cell_types(pd.DataFrame(cells, columns=columns), types)
        return scores.tables()["metrics"]
