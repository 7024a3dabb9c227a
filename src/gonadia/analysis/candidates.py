"""Rank tubules by how far they differ from the controls, so that a pathologist knows where to look first.

The result is a list of candidates, and never a diagnosis.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from gonadia.analysis.cell_ratios import fully_counted
from gonadia.testis.protocol import TYPE_NAMES, Protocol

# Each kind of candidate, with its heading.
KINDS = {
    "germ-cell-loss": "Fewer germ cells",
    "retained-heads": "Spermatid heads where none should be",
    "vacuoles": "Vacuoles",
    "cells-in-lumen": "Cells in the lumen",
    "narrow": "Narrow tubules",
    "wide": "Wide tubules",
}
COLUMNS = ["file", "tubule", "stage", "kind", "score", "reason", "control_file", "control_tubule"]
LEAST_SCORE = 3.0
LEAST_CONTROLS = 3  # tubules of a stage. With fewer, the controls of all stages are used.


@dataclass(frozen=True)
class _Measure:
    """One way in which a tubule can differ. Values are compared by their square roots, which vary evenly."""

    kind: str
    values: pd.Series
    direction: int  # 1 if more is abnormal, and -1 if less is
    least_spread: float | pd.Series  # of the square roots. Chance alone makes them vary this much.
    words: tuple[str, str]  # before and after a value
    depends_on_stage: bool = False  # so much that controls of other stages say nothing
    size: float | pd.Series = 1  # of each tubule. A long profile has more of everything.


def candidate_tubules(
    tubules: pd.DataFrame,
    protocols: Mapping[str, Protocol],
    control: str | None,
    least_score: float = LEAST_SCORE,
) -> pd.DataFrame:
    """Find the tubules that differ most from the sound tubules of the control group at the same stage.

    A tubule without a stage is compared with the stage that it resembles most.

    Args:
        tubules: The study's table of tubules, as corrected.
        protocols: By name.
        control: The control group. If it has no sound tubule, all sound tubules of the study take its place.
        least_score: Lower scores are left out.

    Returns:
        The `COLUMNS`, with a row for each tubule and kind, and the highest score first. The score is the
        difference from the controls' median, in units of their spread. `control_file` and `control_tubule`
        name a typical control tubule to show beside it.
    """
    judged = tubules[~tubules.excluded & tubules.condition.notna()]
    found = [pd.DataFrame(columns=COLUMNS).astype({"tubule": int, "score": float, "control_tubule": int})]
    for name, own in judged.groupby("protocol"):
        found += _ranked(own.reset_index(drop=True), protocols[name], control, least_score)
    return pd.concat(found).sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _ranked(
    tubules: pd.DataFrame, protocol: Protocol, control: str | None, least_score: float
) -> Iterator[pd.DataFrame]:
    about = tubules.reindex(columns=["group", "held_back"])
    is_sound = tubules.condition.eq("normal") & about.held_back.isna()
    is_control = is_sound & about.group.eq(control)
    controls = tubules[is_control if is_control.any() else is_sound]
    who = "the controls" if is_control.any() else "the study's tubules"
    if controls.empty:
        return
    measures = list(_measures(tubules, protocol))
    by_stage = {stage: controls.index[controls.stage == stage] for stage in protocol.stages}
    by_stage = {stage: rows for stage, rows in by_stage.items() if len(rows) >= LEAST_CONTROLS}
    scores = {stage: _scores(measures, rows, True) for stage, rows in by_stage.items()}
    compared = tubules.stage.where(tubules.stage.isin(by_stage), "")
    if by_stage:
        losses = [n for n, measure in enumerate(measures) if measure.kind == "germ-cell-loss"]
        unlike = pd.DataFrame({stage: (own[losses] ** 2).sum(axis=1) for stage, own in scores.items()})
        compared = compared.where(tubules.stage.isin(protocol.stages), unlike.idxmin(axis=1))
    by_stage[""], scores[""] = controls.index, _scores(measures, controls.index, False)
    for stage, own in tubules.groupby(compared):
        rows = by_stage[stage]
        oddness = scores[stage].loc[rows].abs().max(axis=1).fillna(0) + 10 * tubules.touches_edge[rows]
        typical = tubules.loc[oddness.idxmin()]  # a whole tubule, if there is one
        reached = (scores[stage].loc[own.index] >= least_score).any()
        for kind in dict.fromkeys(one.kind for one in compress(measures, reached)):
            of_kind = scores[stage].loc[own.index, [n for n, one in enumerate(measures) if one.kind == kind]]
            of_kind = of_kind[of_kind.max(axis=1) >= least_score]
            for number, best in of_kind.groupby(of_kind.idxmax(axis=1)):
                measure, where = measures[number], f"{who} at {stage}" if stage else who
                usual = f", against {_number(measure.values[rows].median())} in {where}."
                yield tubules.loc[best.index, ["file", "tubule", "stage"]].assign(
                    kind=kind,
                    score=best[number].round(2),
                    reason=[
                        f" {_number(one)} ".join(measure.words) + usual for one in measure.values[best.index]
                    ],
                    control_file=typical.file,
                    control_tubule=typical.tubule,
                )


def _measures(tubules: pd.DataFrame, protocol: Protocol) -> Iterator[_Measure]:
    """A measure is NaN where it is not known, as in a study that was analysed before it was measured."""

    def column(name: str) -> pd.Series:
        return tubules[name].astype(float)

    hundreds = column("membrane_um").where(fully_counted(tubules) & (tubules.membrane_um > 0)) / 100
    layers = {TYPE_NAMES.get(name, f"{name} cells"): column(f"n_{name}") for name in protocol.germ_types}
    for name, counts in {"germ cells": sum(layers.values()), **layers}.items():
        words = "It has", f"{name} per 100 µm of membrane"
        yield _Measure("germ-cell-loss", counts / hundreds, -1, 0.5 / hundreds**0.5, words, name in layers)
    size = (hundreds / hundreds.quantile(0.75)).fillna(1).clip(lower=1)
    heads = column(f"n_{protocol.heads}").where(tubules.stage.isin(_without_heads(protocol)))
    rare = [
        ("retained-heads", column("basal_heads"), 0.5, "spermatid heads near the membrane"),
        ("retained-heads", heads, 0.5, "mature spermatid heads"),
        ("vacuoles", column("vacuoles_um2"), 4, "µm² of vacuoles"),
        ("cells-in-lumen", column("cells_in_lumen"), 0.5, "cells in its lumen"),
    ]
    for kind, values, least_spread, what in rare:
        yield _Measure(kind, values, 1, least_spread, ("It has", what), values is heads, size)
    diameter = column("diameter_um").where(~tubules.touches_edge)
    yield _Measure("narrow", diameter, -1, 0.4, ("It is", "µm across"))
    yield _Measure("wide", diameter, 1, 0.4, ("It is", "µm across"))


def _without_heads(protocol: Protocol) -> list[str]:
    """The stages at which any cell that is counted as a head should have been released."""
    return [
        stage
        for stage in protocol.after_release
        if protocol.heads not in (*protocol.stages[stage], *protocol.counts_as.get(stage, {}).values())
    ]


def _scores(measures: list[_Measure], controls: pd.Index, are_of_one_stage: bool) -> pd.DataFrame:
    """A row for each tubule and a column for each measure.

    The spread is taken on the abnormal side only, since most controls have none of a rare thing.
    """
    roots = np.transpose(
        [one.direction * np.sqrt(np.array(one.values) / np.array(one.size)) for one in measures]
    )
    least = np.transpose([np.broadcast_to(one.least_spread, len(roots)) for one in measures])
    middle, high = pd.DataFrame(roots[controls]).quantile([0.5, 0.9]).to_numpy()
    applies = [are_of_one_stage or not one.depends_on_stage for one in measures]
    return pd.DataFrame(
        np.where(applies, (roots - middle) / np.maximum((high - middle) / 1.28, least), np.nan)
    )


def _number(value: float) -> str:
    return f"{round(value, 1 if value < 10 else 0):g}"
