"""The tables of testis slides: tubules, and their sums by slide and stage."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from gonadia.analysis.cell_ratios import RATIOS, cell_ratios, fully_counted, positive_tubules
from gonadia.analysis.measures import PER_TUBULE
from gonadia.models.card import Card
from gonadia.outputs.call_rows import TUBULE_MEASURES, ratio
from gonadia.study.database import Row
from gonadia.study.records import SlideFacts
from gonadia.testis.protocol import SERTOLI, UNSTAGED

ALL_AT_EDGE, ALL_STAGES = "every tubule touches the image's edge", "all"
_TUBULE_COLUMNS = [
    *("file", "protocol", "tubule", "profile", "stage", "model_stage", "confidence", "needs_review", "flags"),
    *TUBULE_MEASURES,
    "membrane_um",
]


class SlideRows(NamedTuple):
    """What the tables need of a slide. `markers` are its `marker_facts`."""

    file: str
    facts: SlideFacts
    tubule_rows: list[Row]
    markers: list[Row]


def slide_tables(slides: list[SlideRows], cards: list[Card]) -> dict[str, pd.DataFrame]:
    """The tables of markers are there only if they have rows."""
    tables = {"tubules": (tubules := _tubules(slides, cards))}
    kept = defaultdict(lambda: tubules[:0], list(tubules[~tubules.excluded].groupby("file")))
    for name, (rows_of, columns) in _SUMS.items():
        rows = [(slide.file, *row) for slide in slides for row in rows_of(slide, kept[slide.file])]
        if rows or "marker" not in columns:
            table = pd.DataFrame(rows, columns=["file", *columns])
            numbers = dict.fromkeys(table.filter(regex="^(pct_|threshold|mean_)"), "float")
            tables[name] = table.astype(numbers | dict.fromkeys(table.filter(["n_positive"]), "Int64"))
    return tables


def _tubules(slides: list[SlideRows], cards: list[Card]) -> pd.DataFrame:
    counts = {f"n_{name}": "Int64" for card in cards for name in card.cell_types}
    probabilities = {f"p_{stage}": "float" for card in cards for stage in card.classes}
    rows, positives = [], dict[str, str]()
    for slide in slides:
        by_marker = {f"{own['marker']['name']}_positive": dict(own["by_tubule"]) for own in slide.markers}
        positives |= dict.fromkeys(by_marker, "Int64")
        about = {"file": slide.file, "protocol": slide.facts.protocol.name}
        for row in slide.tubule_rows:
            rows.append(row | about | {name: own.get(row["tubule"]) for name, own in by_marker.items()})
    kinds = dict.fromkeys(["excluded", "touches_edge", "needs_review", "reviewed"], "bool")
    kinds |= dict.fromkeys(["confidence", "membrane_um"], "float")
    table = pd.DataFrame(rows, columns=[*_TUBULE_COLUMNS, *counts, *probabilities, "reviewed", *positives])
    return table.astype(counts | probabilities | positives | kinds)


def _stage_frequencies(slide: SlideRows, tubules: pd.DataFrame) -> Iterator[tuple]:
    for stage in [*slide.facts.protocol.stages, UNSTAGED]:
        areas = tubules.area_um2[tubules.stage == stage]
        shares = ratio(100 * len(areas), len(tubules)), ratio(100 * areas.sum(), tubules.area_um2.sum())
        yield slide.facts.protocol.name, stage, len(areas), *shares


def _most_advanced(slide: SlideRows, tubules: pd.DataFrame) -> Iterator[tuple]:
    for kind in [SERTOLI, *slide.facts.protocol.germ_types] if slide.facts.has_nuclei else ():
        n = (tubules.most_advanced == kind).sum()
        yield slide.facts.protocol.name, kind, n, ratio(100 * n, tubules.most_advanced.count())


def _cell_counts(slide: SlideRows, tubules: pd.DataFrame) -> Iterator[tuple]:
    protocol, counted = slide.facts.protocol, tubules[fully_counted(tubules)]
    ratios = [own.round(3).to_dict() for own in cell_ratios(counted, protocol.types, ["stage"]).values()]
    sums = tubules.filter(regex="^n_").groupby(tubules.stage).sum().to_dict()
    are_all_cut = counted.touches_edge.groupby(counted.stage).all().to_dict()
    for stage in [*protocol.stages, UNSTAGED] if slide.facts.has_nuclei else ():
        note = ALL_AT_EDGE if are_all_cut.get(stage) else None
        for kind in protocol.types:
            own = (measure[kind].get(stage) for measure in ratios)
            yield protocol.name, stage, kind, sums[f"n_{kind}"].get(stage, 0), *own, note


def _markers(slide: SlideRows, _: pd.DataFrame) -> Iterator[tuple]:
    """Without a threshold no cell was judged, which is not the same as none being positive."""
    for own in slide.markers:
        name, threshold, region = (own["marker"][key] for key in ("name", "threshold", "region"))
        for stage, kind, n, positive, intensity in own["counts"]:
            calls = (None, None) if threshold is None else (positive, ratio(100 * positive, n, 2))
            yield name, stage, kind, n, *calls, threshold, region, intensity


def _positive_tubules(slide: SlideRows, tubules: pd.DataFrame) -> Iterator[tuple]:
    twice = pd.concat([tubules.assign(stage=ALL_STAGES), tubules], ignore_index=True)
    for name in (own["marker"]["name"] for own in slide.markers if own["marker"]["threshold"] is not None):
        pooled = positive_tubules(twice, name, ["stage"]).round(3)
        pooled = pooled.reindex([ALL_STAGES, *slide.facts.protocol.stages, UNSTAGED])
        for row in pooled.fillna({"n_tubules": 0}).astype({"n_tubules": int}).itertuples():
            yield name, *row


def _double_positives(slide: SlideRows, _: pd.DataFrame) -> Iterator[tuple]:
    counts = {own["marker"]["name"]: own["counts"] for own in slide.markers}
    for name, doubles in ((own["marker"]["name"], own["doubles"]) for own in slide.markers):
        for other, n_both in doubles.items():
            for first, second, both in zip(counts[name], counts[other], n_both, strict=True):
                yield name, other, *first[:4], second[3], both, ratio(100 * both, first[2])


# Each table's rows for one slide, and its columns after `file`.
_CELLS = ["stage", "type", "n_cells"]
_SUMS = {
    "stage_frequencies": (_stage_frequencies, ["protocol", "stage", "n_tubules", "pct_tubules", "pct_area"]),
    "cell_counts": (_cell_counts, ["protocol", *_CELLS, *RATIOS, "per_tubule_note"]),
    "most_advanced": (_most_advanced, ["protocol", "type", "n_tubules", "pct_tubules"]),
    "markers": (
        _markers,
        ["marker", *_CELLS, "n_positive", "pct_positive", "threshold", "region", "mean_intensity"],
    ),
    "positive_tubules": (_positive_tubules, ["marker", "stage", "n_tubules", "n_positive", *PER_TUBULE]),
    "double_positives": (
        _double_positives,
        ["marker", "other_marker", *_CELLS, "n_positive", "n_other", "n_both", "pct_both"],
    ),
}
