"""Reduce a study's tables to one value per animal and endpoint. Fields, tubules and testes pool first."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from gonadia.analysis.cell_ratios import DEFAULT_RATIO, cell_ratios, fully_counted
from gonadia.analysis.cycles import DOUBTFUL_DAYS, NOT_CYCLING, PATTERNS
from gonadia.analysis.measures import Endpoint, Rank
from gonadia.testis.protocol import OTHER, SERTOLI, UNSTAGED, Protocol

LEAST_SHARE_OF_CELLS = 0.01  # for a type to be the one that a marker stains


def endpoints(tables: Mapping[str, pd.DataFrame], protocols: Mapping[str, Protocol]) -> list[Endpoint]:
    """The endpoints, ranked by the defaults. A protocol has its own even if no animal has a value yet."""
    found: list[Endpoint] = []
    if "cycles" in tables:
        for period, rows in tables["cycles"].groupby("period", dropna=False, sort=False):
            found += _of_cycles(rows.set_index("animal"), period if pd.notna(period) else None)
    for name, protocol in sorted(protocols.items()):
        slides = tables["tubules"][tables["tubules"].protocol == name]
        tubules = slides[~slides.excluded]
        found += _of_cells(tubules[fully_counted(tubules)], protocol)
        found += _of_tubules(tubules, protocol)
        if "markers" in tables:
            markers = tables["markers"][tables["markers"].file.isin(slides.file.unique())]
            for marker, rows in markers[markers["type"] != OTHER].groupby("marker", sort=False):
                found += _of_marker(rows, protocol, marker)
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
        # Where the acyclic animals are just those that have stopped, they would be one finding told twice.
        has_it = patterns == pattern
        rank = "key" if pattern == "acyclic" and (has_it != has_stopped).any() else "other"
        yield endpoint(f"pattern_{pattern}", "pattern", 100 * has_it, type=pattern, rank=rank)
    for stage in ("estrus", "diestrus"):
        yield endpoint(
            f"extended_{stage}", "flag", 100 * flags.str.contains(f"extended-{stage}"), stage=stage
        )
    for column in cycles.columns:
        if column.startswith(("pct_", "longest_")):
            kind, stage, *_ = column.split("_")
            rank = "primary" if column == "pct_diestrus" else "other"
            yield endpoint(column, f"{kind}_days", cycles[column], stage=stage, rank=rank)


def _of_tubules(tubules: pd.DataFrame, protocol: Protocol) -> Iterator[Endpoint]:
    name, judged = protocol.name, tubules.condition.notna()
    values = _pooled(100 * (judged & tubules.condition.ne("normal")), judged, tubules.animal)
    yield Endpoint(f"{name} pct_depleted", "pct_depleted", values, name, rank="primary")
    whole = tubules[~tubules.touches_edge]
    sizes: dict[str, Rank] = {"diameter_um": "primary", "epithelium_height_um": "other"}
    for measure, rank in sizes.items():
        values = whole[measure].astype(float).groupby(whole.animal).mean().dropna()
        yield Endpoint(f"{name} {measure}", measure, values, name, rank=rank)
    typed = tubules[tubules.stage.ne(UNSTAGED) | judged]  # not the merely outlined
    areas = typed.area_um2.astype(float).groupby([typed.animal, typed.stage])
    for measure, amounts in (("pct_tubules", areas.size()), ("pct_area", areas.sum())) if len(typed) else ():
        by_stage = amounts.unstack(fill_value=0).reindex(columns=[*protocol.stages, UNSTAGED], fill_value=0)
        for stage, values in (100 * by_stage.div(by_stage.sum(axis=1), axis=0)).items():
            yield Endpoint(f"{name} {stage} {measure}", measure, values, name, stage=stage)


def _of_cells(tubules: pd.DataFrame, protocol: Protocol) -> Iterator[Endpoint]:
    """The stage and type that the protocol's gallery shows are its key endpoint."""
    name, types = protocol.name, [kind for kind in protocol.types if kind != OTHER]
    # A tubule that has lost a type may have lost its stage with it, so the unstaged ones count.
    for kind in dict.fromkeys([protocol.spermatocyte, *protocol.spermatids[:1], protocol.heads]):
        holding = [stage for stage, held in protocol.stages.items() if kind in held] or list(protocol.stages)
        pooled = cell_ratios(tubules[tubules.stage.isin([*holding, UNSTAGED])], [kind], ["animal"])
        for measure, ratios in pooled.items():
            rank: Rank = "primary" if measure == DEFAULT_RATIO else "other"
            yield Endpoint(f"{name} {kind} {measure}", measure, ratios[kind], name, type=kind, rank=rank)
    by_stage = cell_ratios(tubules, types, ["stage", "animal"])
    for stage in protocol.stages:
        for measure, ratios in by_stage.items():
            at_stage = ratios[ratios.index.get_level_values("stage") == stage].droplevel("stage")
            for kind in (kind for kind in types if (kind, measure) != (SERTOLI, "per_sertoli")):
                rank = "key" if (protocol.gallery, measure) == ((stage, kind), DEFAULT_RATIO) else "other"
                stem = f"{name} {stage} {kind} {measure}"
                yield Endpoint(stem, measure, at_stage[kind], name, stage=stage, type=kind, rank=rank)


def _of_marker(counts: pd.DataFrame, protocol: Protocol, marker: str) -> Iterator[Endpoint]:
    """The type that is brightest in all animals together is primary. No group has a say in that choice."""
    counts = counts[counts.n_cells > 0]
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
    brightest = (common.mean_intensity / common.cells).idxmax() if len(common) else None
    by_stage = amounts.groupby([counts["type"], counts.stage, counts.animal]).sum()
    pooled = by_stage.groupby(["type", "animal"]).sum().groupby("type")
    parts: dict[tuple[str, str | None], pd.DataFrame] = {
        (kind, None): sums.droplevel("type") for kind, sums in pooled
    }
    parts |= {key: sums.droplevel(["type", "stage"]) for key, sums in by_stage.groupby(["type", "stage"])}
    for stage in [None, *protocol.stages]:
        for kind in (kind for kind in protocol.types if (kind, stage) in parts):
            sums, where = parts[kind, stage], f"{stage} {kind}" if stage else kind
            rank: Rank = "primary" if (kind, stage) == (brightest, None) else "other"
            for measure, per in (("mean_intensity", sums.cells), ("pct_positive", sums.judged)):
                stem, values = f"{protocol.name} {marker} {where} {measure}", _ratio(sums[measure], per)
                yield Endpoint(
                    stem, measure, values, protocol.name, stage=stage, type=kind, marker=marker, rank=rank
                )


def _pooled(amounts: pd.Series, per: pd.Series, animals: pd.Series) -> pd.Series:
    return _ratio(*(part.astype(float).groupby(animals).sum() for part in (amounts, per)))


def _ratio(amounts: pd.Series, per: pd.Series) -> pd.Series:
    known = per.to_numpy() > 0
    return pd.Series(amounts.to_numpy()[known] / per.to_numpy()[known], per.index[known])
