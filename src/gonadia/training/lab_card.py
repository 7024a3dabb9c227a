"""The card of a model that a lab trained: what it learned from, and whether it beats its start."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gonadia.evaluation.page import headlines
from gonadia.labels.model import LabelledImage, animals_of
from gonadia.models.card import FORMAT, Card, Source, Test
from gonadia.models.folder import Model
from gonadia.training.label_counts import LabelCounts

OF_THE_LAB = ", trained on the lab's labels"
COLUMNS = ["measure", "n", "start", "new", "ci_low", "ci_high"]
Metrics = tuple[pd.DataFrame, pd.DataFrame]  # of the starting model and of the new one


@dataclass(frozen=True)
class Learned:
    """The result of a training, before its card is written.

    `model` still has the starting model's card. `held_out` describes the labels that `metrics` come from.
    """

    model: Model
    images: list[LabelledImage]  # that it learned from, or was chosen by
    label_counts: LabelCounts
    metrics: Metrics | None
    held_out: str
    failed: dict[str, str]
    limits: list[str] = field(default_factory=list)
    caution: str = ""

    @property
    def comparison(self) -> pd.DataFrame:
        """The headline measures of both models. The interval is the new one's."""
        if self.metrics is None:
            return pd.DataFrame(columns=COLUMNS)
        start, new = map(headlines, self.metrics)
        start = start[["measure", "value"]].rename(columns={"value": "start"})
        return new.rename(columns={"value": "new"}).merge(start, "left").fillna({"start": 0})[COLUMNS]

    @property
    def worse(self) -> list[str]:
        """Each measure on which the new model is worse than the starting model, in words."""
        rows = self.comparison.itertuples()
        return [
            f"{row.measure.lower()} {row.new:.2f} against {row.start:.2f}"
            for row in rows
            if round(row.new, 2) < round(row.start, 2)
        ]

    @property
    def verdict(self) -> str:
        """A warning if the new model is worse than the starting model or untested, and else empty."""
        if self.worse:
            figures = "; ".join(self.worse)
            return f"On held-out animals this model is worse than the one it started from: {figures}."
        if len(self.comparison):
            return ""
        is_unnamed = not any(animals_of(self.images))
        cause = "the labels name no animals" if is_unnamed else "no animal or slide could be held out"
        return f"This model is untested, and may be worse than the one it started from: {cause}."


def lab_card(learned: Learned, command: str) -> Card:
    start, label_counts = learned.model.card, learned.label_counts
    counts = {
        "stages": label_counts.stages,
        "cells": label_counts.cells,
        "tubule outlines": label_counts.outlines,
    }
    learned_from = ", ".join(f"{n:,} {name}" for name, n in counts.items() if n)
    source = Source(
        name=f"{learned_from} in {len(learned.images):,} images",
        credit="the lab that trained it",
        licence="the lab's own",
    )
    limits = [
        "It was fitted to one lab's images, and may do worse than its start on any other's.",
        *learned.limits,
    ]
    if any(
        not label.blind for image in learned.images for label in (*image.stages.labels, *image.cells.labels)
    ):
        limits.append(
            "Its labels were made by correcting a model. They hold more of that model's mistakes than a"
            " fair sample would, so its tests are no validation."
        )
    limits += [
        limit if limit.startswith("Of its start") else f"Of its start: {limit}" for limit in start.limits
    ]
    # The starting model's caution is about its staging, so it holds until stages are refitted.
    cautions = [learned.verdict, learned.caution, "" if label_counts.stages else start.caution]
    fields = {
        "format": FORMAT,
        "name": start.name.removesuffix(OF_THE_LAB) + OF_THE_LAB,
        "classes": (learned.model.tuning or learned.model).classifier.classes,
        "command": command,
        "training": [source, *start.training],
        "tests": _tests(learned),
        "limits": limits,
        "caution": " ".join(dict.fromkeys(filter(None, cautions))),
    }
    card = start.model_copy(update=fields).adding_animals(filter(None, animals_of(learned.images)))
    return card.adding_images(image.sha256 for image in learned.images)


def _tests(learned: Learned) -> list[Test]:
    tests = []
    for row in learned.comparison.round(3).itertuples():
        interval = None if np.isnan(row.ci_low) else (row.ci_low, row.ci_high)
        common = {"data": learned.held_out, "n": row.n, "reference": "the lab"}
        tests += [
            Test(measure=row.measure, value=row.new, interval=interval, **common),
            Test(measure=f"{row.measure} of the starting model", value=row.start, **common),
        ]
    return tests
