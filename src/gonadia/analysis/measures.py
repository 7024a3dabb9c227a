"""What can be measured on an animal, and the record of one such endpoint."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from gonadia.testis.protocol import UNSTAGED

CYCLES = "cycles"  # the job of the endpoints that have no protocol
Rank = Literal["key", "primary", "other"]


@dataclass(frozen=True)
class Measure:
    """A group's standard deviation counts as `least_sd` or more: a few animals often agree by chance.

    An incidence, which each animal has or lacks, has none. Values that spread more the higher they are, as
    counts do, are tested `on_roots`.
    """

    label: str
    unit: str
    least_sd: float | None
    on_roots: bool = False

    @property
    def is_incidence(self) -> bool:
        return self.least_sd is None


MEASURES = {
    "not_cycling": Measure("Loss of cycling", "% of animals", None),
    "mean_cycle_days": Measure("Cycle length", "days", 0.4),
    "pattern": Measure("Animals scored {type}", "% of animals", None),
    "flag": Measure("Animals with extended {stage}", "% of animals", None),
    "pct_days": Measure("Days in {stage}", "% of days", 5),
    "longest_days": Measure("Longest {stage}", "days", 0.5),
    "pct_tubules": Measure("Stage {stage} by tubule", "% of tubules", 1),
    "pct_area": Measure("Stage {stage} by area", "% of area", 1),
    "diameter_um": Measure("Tubule diameter", "µm", 2),
    "epithelium_height_um": Measure("Epithelium height", "µm", 1),
    "pct_depleted": Measure("Depleted or Sertoli-only tubules", "% of tubules", 1),
    "per_sertoli": Measure("{type}{in_stage} per Sertoli cell", "per Sertoli cell", 0.03, on_roots=True),
    "per_mm2": Measure("{type}{in_stage} per mm²", "per mm²", 10, on_roots=True),
    "pct_positive": Measure("{type}{in_stage} positive for {marker}", "% of cells", 0.3),
    # Files differ in their range of grey levels, so no limit suits them all.
    "mean_intensity": Measure("{marker} intensity in {type}{in_stage}", "grey levels", 1e-9, on_roots=True),
}


@dataclass(frozen=True, eq=False)
class Endpoint:
    """`values` is by animal. An animal that gives no denominator is not in it.

    `stem` is the name without a period. `rank` says whether it can give a finding. With a `baseline`
    period, `values` are each animal's change from it, or else are paired with the values `before`.
    """

    stem: str
    measure: str
    values: pd.Series
    protocol: str | None = None
    period: str | None = None
    stage: str | None = None
    type: str | None = None
    marker: str | None = None
    rank: Rank = "other"
    baseline: str | None = None
    before: "Endpoint | None" = None

    @cached_property
    def by_animal(self) -> dict[str, float]:
        # The last bits of a sum depend on its order, and must not make equal animals differ.
        return {animal: float(f"{value:.9g}") for animal, value in self.values.items()}

    @property
    def job(self) -> str:
        return self.protocol or CYCLES

    @property
    def is_change(self) -> bool:
        return self.baseline is not None and self.before is None

    @property
    def name(self) -> str:
        if self.before:
            return f"{self.stem} ({self.period} against {self.baseline})"
        name = f"{self.stem} change" if self.is_change else self.stem
        return f"{name} ({self.period})" if self.period else name

    @cached_property
    def subject(self) -> str:
        """The label without a period."""
        in_stage = f" in stage {self.stage}" if self.stage else ""
        label = MEASURES[self.measure].label
        label = label.format(stage=self.stage, in_stage=in_stage, type=self.type, marker=self.marker)
        return label.replace(f"Stage {UNSTAGED}", "Unstaged")

    @property
    def label(self) -> str:
        if self.before:
            return f"{self.subject} ({self.period}, against baseline)"
        if self.is_change:
            return f"{self.subject} ({self.period}, change from baseline)"
        return f"{self.subject} ({self.period})" if self.period else self.subject

    @property
    def unit(self) -> str:
        unit = MEASURES[self.measure].unit
        return "percentage points" if self.is_change and unit.startswith("%") else unit
