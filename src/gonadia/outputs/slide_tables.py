"""The tables of testis slides: tubules, and their sums by slide and stage."""

from typing import NamedTuple

import pandas as pd

from gonadia.analysis.cell_ratios import cell_ratios, fully_counted
from gonadia.models.card import Card
from gonadia.outputs.call_rows import TUBULE_MEASURES, ratio
from gonadia.study.database import Row
from gonadia.study.records import SlideFacts
from gonadia.testis.protocol import UNSTAGED

_TUBULE_COLUMNS = [
    *("file", "protocol", "tubule", "profile", "stage", "model_stage", "confidence", "needs_review", "flags"),
    *TUBULE_MEASURES,
    "membrane_um",
]
_FREQUENCY_COLUMNS = ["file", "protocol", "stage", "n_tubules", "pct_tubules", "pct_area"]
_RATIOS = ["per_100um", "per_mm2", "per_sertoli"]
_COUNT_COLUMNS = ["file", "protocol", "stage", "type", "n_cells", "per_tubule", *_RATIOS, "per_tubule_note"]
_MARKER_COLUMNS = [
    *("file", "marker", "stage", "type", "n_cells", "n_positive", "pct_positive"),
    *("threshold", "region", "mean_intensity"),
]
ALL_AT_EDGE = "every tubule touches the image's edge"


class SlideRows(NamedTuple):
    """What the tables need of a slide. `markers` are its `marker_facts`."""

    file: str
    facts: SlideFacts
    tubule_rows: list[Row]
    markers: list[Row]


def slide_tables(slides: list[SlideRows], cards: list[Card]) -> dict[str, pd.DataFrame]:
    tubules = _tubules(slides, cards)
    kept = dict(list(tubules[~tubules.excluded].groupby("file")))
    parts = [(slide, kept.get(slide.file, tubules[:0])) for slide in slides]
    frequencies = [row for part in parts for row in _stage_frequencies(*part)]
    counts = [row for part in parts if part[0].facts.has_nuclei for row in _cell_counts(*part)]
    tables = {
        "tubules": tubules,
        "stage_frequencies": pd.DataFrame(frequencies, columns=_FREQUENCY_COLUMNS),
        "cell_counts": pd.DataFrame(counts, columns=_COUNT_COLUMNS),
    }
    if positives := [row for slide in slides for row in _marker_rows(slide)]:
        tables["markers"] = pd.DataFrame(positives, columns=_MARKER_COLUMNS).astype(
            {"n_positive": "Int64"} | dict.fromkeys(["pct_positive", "threshold", "mean_intensity"], "float")
        )
    return tables


def _tubules(slides: list[SlideRows], cards: list[Card]) -> pd.DataFrame:
    counts = {f"n_{name}": "Int64" for card in cards for name in card.cell_types}
    probabilities = {f"p_{stage}": "float" for card in cards for stage in card.classes}
    rows = [
        row | {"file": slide.file, "protocol": slide.facts.protocol.name}
        for slide in slides
        for row in slide.tubule_rows
    ]
    switches = dict.fromkeys(["excluded", "touches_edge", "needs_review", "reviewed"], "bool")
    table = pd.DataFrame(rows, columns=[*_TUBULE_COLUMNS, *counts, *probabilities, "reviewed"])
    return table.astype(counts | probabilities | switches | {"confidence": "float", "membrane_um": "float"})


def _stage_frequencies(slide: SlideRows, tubules: pd.DataFrame) -> list[tuple]:
    rows, protocol = [], slide.facts.protocol
    for stage in [*protocol.stages, UNSTAGED]:
        areas = tubules.area_um2[tubules.stage == stage]
        shares = ratio(100 * len(areas), len(tubules)), ratio(100 * areas.sum(), tubules.area_um2.sum())
        rows.append((slide.file, protocol.name, stage, len(areas), *shares))
    return rows


def _cell_counts(slide: SlideRows, tubules: pd.DataFrame) -> list[tuple]:
    protocol = slide.facts.protocol
    stages, types = [*protocol.stages, UNSTAGED], protocol.types
    amounts = tubules[[f"n_{name}" for name in types]].astype(float).assign(tubules=1)
    counted = fully_counted(tubules)
    # A profile that the frame cuts would lower the mean per tubule.
    every, full, whole = (
        own.groupby(tubules.stage).sum().reindex(stages, fill_value=0).to_dict("index")
        for own in (amounts, amounts[counted], amounts[counted & ~tubules.touches_edge])
    )
    ratios = {
        measure: own.reindex(stages).round(3).to_dict("index")
        for measure, own in cell_ratios(tubules[counted], types, ["stage"]).items()
    }
    return [
        (
            *(slide.file, protocol.name, stage, name, int(every[stage][f"n_{name}"])),
            ratio(whole[stage][f"n_{name}"], whole[stage]["tubules"]),
            *(ratios[measure][stage][name] for measure in _RATIOS),
            ALL_AT_EDGE if full[stage]["tubules"] and not whole[stage]["tubules"] else None,
        )
        for stage in stages
        for name in types
    ]


def _marker_rows(slide: SlideRows) -> list[tuple]:
    """Without a threshold no cell was judged, which is not the same as none being positive."""
    rows = []
    for own in slide.markers:
        name, threshold, region = (own["marker"][key] for key in ("name", "threshold", "region"))
        for stage, kind, n, positive, intensity in own["counts"]:
            calls = (
                (None, None) if threshold is None else (positive, round(100 * positive / n, 2) if n else None)
            )
            rows.append((slide.file, name, stage, kind, n, *calls, threshold, region, intensity))
    return rows
