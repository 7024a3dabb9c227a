"""One call of `gonadia train`: what it is given, and the steps that its ways of training share."""

import hashlib
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from gonadia import __version__
from gonadia.errors import GonadiaError
from gonadia.evaluation.calls import model_calls
from gonadia.evaluation.compare import compare, headlines
from gonadia.labels.model import LabelledImage, Labels, animals_of
from gonadia.models.card import Card, Source, Test
from gonadia.models.folder import Model, read_card, save_model
from gonadia.training.label_counts import LabelCounts
from gonadia.training.run import CHECKPOINTS, Run

OF_THE_LAB = ", trained on the lab's labels"
COLUMNS = ["measure", "n", "start", "new", "ci_low", "ci_high"]
Metrics = Sequence[pd.DataFrame]  # of the starting model and of the new one; empty without a test


@dataclass(frozen=True)
class Trained:
    """A new model. `comparison` has it and its starting model on held-out animals, if there were any."""

    folder: Path
    card: Card
    comparison: pd.DataFrame
    is_worse: bool
    notes: list[str]
    failed: dict[str, str]


@dataclass(frozen=True)
class Task:
    labels: Labels
    start: Model
    out: Path
    command: str  # for the card, without any of the lab's paths
    seed: int

    def count_labels(self, images: list[LabelledImage], deep: bool) -> LabelCounts:
        """Only deep training can use cells without a type, and the outlines of tubules."""
        staged = [label.name or "" for image in images for label in image.stages.named]
        cells = sum(len(image.cells.labels if deep else image.cells.named) for image in images)
        outlines = sum(len(image.stages.drawn) for image in images) if deep and self.labels.protocol else None
        return LabelCounts(staged, self.labels.cycle, cells, outlines)

    def is_enough(self, counts: LabelCounts) -> bool:
        """Whether there is anything to learn. A starting model without stages needs stage labels."""
        return bool(counts.stages or (counts and self.start.classifier.weights))

    def require(self, counts: LabelCounts, which: str = "labels") -> LabelCounts:
        if not self.is_enough(counts):
            needs = [counts.missing["stages"]] if counts else (counts.begun or counts.missing).values()
            raise GonadiaError(f"{self.labels.source}: too few {which}: {'; or '.join(needs)}")
        return counts

    @cached_property
    def run(self) -> Run:
        """The settings for training networks. A hash names the checkpoints, so other labels start anew."""
        digest = hashlib.sha256(f"{__version__} {self.command} {self.start.card.sha256}".encode())
        for image in self.labels.images:
            digest.update(repr((image.sha256, image.source.scene, image.animal, image.um_per_px)).encode())
            for own in (image.stages, image.cells):
                labels = [(label.name, label.shape and label.shape.wkb) for label in own.labels]
                digest.update(repr((labels, own.complete, [shape.wkb for shape in own.rejected])).encode())
        checkpoints = self.out / CHECKPOINTS / digest.hexdigest()[:16]
        return Run(self.labels.source, checkpoints, self.seed, say=self.labels.say)

    def compared(self, new: Model, held_out: list[LabelledImage]) -> Metrics:
        """Score the starting and the new model as `gonadia evaluate` does, on images that neither saw."""
        labels = self.labels
        if not (fresh := [image for image in held_out if not self.start.card.was_trained_on(image.sha256)]):
            return []
        labels.say("Comparing with the starting model on the held-out animals...")
        called = (labels.map(partial(model_calls, model, labels), fresh) for model in (self.start, new))
        return [compare(own, labels.cycle, labels.cell_types)["metrics"] for own in called]

    def finish(
        self,
        model: Model,
        images: list[LabelledImage],
        counts: LabelCounts,
        metrics: Metrics,
        tested_on: str,
        limits: Sequence[str] = (),
        caution: str = "",
    ) -> Trained:
        """Write `model`, which has learned from `images`. Its card says whether it beats its start."""
        comparison, start = _comparison(metrics), model.card
        worse = [
            f"{row.measure.lower()} {row.new:.2f} against {row.start:.2f}"
            for row in comparison.itertuples()
            if round(row.new, 2) < round(row.start, 2)
        ]
        # The starting model's caution is about its staging, so it holds until stages are refitted.
        cautions = [_verdict(comparison, worse, images), caution, "" if counts.stages else start.caution]
        amounts = {"stages": counts.stages, "cells": counts.cells, "tubule outlines": counts.outlines}
        what = ", ".join(f"{n:,} {name}" for name, n in amounts.items() if n) + f" in {len(images):,} images"
        fields = {
            "name": start.name.removesuffix(OF_THE_LAB) + OF_THE_LAB,
            "classes": (model.tuning or model).classifier.classes,
            "command": self.command,
            "training": [Source(name=what, credit="the lab that trained it", licence="the lab's own")],
            "tests": _tests(comparison, tested_on),
            "limits": _limits(limits, images, start),
            "caution": " ".join(dict.fromkeys(filter(None, cautions))),
        }
        card = start.model_copy(update=fields).adding_animals(filter(None, animals_of(images)))
        card.training.extend(start.training)
        save_model(self.out, card.adding_images(image.sha256 for image in images), model.files)
        shutil.rmtree(self.run.checkpoints, ignore_errors=True)
        with suppress(OSError):  # the checkpoints of other runs are kept
            self.run.checkpoints.parent.rmdir()
        notes = [f"The {kind} were not learned, as {needs}." for kind, needs in counts.begun.items()]
        notes, failed = self.labels.notes + notes, self.labels.failed
        return Trained(self.out, read_card(self.out), comparison, bool(worse), notes, failed)


def _comparison(metrics: Metrics) -> pd.DataFrame:
    """Put the headline measures of both models side by side. The interval is the new model's."""
    if not metrics:
        return pd.DataFrame(columns=COLUMNS)
    start, new = map(headlines, metrics)
    before = new.measure.map(start.set_index("measure").value).fillna(0)
    return new.assign(start=before, new=new.value)[COLUMNS].reset_index(drop=True)


def _verdict(comparison: pd.DataFrame, worse: list[str], images: list[LabelledImage]) -> str:
    """Warn if the new model is worse than the starting model, or untested."""
    if worse:
        return f"On held-out animals this model is worse than the one it started from: {'; '.join(worse)}."
    if len(comparison):
        return ""
    is_named = any(animals_of(images))
    cause = "no animal or slide could be held out" if is_named else "the labels name no animals"
    return f"This model is untested, and may be worse than the one it started from: {cause}."


def _limits(own: Sequence[str], images: list[LabelledImage], start: Card) -> list[str]:
    limits = ["It was fitted to one lab's images, and may do worse than its start on any other's.", *own]
    if any(not label.blind for image in images for label in (*image.stages.labels, *image.cells.labels)):
        limits.append(
            "Its labels were made by correcting a model. They hold more of that model's mistakes than a"
            " fair sample would, so its tests are no validation."
        )
    return limits + ["Of its start: " + limit.removeprefix("Of its start: ") for limit in start.limits]


def _tests(comparison: pd.DataFrame, tested_on: str) -> list[Test]:
    tests = []
    for row in comparison.round(3).itertuples():
        test = partial(Test, data=tested_on, n=row.n, reference="the lab")
        interval = None if np.isnan(row.ci_low) else (row.ci_low, row.ci_high)
        tests.append(test(measure=row.measure, value=row.new, interval=interval))
        tests.append(test(measure=f"{row.measure} of the starting model", value=row.start))
    return tests
