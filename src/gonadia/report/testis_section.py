"""What the page shows of testis slides: each protocol's figures and pathology, and each slide."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.plan import Plan
from gonadia.drawing.colours import colours_for, group_colours
from gonadia.outputs.comparison_tables import pooled_tables, sheet_values
from gonadia.outputs.galleries import galleries
from gonadia.outputs.slide_exports import SlideExport, stage_map
from gonadia.outputs.tables import Tables
from gonadia.report.figures import Figures
from gonadia.report.marker_figures import histogram_chart, marker_method
from gonadia.report.testis_figures import ProtocolCharts, animal_values
from gonadia.report.tubule_figures import TubuleFigures
from gonadia.study.animals import natural
from gonadia.study.design import reference_of
from gonadia.study.records import SlideInput
from gonadia.study.store import Row, Study
from gonadia.testis.protocol import UNSTAGED

SLIDES_PICTURED = 48


def testis_sections(
    study: Study, tables: Tables, exports: list[SlideExport], figures: Figures, plan: Plan
) -> list[Row]:
    """One per protocol, with its slides by group and animal."""
    pictured, sections = {slide.entry.file for slide in exports[:SLIDES_PICTURED]}, []
    for job in sorted({slide.entry.job for slide in exports}):
        pooled, groups = pooled_tables(tables, plan, job)
        own = {slide.entry.file: slide for slide in exports if slide.entry.job == job}
        slides = [_slide(study, slide.entry, tables, file in pictured) for file, slide in own.items()]
        slides.sort(key=lambda row: ([*groups, row["group"]].index(row["group"]), natural(row["animal"])))
        group_of = dict(pooled["stage_frequencies"][["file", "group"]].to_numpy())
        protocol = own[next(iter(group_of or own))].entry.protocol
        found = [*endpoints(pooled, {job: protocol}), *sheet_values(study, job)]
        values = animal_values(
            found, dict(pooled["stage_frequencies"][["animal", "group"]].to_numpy()), groups
        )
        charts = ProtocolCharts(protocol, values, group_colours(groups, plan.control))
        cells = charts.cells(pooled["cell_counts"])
        cells |= charts.percent_of_control(tables["comparisons"]) if "comparisons" in tables else {}
        drawn = {"stage": charts.stages(reference_of(study, protocol)), "cell": cells, "side": charts.sides()}
        section: Row = {"job": job, "protocol": protocol, "slides": slides, "groups": groups}
        for name, by_folder in drawn.items():
            section[f"{name}_figures"] = [
                figures.add(chart, folder, job) for folder, chart in by_folder.items()
            ]
        tubules = TubuleFigures(
            study, {file: slide.entry for file, slide in own.items()}, pooled["tubules"], figures
        )
        dosed = [group for group in groups if group != plan.control]
        section["tubule_figures"] = list(tubules.stages(groups))
        section["candidate_figures"] = list(tubules.candidates(pooled["candidates"], dosed))
        section |= _markers([own[file] for file in group_of], group_of, charts, figures)
        sections.append(section | _pathology(tables, job) | {"doubles": _doubles(pooled, groups)})
    return sections


def _markers(
    slides: list[SlideExport], group_of: dict[str, str], charts: ProtocolCharts, figures: Figures
) -> Row:
    by_marker, drawn = defaultdict[str, dict[str, Row]](dict), charts.markers()
    for slide in slides:
        for facts in slide.markers:
            by_marker[facts["marker"]["name"]][slide.entry.file] = facts
    for name, by_file in by_marker.items():
        drawn[f"{name}-histogram"] = histogram_chart(by_file, group_of, charts.groups)
    added = [figures.add(chart, "markers", charts.protocol.name, name) for name, chart in drawn.items()]
    return {"marker_figures": added, "marker_methods": list(map(marker_method, by_marker.values()))}


def _doubles(pooled: Mapping[str, pd.DataFrame], groups: list[str]) -> list[Row]:
    """The cells of each group that are positive for both markers of a pair."""
    if "double_positives" not in pooled:
        return []
    pairs = pooled["double_positives"].groupby(["marker", "other_marker", "group"])
    sums = pairs[["n_cells", "n_positive", "n_other", "n_both"]].sum()
    return sums.reindex(groups, level="group").reset_index().to_dict("records")


def _pathology(tables: Tables, job: str) -> Row:
    """`incidence` has the rows of all groups for each term and side."""
    incidence, listing = (
        [row for row in tables.get(name, pd.DataFrame()).to_dict("records") if row["protocol"] == job]
        for name in ("incidence", "animal_findings")
    )
    by_term = defaultdict(list)
    for row in incidence:
        by_term[row["term"], row["side"]].append(row)
    return {"incidence": by_term, "listing": listing}


def _slide(study: Study, entry: SlideInput, tables: Tables, is_pictured: bool) -> Row:
    tubules, frequencies, counts = (
        tables[name][tables[name].file == entry.file]
        for name in ("tubules", "stage_frequencies", "cell_counts")
    )
    about = frequencies.reindex(columns=["animal", "group", "side"]).iloc[0].fillna("").to_dict()
    present, kept = list(frequencies.stage[frequencies.n_tubules > 0]), tubules[~tubules.excluded]
    whole = kept.loc[~kept.touches_edge, ["diameter_um", "epithelium_height_um"]]
    drawn = galleries(study, entry)  # their files are kept up for every slide
    return about | {
        "entry": entry,
        "picture": stage_map(study, entry) if is_pictured else None,
        "galleries": drawn if is_pictured else [],
        "sizes": whole.astype(float).mean().to_dict(),
        "all_at_edge": len(kept) > len(whole) == 0,
        "colours": colours_for([*entry.stages, UNSTAGED]),
        "frequencies": frequencies.to_dict("records") if present else [],
        "counts": {
            stage: counts[counts.stage == stage].to_dict("records") for stage in present if len(counts)
        },
        "n_kept": len(kept),
        "n_excluded": len(tubules) - len(kept),
        "n_doubtful": int(kept.needs_review.sum()),
        "n_reviewed": int(tubules.reviewed.sum()),
        "conditions": kept.condition.value_counts().to_dict(),
    }
