"""What the page shows of testis slides: each protocol's overview, and each slide."""

import pandas as pd
from markupsafe import Markup

from gonadia.drawing.colours import colours_for
from gonadia.outputs.galleries import galleries
from gonadia.outputs.slide_exports import SlideExport, stage_map
from gonadia.outputs.tables import Tables
from gonadia.report.figures import Figures, marker_histogram, percent_grid, stacked_bars
from gonadia.study.animals import natural
from gonadia.study.store import Row, Study
from gonadia.testis.protocol import OTHER, SERTOLI, UNSTAGED

SLIDES_PICTURED = 48
_BY_FILE = ("tubules", "stage_frequencies", "cell_counts", "markers")


def testis_sections(
    study: Study, tables: Tables, published: list[SlideExport], figures: Figures, order: list[str]
) -> list[Row]:
    """One per protocol, with its slides by group and animal. `order` is that of the groups."""
    if not published:
        return []
    parts = {name: dict(list(tables[name].groupby("file"))) for name in _BY_FILE if name in tables}
    slides: list[Row] = []
    for number, slide in enumerate(published):
        own = {name: part.get(slide.entry.file, tables[name][:0]) for name, part in parts.items()}
        drawn, is_pictured = galleries(study, slide.entry), number < SLIDES_PICTURED
        pictures: Row = {
            "picture": stage_map(study, slide.entry) if is_pictured else None,
            "galleries": drawn * is_pictured,
        }
        slides.append(_slide(slide, own, figures) | pictures)
    slides.sort(key=lambda slide: ([*order, ""].index(slide["group"]), natural(slide["animal"])))
    return [
        _overview([slide for slide in slides if slide["entry"].job == job], tables["tubules"], figures)
        for job in sorted({slide.entry.job for slide in published})
    ]


def _overview(slides: list[Row], tubules: pd.DataFrame, figures: Figures) -> Row:
    protocol, job = slides[0]["entry"].protocol, slides[0]["entry"].job
    stages = [*protocol.stages, UNSTAGED]
    labels = {slide["entry"].file: slide["label"] for slide in slides}
    kept = tubules[(tubules.protocol == job) & ~tubules.excluded]
    sums = kept.groupby([kept.file.map(labels), kept.stage]).area_um2
    charts = []
    for name, amounts in (("tubule", sums.size()), ("area", sums.sum())) if len(kept) else ():
        shares = amounts.unstack().reindex(index=list(dict.fromkeys(labels.values())), columns=stages)
        shares = 100 * shares.div(shares.sum(axis=1), axis=0)
        chart = stacked_bars(
            f"Stage frequency by {name}, % ({job})", shares, colours_for(stages), totals=False
        )
        charts.append(figures.add(chart, "stage-frequency", job, name))
    return {"job": job, "protocol": protocol, "slides": slides, "charts": charts}


def _slide(slide: SlideExport, own: Tables, figures: Figures) -> Row:
    entry, tubules, frequencies = slide.entry, own["tubules"], own["stage_frequencies"]
    animal, group = frequencies[["animal", "group"]].fillna("").iloc[0]
    present, kept = list(frequencies.stage[frequencies.n_tubules > 0]), tubules[~tubules.excluded]
    counts = own["cell_counts"][own["cell_counts"].stage.isin(present)]
    return {
        "entry": entry,
        "animal": animal,
        "group": group,
        "side": frequencies.side.fillna("").iloc[0] if "side" in frequencies else "",
        "label": (f"{animal} ({group})" if group else animal) or entry.file,
        "figures": _figures(slide, own, present, figures) if len(counts) else [],
        "sizes": kept.loc[~kept.touches_edge, ["diameter_um", "epithelium_height_um"]]
        .astype(float)
        .mean()
        .to_dict(),
        "colours": colours_for([*entry.protocol.stages, UNSTAGED]),
        "frequencies": frequencies.to_dict("records") if present else [],
        "counts": {stage: part.to_dict("records") for stage, part in counts.groupby("stage", sort=False)},
        "n_kept": len(kept),
        "n_excluded": len(tubules) - len(kept),
        "n_doubtful": int(kept.needs_review.sum()),
        "n_reviewed": int(tubules.reviewed.sum()),
        "conditions": kept.condition.value_counts().to_dict(),
    }


def _figures(slide: SlideExport, own: Tables, stages: list[str], figures: Figures) -> list[Markup]:
    types = slide.entry.protocol.types

    def by_stage(table: pd.DataFrame, column: str) -> pd.DataFrame:
        return (
            table.pivot(index="stage", columns="type", values=column)
            .reindex(index=stages, columns=types)
            .astype(float)
        )

    counts, colours = own["cell_counts"], colours_for(types)
    germ = by_stage(counts, "per_sertoli").drop(columns=[SERTOLI, OTHER], errors="ignore")
    charts = {
        "cells": stacked_bars("Nuclei per mm² of tubule", by_stage(counts, "per_mm2"), colours),
        "per-sertoli": stacked_bars("Germ cells per Sertoli cell", germ, colours),
    }
    for facts in slide.markers:
        name, folder = facts["marker"]["name"], f"marker{facts['marker']['channel'] + 1}"
        percents = by_stage(own["markers"][own["markers"].marker == name], "pct_positive").T
        charts[folder] = percent_grid(f"{name}: % positive", percents)
        charts[f"{folder}-histogram"] = marker_histogram(facts["marker"], facts["histogram"])
    return [figures.add_as(svg, f"{folder}/{slide.entry.name}") for folder, svg in charts.items()]
