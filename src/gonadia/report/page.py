"""`report.html`: one page that needs no other file."""

import base64
from pathlib import Path

import pandas as pd

from gonadia import __version__
from gonadia.models.card import Card
from gonadia.report.colours import colours_for
from gonadia.report.figures import marker_histogram, percent_grid, stacked_bars
from gonadia.report.findings import findings
from gonadia.report.templating import render
from gonadia.smear.cells import CELL_TYPES
from gonadia.study.folder import FIGURES, REPORT, replacing
from gonadia.study.store import Input, Row, Study
from gonadia.study.tables import Tables
from gonadia.testis.protocol import OTHER, SERTOLI, UNSTAGED

# Pictures are what makes the page heavy, so a large study shows only the first ones.
SMEAR_PICTURES = 96
SLIDE_PICTURES = 24


def write_report(study: Study, tables: Tables) -> None:
    runs, inputs = {run["id"]: run for run in study.runs()}, study.inputs()
    cards = {number: Card(**run["card"]) for number, run in runs.items()}
    used = sorted({entry.run for entry in inputs})
    models = {cards[number].model_dump_json(): cards[number] for number in used}.values()
    slides = [entry for entry in inputs if entry.job != "smear"]
    page = render(
        "report.html",
        title=study.folder.resolve().name,
        version=__version__,
        simulated=[entry.file for entry in inputs if runs[entry.run]["settings"].get("simulated")],
        inputs=len(inputs),
        findings=findings(tables),
        failures=study.failures(),
        skipped=sorted({file for run in runs.values() for file in run["skipped"]}),
        smears=_smears(study, inputs, tables) if len(tables.get("smears", ())) else None,
        slides=[_slide(study, e, cards[e.run], tables, n < SLIDE_PICTURES) for n, e in enumerate(slides)],
        models=list(models),
        runs=[runs[number] for number in used],
    )
    with replacing(study.folder / REPORT) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _smears(study: Study, inputs: list[Input], tables: Tables) -> Row:
    table = tables["smears"]
    by_file = {entry.file: entry for entry in inputs}
    shown = table.sort_values("needs_review", ascending=False, kind="stable")[:SMEAR_PICTURES].to_dict(
        "records"
    )
    return {
        "rows": table.to_dict("records"),
        "gallery": [row | {"picture": _embedded(study.preview(by_file[row["file"]]))} for row in shown],
        "counts": table.stage.value_counts().to_dict(),
        "stages": [column.removeprefix("p_") for column in table.columns if column.startswith("p_")],
        "projected": {
            e.file: e.facts["projection"] for e in inputs if e.job == "smear" and e.facts["projection"]
        },
        "days": tables["days"].to_dict("records"),
        "cell_colours": colours_for(CELL_TYPES),
    }


def _slide(study: Study, entry: Input, card: Card, tables: Tables, with_picture: bool) -> Row:
    tubules, frequencies, counts = (
        tables[name][tables[name].file == entry.file]
        for name in ("tubules", "stage_frequencies", "cell_counts")
    )
    present = frequencies.stage[frequencies.n_tubules > 0]
    per_sertoli, n_cells = (
        {
            stage: own[column].tolist()
            for stage, own in counts.groupby("stage", sort=False)
            if stage in present.array
        }
        for column in ("per_sertoli", "n_cells")
    )
    return {
        "entry": entry,
        "figures": _figures(study, entry, card, tables, list(present)) if n_cells else [],
        "sizes": tubules.loc[~tubules.excluded, ["diameter_um", "epithelium_height_um"]]
        .astype(float)
        .mean()
        .to_dict(),
        "picture": _embedded(study.preview(entry)) if with_picture else None,
        "colours": colours_for([*card.classes, UNSTAGED]),
        "frequencies": frequencies.to_dict("records") if len(present) else [],
        "types": card.cell_types,
        "n_cells": n_cells,
        "per_sertoli": per_sertoli,
        "flags": tubules["flags"][tubules["flags"] != ""].str.split(";").explode().value_counts().to_dict(),
        "excluded": int(tubules.excluded.sum()),
        "conditions": tubules.condition.value_counts().to_dict(),
    }


def _figures(study: Study, entry: Input, card: Card, tables: Tables, stages: list[str]) -> list[str]:
    """Draw a slide's charts for the page, and save each as a file too."""

    def grid(table: pd.DataFrame, column: str) -> pd.DataFrame:
        own = table[table.file == entry.file].pivot(index="stage", columns="type", values=column)
        return own.reindex(index=stages, columns=card.cell_types).astype(float)

    counts, colours = tables["cell_counts"], colours_for(card.cell_types)
    germ = grid(counts, "per_sertoli").drop(columns=[SERTOLI, OTHER])
    figures = {
        "cells": stacked_bars("Nuclei per mm² of tubule", grid(counts, "per_mm2"), colours),
        "per-sertoli": stacked_bars("Germ cells per Sertoli cell", germ, colours),
    }
    markers = study.markers(entry)
    cells = study.cells(entry) if markers else pd.DataFrame()
    for marker in markers:
        percents = grid(tables["markers"][tables["markers"].marker == marker.name], "pct_positive").T
        means = marker.means(cells).dropna().to_numpy()
        figures[f"marker{marker.channel + 1}"] = percent_grid(f"{marker.name}: % positive", percents)
        figures[f"marker{marker.channel + 1}-histogram"] = marker_histogram(marker, means)
    for name, svg in figures.items():
        with replacing(study.folder / FIGURES / name / f"{Path(entry.name).name}.svg") as scratch:
            scratch.write_text(svg, encoding="utf-8", errors="replace")
    return list(figures.values())


def _embedded(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
