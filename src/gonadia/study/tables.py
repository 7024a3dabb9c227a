"""The study's tables, rebuilt from `study.db`."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from gonadia.models.card import Card
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import FOUR_STAGES, STAGES, UNSCORABLE
from gonadia.study.days import pool_days
from gonadia.study.folder import TABLES, replacing
from gonadia.study.markers import MARKER_COLUMNS, marker_rows
from gonadia.study.store import Input, Row, Study
from gonadia.testis.protocol import SERTOLI, UNSTAGED

Tables = dict[str, pd.DataFrame]

_TUBULE_COLUMNS = [
    *("file", "protocol", "tubule", "profile", "stage", "model_stage", "confidence", "needs_review", "flags"),
    *("condition", "most_advanced", "excluded", "touches_edge", "x_px", "y_px", "area_um2", "diameter_um"),
    *("lumen_um2", "epithelium_height_um"),
]
_FREQUENCY_COLUMNS = ["file", "protocol", "stage", "n_tubules", "pct_tubules", "pct_area"]
_COUNT_COLUMNS = ["file", "protocol", "stage", "type", "n_cells", "per_tubule", "per_mm2", "per_sertoli"]


def build_tables(study: Study) -> Tables:
    """Return the tables of each job that has run."""
    cards = {run["id"]: Card(**run["card"]) for run in study.runs()}
    tasks, tables = {card.task for card in cards.values()}, {}
    inputs = study.inputs()
    if "smear" in tasks:
        tables["smears"] = _smears(study, inputs)
        tables["days"] = pool_days(tables["smears"])
    if "testis" in tasks:
        testis = [card for card in cards.values() if card.task == "testis"]
        slides = [entry for entry in inputs if entry.job != "smear"]
        tubules = tables["tubules"] = _tubules(study, slides, testis)
        counted = dict(list(tubules[~tubules.excluded].groupby("file")))
        parts = [(entry, cards[entry.run], counted.get(entry.file, tubules[:0])) for entry in slides]
        frequencies = [row for part in parts for row in _stage_frequencies(*part)]
        tables["stage_frequencies"] = pd.DataFrame(frequencies, columns=_FREQUENCY_COLUMNS)
        counts = [row for part in parts if part[0].facts["has_nuclei"] for row in _cell_counts(*part)]
        tables["cell_counts"] = pd.DataFrame(counts, columns=_COUNT_COLUMNS)
        if positives := [row for part in parts for row in marker_rows(study, *part)]:
            tables["markers"] = pd.DataFrame(positives, columns=MARKER_COLUMNS)
    return tables


def write_tables(study: Study, tables: Tables) -> None:
    for name, table in tables.items():
        _write_csv(table, study.folder / TABLES / f"{name}.csv")
    for entry in study.inputs():
        if entry.job != "smear":
            with replacing(study.folder / TABLES / "cells" / f"{Path(entry.name).name}.parquet") as scratch:
                _cells(study, entry).to_parquet(scratch, index=False)


def _cells(study: Study, entry: Input) -> pd.DataFrame:
    stored = study.cells(entry)
    cells = stored.loc[:, :"confidence"].copy()
    cells.insert(0, "file", pd.Series(entry.file, cells.index, "string"))
    for marker in study.markers(entry):
        cells[f"{marker.name}_mean"], cells[f"{marker.name}_positive"] = (
            marker.means(stored),
            marker.positive(stored),
        )
    return cells


def _call(entry: Input, call: Row) -> Row:
    probabilities = {f"p_{stage}": round(p, 4) for stage, p in call["probabilities"].items()}
    return (call | probabilities) | {
        "file": entry.file,
        "protocol": entry.job,
        "stage": call["model_stage"],
        "confidence": max(probabilities.values(), default=None),
        # There is nothing to review in a profile that is excluded, or too coarse to show nuclei.
        "needs_review": call["model_stage"] == UNSCORABLE
        or bool(call["flags"] and call["counts"] and not call.get("excluded")),
        "flags": ";".join(call["flags"]),
    }


def _smears(study: Study, inputs: list[Input]) -> pd.DataFrame:
    samples, rows = study.samples(), []
    for entry in inputs:
        sample = asdict(samples[entry.id]) if entry.id in samples else {}
        for call in study.calls("smears", entry):
            counts = call["counts"]
            shares = {f"pct_{name}": _ratio(100 * n, sum(counts.values())) for name, n in counts.items()}
            rows.append(_call(entry, call) | counts | shares | sample)
    stages = FOUR_STAGES if any("p_metestrus" in row for row in rows) else STAGES
    columns = [
        *("file", "animal", "date", "stage", "model_stage", *(f"p_{stage}" for stage in stages)),
        *("confidence", "needs_review", "flags", *CELL_TYPES, *(f"pct_{name}" for name in CELL_TYPES)),
    ]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(CELL_TYPES, "Int64"))


def _tubules(study: Study, slides: list[Input], cards: list[Card]) -> pd.DataFrame:
    counts = {f"n_{name}": "Int64" for card in cards for name in card.cell_types}
    probabilities = {f"p_{stage}": "float" for card in cards for stage in card.classes}
    rows = [
        _call(entry, call) | {f"n_{name}": n for name, n in call["counts"].items()}
        for entry in slides
        for call in study.calls("tubules", entry)
    ]
    switches = dict.fromkeys(["excluded", "touches_edge", "needs_review"], "bool")
    table = pd.DataFrame(rows, columns=[*_TUBULE_COLUMNS, *counts, *probabilities])
    return table.astype(counts | probabilities | switches | {"confidence": "float"})


def _ratio(amount: float, per: float) -> float | None:
    return round(amount / per, 3) if per else None


def _stage_frequencies(entry: Input, card: Card, tubules: pd.DataFrame) -> list[tuple]:
    rows = []
    for stage in [*card.classes, UNSTAGED]:
        own = tubules[tubules.stage == stage]
        shares = (
            _ratio(100 * len(own), len(tubules)),
            _ratio(100 * own.area_um2.sum(), tubules.area_um2.sum()),
        )
        rows.append((entry.file, entry.job, stage, len(own), *shares))
    return rows


def _cell_counts(entry: Input, card: Card, tubules: pd.DataFrame) -> list[tuple]:
    rows = []
    for stage in [*card.classes, UNSTAGED]:
        own = tubules[tubules.stage == stage]
        whole = own[~own.touches_edge]  # a profile that the frame cuts would lower the mean
        for name in card.cell_types:
            n = int(own[f"n_{name}"].sum())
            per_tubule = _ratio(int(whole[f"n_{name}"].sum()), len(whole))
            per_mm2, per_sertoli = (
                _ratio(n, own.area_um2.sum() / 1e6),
                _ratio(n, int(own[f"n_{SERTOLI}"].sum())),
            )
            rows.append((entry.file, entry.job, stage, name, n, per_tubule, per_mm2, per_sertoli))
    return rows


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    table = table.copy()
    for column in table.select_dtypes(bool):
        table[column] = table[column].map({True: "true", False: "false"})
    # A spreadsheet would run a name such as "=1+1.png" as a formula.
    for column in table.columns.intersection(["file", "animal", "marker"]):
        table[column] = table[column].astype("string").str.replace(r"^(\s*[=+\-@])", r"'\1", regex=True)
    with replacing(path) as scratch:
        table.to_csv(scratch, index=False, lineterminator="\r\n")
