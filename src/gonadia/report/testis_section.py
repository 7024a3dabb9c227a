"""What the page shows of testis slides: each protocol's figures and pathology, and each slide."""

from collections import defaultdict

import pandas as pd

from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.plan import Plan
from gonadia.drawing.colours import colours_for, group_colours
from gonadia.outputs.comparison_tables import pooled_tables, sheet_values
from gonadia.outputs.galleries import galleries
from gonadia.outputs.slide_exports import SlideExport, stage_map
from gonadia.outputs.tables import Tables
from gonadia.report import testis_figures as charts
from gonadia.report.figures import Figure, Figures
from gonadia.report.marker_figures import histogram_chart, marker_charts, marker_method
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
    sections = []
    for job in sorted({slide.entry.job for slide in exports}):
        pooled, groups = pooled_tables(tables, plan, job)
        slides = [slide for slide in exports if slide.entry.job == job]
        rows = [
            _slide(study, slide.entry, tables, number < SLIDES_PICTURED)
            for number, slide in enumerate(exports)
            if slide.entry.job == job
        ]
        rows.sort(key=lambda row: ([*groups, row["group"]].index(row["group"]), natural(row["animal"])))
        section = {"job": job, "slides": rows, "groups": groups} | _pathology(tables, job)
        sections.append(section | _figures(study, slides, tables, pooled, groups, figures, plan))
    return sections


def _figures(
    study: Study,
    exports: list[SlideExport],
    tables: Tables,
    pooled: Tables,
    order: list[str],
    figures: Figures,
    plan: Plan,
) -> Row:
    counting, tubules = pooled["stage_frequencies"], pooled["tubules"]
    group_of_file, slides = (
        dict(zip(counting.file, counting.group, strict=True)),
        {own.entry.file: own.entry for own in exports},
    )
    protocol, groups = (
        slides[next(iter(group_of_file or slides))].protocol,
        group_colours(order, plan.control),
    )
    found = [*endpoints(pooled, {protocol.name: protocol}), *sheet_values(study, protocol.name)]
    values = charts.animal_values(found, dict(zip(counting.animal, counting.group, strict=True)), groups)
    both, markers = values[values.side.isna()], defaultdict[str, dict[str, Row]](dict)
    for slide in (slide for slide in exports if slide.entry.file in group_of_file):
        for facts in slide.markers:
            markers[facts["marker"]["name"]][slide.entry.file] = facts

    def added(drawn: charts.Charts) -> list[Figure]:
        return [figures.add(chart, folder, protocol.name) for folder, chart in drawn]

    of_markers = [*marker_charts(both[both.marker.notna()], protocol, groups)]
    of_markers += [
        (f"{name}-histogram", histogram_chart(own, group_of_file, groups)) for name, own in markers.items()
    ]
    cell_figures = added(charts.cell_charts(both, pooled["cell_counts"], protocol, groups))
    if "comparisons" in tables:
        cell_figures += added(charts.percent_of_control_charts(tables["comparisons"], protocol))
    pictured = TubuleFigures(study, slides, tubules, figures)
    dosed = [group for group in order if group != plan.control]
    return {
        "protocol": protocol,
        "stage_figures": added(charts.stage_charts(both, protocol, groups, reference_of(study, protocol))),
        "tubule_figures": list(pictured.stages(order)),
        "cell_figures": cell_figures,
        "side_figures": added(charts.side_charts(values, groups)),
        "candidate_figures": list(pictured.candidates(pooled["candidates"], dosed)),
        "marker_figures": [figures.add(chart, "markers", protocol.name, name) for name, chart in of_markers],
        "marker_methods": list(map(marker_method, markers.values())),
        "doubles": _doubles(pooled["double_positives"], order) if "double_positives" in pooled else [],
    }


def _doubles(table: pd.DataFrame, groups: list[str]) -> list[Row]:
    """The cells of each group that are positive for both markers of a pair."""
    sums = table.groupby(["marker", "other_marker", "group"])[
        ["n_cells", "n_positive", "n_other", "n_both"]
    ].sum()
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
