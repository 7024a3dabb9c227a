"""Reduce a study's tables to one value per animal and endpoint. Fields, tubules and testes pool first."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from gonadia.analysis.cell_ratios import DEFAULT_RATIO, cell_ratios, fully_counted, positive_tubules, shares
from gonadia.analysis.cycles import DOUBTFUL_DAYS, NOT_CYCLING, PATTERNS
from gonadia.analysis.measures import LEAST_CELLS, PER_TUBULE, SIDES, Endpoint, sides_of
from gonadia.testis.protocol import OTHER, SERTOLI, UNSTAGED, Protocol

LEAST_SHARE_OF_CELLS = 0.01  # for a type to be the one that a marker stains
RARE_BELOW_PERCENT = 10  # a marker is rare if fewer of that type's cells are positive, as with TUNEL


def endpoints(tables: Mapping[str, pd.DataFrame], protocols: Mapping[str, Protocol]) -> list[Endpoint]:
    """The endpoints, ranked by the defaults. A protocol has its own even if no animal has a value yet."""
    found: list[Endpoint] = []
    if "cycles" in tables:
        for period, rows in tables["cycles"].groupby("period", dropna=False, sort=False):
            found += _of_cycles(rows.set_index("animal"), period if pd.notna(period) else None)
    for name, protocol in sorted(protocols.items()):
        tubules, markers = tables["tubules"][tables["tubules"].protocol == name], tables.get("markers")
        found += (pooled := list(_of_slides(tubules, markers, protocol, [*protocol.stages, UNSTAGED])))
        leading, sides = {own.stem: own.stage for own in pooled if own.rank != "other"}, sides_of(tubules)
        stages = [stage for stage in leading.values() if stage]
        for side in SIDES if sides.nunique() > 1 else ():
            of_side = _of_slides(tubules[sides == side], markers, protocol, stages)
            found += [replace(own, side=side, rank="other") for own in of_side if own.stem in leading]
    return [endpoint for endpoint in found if endpoint.protocol or len(endpoint.values)]


def _of_cycles(cycles: pd.DataFrame, period: str | None) -> Iterator[Endpoint]:
    def endpoint(name: str, measure: str, values: pd.Series, **about: Any) -> Endpoint:
        return Endpoint(name, measure, values.dropna().astype(float), period=period, **about)

    *judged, insufficient = PATTERNS
    patterns = cycles.pattern[(cycles.pattern != insufficient) & ~cycles["flags"].str.contains(DOUBTFUL_DAYS)]
    flags = cycles["flags"][patterns.index]
    has_stopped = flags.str.contains(NOT_CYCLING)
    yield endpoint("not_cycling", "not_cycling", 100 * has_stopped, rank="key")
    yield endpoint("mean_cycle_days", "mean_cycle_days", cycles.mean_cycle_days, rank="primary")
    for pattern in judged:
        # If the acyclic animals are just those that have stopped, one finding would be told twice.
        has_it = patterns == pattern
        rank = "key" if pattern == "acyclic" and (has_it != has_stopped).any() else "other"
        yield endpoint(f"pattern_{pattern}", "pattern", 100 * has_it, type=pattern, rank=rank)
    for stage in ("estrus", "diestrus"):
        is_extended = flags.str.contains(f"extended-{stage}")
        yield endpoint(f"extended_{stage}", "flag", 100 * is_extended, stage=stage)
    for column in cycles.filter(regex="^(pct|longest)_"):
        kind, stage, *_ = column.split("_")
        rank = "primary" if column == "pct_diestrus" else "other"
        yield endpoint(column, f"{kind}_days", cycles[column], stage=stage, rank=rank)


def _of_slides(
    rows: pd.DataFrame, markers: pd.DataFrame | None, protocol: Protocol, stages: list[str]
) -> Iterator[Endpoint]:
    """The endpoints of one protocol. Cells and markers are also measured in each of the `stages`."""
    tubules = rows[~rows.excluded]
    yield from _of_cells(tubules[fully_counted(tubules)], protocol, stages)
    yield from _of_tubules(tubules, protocol)
    if markers is not None:
        markers = markers[markers.file.isin(rows.file.unique()) & (markers["type"] != OTHER)]
        for marker, counts in markers[markers.n_cells > 0].groupby("marker", sort=False):
            yield from _of_marker(counts, tubules, protocol, marker, stages)


def _endpoint(protocol: Protocol, measure: str, values: pd.Series, leads: bool, **about: Any) -> Endpoint:
    """An endpoint of a protocol, named after what it is about. One that `leads` is primary."""
    parts = [protocol.name, *map(about.get, ("marker", "stage", "type")), measure]
    about.setdefault("rank", "primary" if leads else "other")
    return Endpoint(" ".join(filter(None, parts)), measure, values, protocol.name, **about)


def _of_tubules(tubules: pd.DataFrame, protocol: Protocol) -> Iterator[Endpoint]:
    judged, whole = tubules[tubules.condition.notna()], tubules[~tubules.touches_edge]
    is_depleted = judged.condition.ne("normal").astype(float)
    yield _endpoint(protocol, "pct_depleted", 100 * is_depleted.groupby(judged.animal).mean(), True)
    for measure in ("diameter_um", "epithelium_height_um"):
        values = whole[measure].astype(float).groupby(whole.animal).mean().dropna()
        yield _endpoint(protocol, measure, values, measure == "diameter_um")
    typed = tubules[tubules.stage.ne(UNSTAGED) | tubules.condition.notna()]  # not the merely outlined
    for measure, weight in (("pct_tubules", ""), ("pct_area", "area_um2")):
        for stage, values in shares(typed, "stage", [*protocol.stages, UNSTAGED], "animal", weight).items():
            yield _endpoint(protocol, measure, values, False, stage=stage)
    for kind, values in shares(tubules, "most_advanced", [SERTOLI, *protocol.germ_types], "animal").items():
        yield _endpoint(protocol, "pct_most_advanced", values, False, type=kind)


def _of_cells(tubules: pd.DataFrame, protocol: Protocol, stages: list[str]) -> Iterator[Endpoint]:
    """The main layers are counted in all tubules, whatever their stage, and then each type in each stage.

    A tubule that loses a layer may lose its stage too. If the stage chose the tubules that count, more
    unstaged tubules would alone change a count.
    """
    layers = list(dict.fromkeys([protocol.spermatocyte, *protocol.spermatids[:1], protocol.heads]))
    pooled = cell_ratios(tubules, layers, ["animal"])
    for kind, (measure, ratios) in product(layers, pooled.items()):
        yield _endpoint(protocol, measure, ratios[kind], measure == DEFAULT_RATIO, type=kind)
    by_stage = cell_ratios(tubules, [kind for kind in protocol.types if kind != OTHER], ["stage", "animal"])
    by_stage["per_sertoli"].pop(SERTOLI)
    for stage, (measure, ratios) in product(stages, by_stage.items()):
        for kind, values in _at(ratios, stage).items():
            rank = "key" if (protocol.gallery, measure) == ((stage, kind), DEFAULT_RATIO) else "other"
            yield _endpoint(protocol, measure, values, False, stage=stage, type=kind, rank=rank)


def _of_marker(
    counts: pd.DataFrame, tubules: pd.DataFrame, protocol: Protocol, marker: str, stages: list[str]
) -> Iterator[Endpoint]:
    """A marker's endpoints. A common one is judged in its brightest type, and a rare one per tubule.

    Both choices are made from all animals together, so no group has a say in them.
    """
    amounts = pd.DataFrame(
        {
            "cells": counts.n_cells,
            "mean_intensity": counts.n_cells * counts.mean_intensity,
            "judged": counts.n_cells.where(counts.n_positive.notna()),
            "pct_positive": 100 * counts.n_positive,
        }
    ).astype(float)
    totals = amounts.groupby(counts["type"]).sum()
    common = totals[totals.cells >= LEAST_SHARE_OF_CELLS * totals.cells.sum()]
    brightest = (common.mean_intensity / common.cells).idxmax()
    is_rare = (common.pct_positive / common.judged).max() < RARE_BELOW_PERCENT
    for stage in [None, *stages]:
        rows = counts[counts.stage == stage] if stage else counts
        by_type = amounts.loc[rows.index].groupby([rows["type"], rows.animal]).sum()
        by_type = by_type[by_type.cells >= (LEAST_CELLS if stage else 1)]
        means = {
            "mean_intensity": by_type.mean_intensity / by_type.cells,
            "pct_positive": (by_type.pct_positive / by_type.judged).dropna(),
        }
        for kind in sorted({*by_type.index.unique(0)} & {*protocol.types}, key=protocol.types.index):
            leads = (kind, stage) == (brightest, None) and not is_rare
            for measure, values in ((measure, _at(own, kind)) for measure, own in means.items()):
                yield _endpoint(protocol, measure, values, leads, stage=stage, type=kind, marker=marker)
        spread = positive_tubules(tubules[tubules.stage == stage] if stage else tubules, marker, ["animal"])
        for measure in PER_TUBULE:
            leads = is_rare and not stage and measure != PER_TUBULE[-1]
            yield _endpoint(protocol, measure, spread[measure], leads, stage=stage, marker=marker)


def _at(table: pd.DataFrame | pd.Series, name: str) -> Any:
    """The rows that have `name` in the first level of the index, by animal."""
    return table[table.index.get_level_values(0) == name].droplevel(0)
