"""What can be measured on an animal, and the record of one such endpoint."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from gonadia.analysis.cell_ratios import MIN_SERTOLI_NUCLEI
from gonadia.testis.protocol import UNSTAGED

CYCLES = "cycles"  # the job of the endpoints that have no protocol
Rank = Literal["key", "primary", "other"]


@dataclass(frozen=True)
class Measure:
    """A group's standard deviation counts as `least_sd` or more: a few animals often agree by chance.

    An incidence, which each animal has or lacks, has none. Values that spread more the higher they are, as
    counts do, are tested `on_roots`. `lack` says why an animal may have no value.
    """

    label: str
    unit: str
    least_sd: float | None
    lack: str
    on_roots: bool = False

    @property
    def is_incidence(self) -> bool:
        return self.least_sd is None


_NO_PATTERN, _NO_DAY = "too few scored days for a pattern", "no scored day"
_NO_TUBULE, _NO_STAGE = "no tubule with typed nuclei", "no measured tubule of such a stage"
MEASURES = {
    "not_cycling": Measure("Loss of cycling", "% of animals", None, _NO_PATTERN),
    "mean_cycle_days": Measure("Cycle length", "days", 0.4, "no complete cycle"),
    "pattern": Measure("Animals scored {type}", "% of animals", None, _NO_PATTERN),
    "flag": Measure("Animals with extended {stage}", "% of animals", None, _NO_PATTERN),
    "pct_days": Measure("Days in {stage}", "% of days", 5, _NO_DAY),
    "longest_days": Measure("Longest {stage}", "days", 0.5, _NO_DAY),
    "pct_tubules": Measure("Stage {stage} by tubule", "% of tubules", 1, _NO_TUBULE),
    "pct_area": Measure("Stage {stage} by area", "% of area", 1, _NO_TUBULE),
    "diameter_um": Measure("Tubule diameter", "µm", 2, "no tubule clear of the image's edge"),
    "epithelium_height_um": Measure("Epithelium height", "µm", 1, "no whole tubule with a lumen"),
    "pct_depleted": Measure("Depleted or Sertoli-only tubules", "% of tubules", 1, _NO_TUBULE),
    "per_100um": Measure(
        "{type}{in_stage} per 100 µm of membrane", "per 100 µm", 0.75, _NO_STAGE, on_roots=True
    ),
    "per_mm2": Measure("{type}{in_stage} per mm²", "per mm²", 10, _NO_STAGE, on_roots=True),
    "per_sertoli": Measure(
        "{type}{in_stage} per Sertoli cell",
        "per Sertoli cell",
        0.03,
        f"fewer than {MIN_SERTOLI_NUCLEI} Sertoli nuclei in tubules of such a stage",
        on_roots=True,
    ),
    "pct_positive": Measure(
        "{type}{in_stage} positive for {marker}", "% of cells", 0.3, "no such cell was judged for the marker"
    ),
    # Files differ in their range of grey levels, so no limit suits them all.
    "mean_intensity": Measure(
        "{marker} intensity in {type}{in_stage}",
        "grey levels",
        1e-9,
        "no such cell was measured",
        on_roots=True,
    ),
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

    def has(self, animal: str) -> bool:
        """Whether the animal has a value, and in a paired form one for each period."""
        return animal in self.by_animal and (self.before is None or animal in self.before.by_animal)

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
