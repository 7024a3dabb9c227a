"""What the page shows of testis slides: each protocol's figures and pathology, and each slide."""

from collections import defaultdict

import pandas as pd

from gonadia.drawing.colours import colours_for, group_colours
from gonadia.outputs.galleries import galleries
from gonadia.outputs.results import Pool, Results, Tables
from gonadia.outputs.slide_exports import stage_map
from gonadia.outputs.slide_tables import SlideRows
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


def testis_section(study: Study, results: Results, pool: Pool, figures: Figures) -> Row:
    """The section of one protocol, with its slides by group and animal."""
    tables, job, groups = results.tables, pool.job, list(pool.members)
    entries = [(entry, n < SLIDES_PICTURED) for n, entry in enumerate(study.slides()) if entry.job == job]
    listed = [_slide(study, entry, tables, is_pictured) for entry, is_pictured in entries]
    listed.sort(key=lambda row: ([*groups, row["group"]].index(row["group"]), natural(row["animal"])))
    values = animal_values(pool.measurements, pool.members)
    charts = ProtocolCharts(pool.protocol, values, group_colours(groups, results.plan.control))
    cells = charts.cells(pool.tables["cell_counts"])
    cells |= charts.percent_of_control(tables["comparisons"]) if "comparisons" in tables else {}
    stages = charts.stages(reference_of(study, pool.protocol))
    section: Row = {"job": job, "protocol": pool.protocol, "slides": listed, "groups": groups}
    for name, by_folder in {"stage": stages, "cell": cells, "side": charts.sides()}.items():
        section[f"{name}_figures"] = [figures.add(chart, folder, job) for folder, chart in by_folder.items()]
    tubules = TubuleFigures(study, pool, figures)
    section["tubule_figures"] = list(tubules.stages())
    section["candidate_figures"] = list(tubules.candidates(tables["candidates"], results.plan.control))
    section |= _markers(results.slides, pool, charts, figures)
    return section | _pathology(tables, job) | _doubles(pool)


def _markers(slides: list[SlideRows], pool: Pool, charts: ProtocolCharts, figures: Figures) -> Row:
    group_of = dict(pool.tables["stage_frequencies"][["file", "group"]].to_numpy())
    by_marker, drawn = defaultdict[str, dict[str, Row]](dict), charts.markers()
    for slide in (slide for slide in slides if slide.file in group_of):
        for facts in slide.markers:
            by_marker[facts["marker"]["name"]][slide.file] = facts
    for name, by_file in by_marker.items():
        drawn[f"{name}-histogram"] = histogram_chart(by_file, group_of, charts.groups)
    added = [figures.add(chart, "markers", pool.job, name) for name, chart in drawn.items()]
    return {"marker_figures": added, "marker_methods": list(map(marker_method, by_marker.values()))}


def _doubles(pool: Pool) -> Row:
    """The cells of each group that are positive for both markers of a pair."""
    if "double_positives" not in pool.tables:
        return {"doubles": []}
    pairs = pool.tables["double_positives"].groupby(["marker", "other_marker", "group"])
    sums = pairs[["n_cells", "n_positive", "n_other", "n_both"]].sum()
    return {"doubles": sums.reindex([*pool.members], level="group").reset_index().to_dict("records")}


def _pathology(tables: Tables, job: str) -> Row:
    """A pathologist's findings. `incidence` has a row for each group, by term and side."""
    incidence, listing = (
        [row for row in tables.get(name, pd.DataFrame()).to_dict("records") if row["protocol"] == job]
        for name in ("incidence", "animal_findings")
    )
    by_term = defaultdict(list)
    for row in incidence:
        by_term[row["term"], row["side"]].append(row)
    return {"incidence": by_term, "listing": listing}


def _slide(study: Study, entry: SlideInput, tables: Tables, is_pictured: bool) -> Row:
    own = (tables[name] for name in ("tubules", "stage_frequencies", "cell_counts"))
    tubules, frequencies, counts = (table[table.file == entry.file] for table in own)
    about = frequencies.reindex(columns=["animal", "group", "side"]).iloc[0].fillna("").to_dict()
    present, kept = list(frequencies.stage[frequencies.n_tubules > 0]), tubules[~tubules.excluded]
    whole = kept.loc[~kept.touches_edge, ["diameter_um", "epithelium_height_um"]]
    cells = counts.to_dict("records")
    drawn = galleries(study, entry)  # their files are kept up for every slide
    return about | {
        "entry": entry,
        "picture": stage_map(study, entry) if is_pictured else None,
        "galleries": drawn if is_pictured else [],
        "sizes": whole.astype(float).mean().to_dict(),
        "all_at_edge": len(kept) > len(whole) == 0,
        "colours": colours_for([*entry.stages, UNSTAGED]),
        "frequencies": frequencies.to_dict("records") if present else [],
        "counts": {stage: [row for row in cells if row["stage"] == stage] for stage in present if cells},
        "n_kept": len(kept),
        "n_excluded": len(tubules) - len(kept),
        "n_doubtful": int(kept.needs_review.sum()),
        "n_reviewed": int(tubules.reviewed.sum()),
        "conditions": kept.condition.value_counts().to_dict(),
    }
