"""What can be measured on an animal, and the record of one such endpoint."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from gonadia.analysis.cell_ratios import MIN_SERTOLI_NUCLEI
from gonadia.testis.protocol import UNSTAGED

CYCLES = "cycles"  # the job of the endpoints that have no protocol
LEAST_CELLS = 10  # of a type in one stage, for a marker's value there. Fewer may all be mistyped.
SIDES = ["left", "right"]
Rank = Literal["key", "primary", "other"]


@dataclass(frozen=True)
class Measure:
    """A kind of endpoint. `lack` says why an animal may have no value.

    In a test, a group's standard deviation is at least `least_sd`, because a few animals often agree by
    chance. An incidence, which each animal has or lacks, has no such limit. Counts spread more the higher
    they are, so they are tested `on_roots`.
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
_NO_WHOLE = "no such tubule clear of the image's edge"
_NO_SERTOLI = f"fewer than {MIN_SERTOLI_NUCLEI} Sertoli nuclei in tubules of such a stage"
_NO_CELL, _UNJUDGED = "too few such cells were measured", "too few such cells were judged for the marker"
_ANY_SCALE = 1e-9  # no least SD suits values whose scale is not known
_ANIMALS, _TUBULES = "% of animals", "% of tubules"
MEASURES = {
    "not_cycling": Measure("Loss of cycling", _ANIMALS, None, _NO_PATTERN),
    "mean_cycle_days": Measure("Cycle length", "days", 0.4, "no complete cycle"),
    "pattern": Measure("Animals scored {type}", _ANIMALS, None, _NO_PATTERN),
    "flag": Measure("Animals with extended {stage}", _ANIMALS, None, _NO_PATTERN),
    "pct_days": Measure("Days in {stage}", "% of days", 5, _NO_DAY),
    "longest_days": Measure("Longest {stage}", "days", 0.5, _NO_DAY),
    "pct_tubules": Measure("Stage {stage} by tubule", _TUBULES, 1, _NO_TUBULE),
    "pct_area": Measure("Stage {stage} by area", "% of area", 1, _NO_TUBULE),
    "diameter_um": Measure("Tubule diameter", "µm", 2, "no tubule clear of the image's edge"),
    "epithelium_height_um": Measure("Epithelium height", "µm", 1, "no whole tubule with a lumen"),
    "pct_depleted": Measure("Depleted or Sertoli-only tubules", _TUBULES, 1, _NO_TUBULE),
    "pct_most_advanced": Measure("Tubules whose most advanced cell is {type}", _TUBULES, 1, _NO_TUBULE),
    "per_tubule": Measure("{type}{in_stage} per tubule", "per tubule", 4, _NO_WHOLE, True),
    "per_100um": Measure("{type}{in_stage} per 100 µm of membrane", "per 100 µm", 0.75, _NO_STAGE, True),
    "per_mm2": Measure("{type}{in_stage} per mm²", "per mm²", 10, _NO_STAGE, True),
    "per_sertoli": Measure("{type}{in_stage} per Sertoli cell", "per Sertoli cell", 0.03, _NO_SERTOLI, True),
    "pct_positive": Measure("{type}{in_stage} positive for {marker}", "% of cells", 0.3, _UNJUDGED),
    "mean_intensity": Measure(
        "{marker} intensity in {type}{in_stage}", "grey levels", _ANY_SCALE, _NO_CELL, True
    ),
    "positive_per_tubule": Measure(
        "{marker}-positive cells per tubule{of_stage}", "per tubule", 0.02, _NO_WHOLE, True
    ),
    "pct_tubules_1_or_more": Measure("{marker}-positive tubules{of_stage}", _TUBULES, 1, _NO_WHOLE),
    "pct_tubules_3_or_more": Measure(
        "Tubules with 3 or more {marker}-positive cells{of_stage}", _TUBULES, 1, _NO_WHOLE
    ),
    "diagnosis": Measure("Animals with {type}", _ANIMALS, None, "not examined"),
    "sheet": Measure("{type}", "", _ANY_SCALE, "the sheet gives no number"),
}
PER_TUBULE = ["positive_per_tubule", "pct_tubules_1_or_more", "pct_tubules_3_or_more"]


def sides_of(table: pd.DataFrame, column: str = "side") -> pd.Series:
    """`left`, `right` or NaN for each row. A sheet may say `L`, `Rt` or `left testis`. `L+R` is neither."""
    texts = table.reindex(columns=[column])[column].astype(str).str.lower()
    words = texts.str.replace(r"testi[a-z]*|side|\(.*\)|[^a-z]", "", regex=True)
    return words.map({word: side for side in SIDES for word in (side, side[0], side[0] + "t")})


@dataclass(frozen=True, eq=False)
class Endpoint:
    """One number for each animal, in `values`. An animal with nothing to measure is not in it.

    `stem` is the name without a period or side. `rank` says whether it can give a statistical finding.
    With a `baseline` period, `values` are either paired with those `before`, or are the change from them.
    """

    stem: str
    measure: str
    values: pd.Series
    protocol: str | None = None
    period: str | None = None
    stage: str | None = None
    type: str | None = None
    marker: str | None = None
    side: str | None = None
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
    def is_from_images(self) -> bool:
        """If not, the value stands whatever model analysed the slide."""
        return self.measure not in ("diagnosis", "sheet")

    @property
    def is_change(self) -> bool:
        return self.baseline is not None and self.before is None

    @cached_property
    def name(self) -> str:
        if self.before:
            return f"{self.stem} ({self.period} against {self.baseline})"
        name = f"{self.stem} change" if self.is_change else self.stem
        return f"{name} ({self.period or self.side})" if self.period or self.side else name

    @cached_property
    def subject(self) -> str:
        """The label without a period or side."""
        where = f"{UNSTAGED} tubules" if self.stage == UNSTAGED else f"stage {self.stage}"
        in_stage, of_stage = (f" in {where}", f" ({where})") if self.stage else ("", "")
        label = MEASURES[self.measure].label.format(**vars(self), in_stage=in_stage, of_stage=of_stage)
        return label.replace(f"Stage {UNSTAGED}", "Unstaged")

    @cached_property
    def label(self) -> str:
        form = "against baseline" if self.before else "change from baseline" if self.is_change else None
        notes = ", ".join(filter(None, [self.period, form, self.side and f"{self.side} testis"]))
        return f"{self.subject} ({notes})" if notes else self.subject

    @property
    def unit(self) -> str:
        unit = MEASURES[self.measure].unit
        return "percentage points" if self.is_change and unit.startswith("%") else unit
