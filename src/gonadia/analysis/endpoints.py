"""Reduce a study's tables to one value per animal and endpoint. Fields, tubules and testes pool first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gonadia.analysis.cycles import PATTERNS
from gonadia.testis.protocol import OTHER, SERTOLI, UNSTAGED


@dataclass(frozen=True)
class Measure:
    """A group's standard deviation counts as `least_sd` or more: a few animals often agree by chance.

    An incidence, which each animal has or lacks, has none.
    """

    label: str
    unit: str
    least_sd: float | None


MEASURES = {
    "mean_cycle_days": Measure("Cycle length", "days", 0.4),
    "pattern": Measure("Animals scored {type}", "% of animals", None),
    "flag": Measure("Animals with extended {stage}", "% of animals", None),
    "pct_days": Measure("Days in {stage}", "% of days", 4),
    "longest_days": Measure("Longest {stage}", "days", 0.5),
    "pct_tubules": Measure("Stage {stage} by tubule", "% of tubules", 1),
    "pct_area": Measure("Stage {stage} by area", "% of area", 1),
    "diameter_um": Measure("Tubule diameter", "µm", 2),
    "epithelium_height_um": Measure("Epithelium height", "µm", 1),
    "pct_depleted": Measure("Depleted or Sertoli-only tubules", "% of tubules", 1),
    "per_sertoli": Measure("{type} in stage {stage} per Sertoli cell", "per Sertoli cell", 0.03),
    "per_mm2": Measure("{type} in stage {stage} per mm²", "per mm²", 10),
    "pct_positive": Measure("{type} positive for {marker}", "% of cells", 0.3),
}


@dataclass(frozen=True, eq=False)
class Endpoint:
    """`values` is by animal. An animal that gives no denominator is not in it."""

    name: str
    measure: str
    values: pd.Series
    protocol: str | None = None
    period: str | None = None
    stage: str | None = None
    type: str | None = None
    marker: str | None = None

    @cached_property
    def by_animal(self) -> dict[str, float]:
        return self.values.to_dict()

    @property
    def label(self) -> str:
        label = MEASURES[self.measure].label.format(stage=self.stage, type=self.type, marker=self.marker)
        label = label.replace(f"Stage {UNSTAGED}", "Unstaged")
        return f"{label} ({self.period})" if self.period else label


def fully_counted(tubules: pd.DataFrame) -> pd.Series:
    """Whether nuclei were looked for throughout each tubule. A person may draw one elsewhere."""
    return tubules[f"n_{SERTOLI}"].notna() & ~tubules["flags"].astype(str).str.contains("partly-counted")


def endpoints(tables: Mapping[str, pd.DataFrame]) -> list[Endpoint]:
    found: list[Endpoint] = []
    if "cycles" in tables:
        for period, own in tables["cycles"].groupby("period", dropna=False, sort=False):
            found += _of_cycles(own.set_index("animal"), period if pd.notna(period) else None)
    if "tubules" in tables:
        tubules, counts, markers = tables["tubules"], tables["cell_counts"], tables.get("markers")
        for protocol, slides in tables["stage_frequencies"].groupby("protocol"):
            own = tubules[(tubules.protocol == protocol) & ~tubules.excluded]
            types = [name for name in counts["type"][counts.protocol == protocol].unique() if name != OTHER]
            found += _of_tubules(own, protocol, list(slides.stage.unique()))
            found += _of_cells(own, protocol, list(slides.stage.unique()), types)
            if markers is not None:
                found += _of_markers(markers[markers.file.isin(slides.file)], protocol)
    return [endpoint for endpoint in found if len(endpoint.values)]


def _of_cycles(cycles: pd.DataFrame, period: str | None) -> Iterator[Endpoint]:
    def endpoint(name: str, measure: str, values: pd.Series, **about: str) -> Endpoint:
        name += f" ({period})" if period else ""
        return Endpoint(name, measure, values.dropna().astype(float), period=period, **about)

    yield endpoint("mean_cycle_days", "mean_cycle_days", cycles.mean_cycle_days)
    *judged, insufficient = PATTERNS
    patterns = cycles.pattern[cycles.pattern != insufficient]
    for pattern in judged:
        yield endpoint(f"pattern_{pattern}", "pattern", 100 * (patterns == pattern), type=pattern)
    for stage in ("estrus", "diestrus"):
        raised = cycles["flags"][patterns.index].str.contains(f"extended-{stage}")
        yield endpoint(f"extended_{stage}", "flag", 100 * raised, stage=stage)
    for column in cycles.columns:
        if column.startswith(("pct_", "longest_")):
            kind, stage, *_ = column.split("_")
            yield endpoint(column, f"{kind}_days", cycles[column], stage=stage)


def _of_tubules(tubules: pd.DataFrame, protocol: str, stages: list[str]) -> Iterator[Endpoint]:
    typed = tubules[tubules.stage.ne(UNSTAGED) | tubules.condition.notna()]  # not the merely outlined
    for measure, weights in (("pct_tubules", pd.Series(1, typed.index)), ("pct_area", typed.area_um2)):
        for stage in stages:
            values = _pooled(100 * weights * (typed.stage == stage), weights, typed.animal)
            yield Endpoint(f"{protocol} {stage} {measure}", measure, values, protocol, stage=stage)
    whole = tubules[~tubules.touches_edge]
    for measure in ("diameter_um", "epithelium_height_um"):
        values = whole[measure].astype(float).groupby(whole.animal).mean().dropna()
        yield Endpoint(f"{protocol} {measure}", measure, values, protocol)
    judged = tubules.condition.notna()
    values = _pooled(100 * (judged & tubules.condition.ne("normal")), judged, tubules.animal)
    yield Endpoint(f"{protocol} pct_depleted", "pct_depleted", values, protocol)


def _of_cells(
    tubules: pd.DataFrame, protocol: str, stages: list[str], types: list[str]
) -> Iterator[Endpoint]:
    for stage in (stage for stage in stages if stage != UNSTAGED):
        own = tubules[(tubules.stage == stage) & fully_counted(tubules)]
        sums = own.groupby("animal")[["area_um2", *(f"n_{name}" for name in types)]].sum().astype(float)
        for name in types:
            for measure, per in (("per_sertoli", sums.get(f"n_{SERTOLI}")), ("per_mm2", sums.area_um2 / 1e6)):
                if (name, measure) != (SERTOLI, "per_sertoli"):
                    values = (sums[f"n_{name}"] / per)[per > 0]
                    yield Endpoint(
                        f"{protocol} {stage} {name} {measure}",
                        measure,
                        values,
                        protocol,
                        stage=stage,
                        type=name,
                    )


def _of_markers(markers: pd.DataFrame, protocol: str) -> Iterator[Endpoint]:
    for (marker, name), own in markers[markers["type"] != OTHER].groupby(["marker", "type"], sort=False):
        values = _pooled(100 * own.n_positive, own.n_cells, own.animal)
        yield Endpoint(
            f"{protocol} {marker} {name} pct_positive",
            "pct_positive",
            values,
            protocol,
            type=name,
            marker=marker,
        )


def _pooled(amounts: pd.Series, per: pd.Series, animals: pd.Series) -> pd.Series:
    amounts, per = (part.astype(float).groupby(animals).sum() for part in (amounts, per))
    return (amounts / per)[per > 0]
