"""Decide whether a field can be staged, and give it a stage and flags."""

from collections.abc import Collection
from dataclasses import dataclass

from gonadia.models.classifier import SmearTuning
from gonadia.smear.cells import Field
from gonadia.smear.stage import UNSCORABLE, in_four_stages, in_stages, stage_probabilities
from gonadia.smear.stager import Gates, Stager
from gonadia.smear.tuning import detail, tuning_features

MIN_CELLS = 8
FEW_CELLS = 35
CLOSE_CALL = Gates().close_call  # no model's gate is lower
CLUMPED = 0.4
MIN_PX = 50_000  # a whole field in fewer pixels is staged little better than by chance
COARSE_PX = 60_000
TOO_SMALL, UNLIKE = "too-small", "unlike-training"
# Why a field is unscorable, as its flag and in words.
OBSTACLES = {
    TOO_SMALL: "the picture has too few pixels",
    "not-a-smear": "it does not look like a smear",
    "no-cells": "hardly any cells",
    "blurred": "too blurred to read",
}
# The milder flags of each obstacle. Where a lab stages past the obstacle, they would be on every image.
MILDER = {"not-a-smear": ["unfamiliar"], "no-cells": ["few-cells", "transition"], "blurred": ["soft-focus"]}


@dataclass(frozen=True)
class SmearCall:
    """`probabilities` is empty for an unscorable field, whose `flags` say why."""

    stage: str
    probabilities: dict[str, float]
    flags: list[str]


def call_field(
    field: Field,
    stager: Stager,
    stages: int = 3,
    tuning: SmearTuning | None = None,
    verdict: dict[str, float] | None = None,
) -> SmearCall:
    """Stage a field by the first of these that can judge it, or else say why it is unscorable.

    1. The `verdict` of a lab's network that looks at the whole picture.
    2. The `tuning` that a lab's labels added, if the field is like the lab's.
    3. Its cells alone.

    The first two have learned from the lab's pictures, so no picture is too small for them.
    """
    gates, (by_cells, by_mix) = stager.gates, stage_probabilities(field, stager)
    learned = verdict if not obstacles(field, gates, [TOO_SMALL]) else None
    usual: set[str] | None = None  # the flags that a tuning expects on all the lab's pictures
    if tuning and not learned:
        features = tuning_features(field, by_cells)
        waived = tuning.waived if detail(field) >= tuning.min_detail else []
        if tuning.familiar.holds(features) and not obstacles(field, gates, [TOO_SMALL, *waived]):
            learned = tuning.classifier.probabilities(features)
            usual = {flag for obstacle in waived for flag in MILDER.get(obstacle, [])}
    if not learned and (reasons := obstacles(field, gates)):
        return SmearCall(UNSCORABLE, {}, reasons[:1])
    probabilities = in_stages(in_four_stages(learned or by_cells, by_cells), stages)
    stage = max(probabilities, key=probabilities.__getitem__)
    flags = _doubts(field, gates, probabilities[stage], in_stages(by_mix, stages)[stage])
    if usual is not None:
        flags = [flag for flag in flags if flag not in usual]
    elif tuning and not learned:
        flags.append(UNLIKE)
    elif field.picture_px < COARSE_PX and not flags:  # so few pixels cannot show many cells well
        flags = ["soft-focus"]
    return SmearCall(stage, probabilities, flags)


def obstacles(field: Field, gates: Gates, waived: Collection[str] = ()) -> list[str]:
    """The reasons why a field is unscorable, the most basic first."""
    found = {
        TOO_SMALL: field.picture_px < MIN_PX,
        "not-a-smear": field.foreign > gates.not_a_smear,
        "no-cells": len(field.kinds) < MIN_CELLS,
        "blurred": field.defocus > gates.blurred,
    }
    return [flag for flag, raised in found.items() if raised and flag not in waived]


def _doubts(field: Field, gates: Gates, probability: float, if_sharp: float) -> list[str]:
    """A flag for each reason to doubt a stage. It would have the probability `if_sharp` in a good picture."""
    close_call = gates.close_call_unstained if field.unstained > 0.5 else gates.close_call
    doubts = {
        "close-call": probability < close_call,
        "transition": max(probability, if_sharp) < close_call,
        "few-cells": len(field.kinds) <= FEW_CELLS,
        "clumps": field.clumped > CLUMPED,
        "soft-focus": field.defocus > gates.soft_focus,
        "unfamiliar": field.foreign > gates.unfamiliar,
    }
    return [flag for flag, raised in doubts.items() if raised]
