"""What `gonadia train` is asked to do, and the steps that its ways of training share."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.evaluation.compare import compare
from gonadia.evaluation.validation import caller, classes_of
from gonadia.labels.map_images import Say, map_images
from gonadia.labels.model import LabelledImage, Labels
from gonadia.models.folder import Model
from gonadia.testis.protocol import Protocol
from gonadia.training.lab_card import Metrics
from gonadia.training.label_counts import LabelCounts, count_labels_in
from gonadia.training.learner import Learner
from gonadia.training.smear_learner import SmearLearner
from gonadia.training.testis_learner import TestisLearner

CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Task:
    """One call of `gonadia train`. `protocol` is None for smears, which have 3 or 4 `stages`."""

    labels: Labels
    start: Model
    protocol: Protocol | None
    stages: int
    out: Path
    command: str
    seed: int
    workers: int
    say: Say

    def learner(self, model: Model) -> Learner:
        return (
            TestisLearner(model, self.protocol, self.workers)
            if self.protocol
            else SmearLearner(model, self.stages)
        )

    def count_labels(self, images: list[LabelledImage], deep: bool) -> LabelCounts:
        return count_labels_in(images, classes_of(self.protocol, self.stages)[0], deep, not self.protocol)

    def is_enough(self, label_counts: LabelCounts) -> bool:
        """Whether there is anything to learn. A starting model without stages needs stage labels."""
        return bool(label_counts.stages or (label_counts and self.start.classifier.weights))

    def require(self, label_counts: LabelCounts, which: str = "labels") -> LabelCounts:
        if not self.is_enough(label_counts):
            wanted = ["stages"] if label_counts else label_counts.begun or list(label_counts.missing)
            needs = "; or ".join(label_counts.missing[name] for name in wanted)
            raise GonadiaError(f"{self.labels.source}: too few {which}: {needs}")
        return label_counts

    def checkpoints(self) -> Path:
        """Return the folder of checkpoints. Its name is a hash, so that other labels start a new run."""
        digest = hashlib.sha256(f"{self.command} {self.start.card.sha256}".encode())
        for image in self.labels.images:
            digest.update(repr((image.sha256, image.scene, image.animal, image.um_per_px)).encode())
            for objects in (image.stages, image.cells):
                shapes = [label.shape for label in objects.labels] + objects.rejected
                names = [label.name for label in objects.labels]
                digest.update(
                    repr((names, objects.complete, [shape and shape.wkb for shape in shapes])).encode()
                )
        return self.out / CHECKPOINTS / digest.hexdigest()[:16]

    def compared(self, new: Model, held_out: list[LabelledImage]) -> Metrics | None:
        """Score the starting and the new model as `gonadia evaluate` does, on images that neither saw."""
        fresh = [image for image in held_out if not self.start.card.was_trained_on(image.sha256)]
        if not fresh:
            return None
        self.say("Comparing with the starting model on the held-out animals...")
        metrics = []
        for model in (self.start, new):
            call, at_once = caller(model, self.protocol, self.stages, self.workers)
            called, _ = map_images(replace(self.labels, images=fresh), call, at_once, lambda _: None)
            metrics.append(compare(called, *classes_of(self.protocol, self.stages))["metrics"])
        return metrics[0], metrics[1]
