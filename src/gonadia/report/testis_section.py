"""What the page shows of testis slides: each protocol's figures, and each slide."""

from gonadia.analysis.plan import ALL_ANIMALS, Plan
from gonadia.drawing.colours import colours_for, group_colours
from gonadia.outputs.galleries import galleries
from gonadia.outputs.record_tables import without_duplicates, without_held_back
from gonadia.outputs.slide_exports import SlideExport, stage_map
from gonadia.outputs.tables import Tables
from gonadia.report.cycle_section import NO_GROUP
from gonadia.report.figures import Figures
from gonadia.report.testis_figures import ProtocolFigures
from gonadia.study.animals import natural
from gonadia.study.store import Row, Study
from gonadia.testis.protocol import UNSTAGED

SLIDES_PICTURED = 48
_BY_FILE = ("tubules", "stage_frequencies", "cell_counts", "markers")


def testis_sections(
    study: Study, tables: Tables, exports: list[SlideExport], figures: Figures, plan: Plan
) -> list[Row]:
    """One per protocol, with its slides by group and animal."""
    pictured, sections = {slide.entry.id for slide in exports[:SLIDES_PICTURED]}, []
    for job in sorted({slide.entry.job for slide in exports}):
        slides = [slide for slide in exports if slide.entry.job == job]
        files = [slide.entry.file for slide in slides]
        job_tables = {
            name: tables[name][tables[name].file.isin(files)] for name in _BY_FILE if name in tables
        }
        counted_once = without_duplicates(job_tables)
        described = counted_once["stage_frequencies"]
        order = plan.groups_of(job) if described.group.notna().any() else []
        rest = NO_GROUP if order else ALL_ANIMALS if described.animal.notna().all() else "all slides"
        groups = [*order, rest] if described.group.isna().any() else order
        # A slide that names no animal stands for one.
        pooled = {
            name: table.assign(animal=table.animal.fillna(table.file), group=table.group.fillna(rest))
            for name, table in without_held_back(counted_once).items()
        }
        counting = [slide for slide in slides if slide.entry.file in set(pooled["stage_frequencies"].file)]
        protocol, colours = (counting or slides)[0].entry.protocol, group_colours(groups, plan.control)
        drawn = ProtocolFigures(study, protocol, counting, pooled, colours, figures)
        parts = {name: dict(list(table.groupby("file"))) for name, table in job_tables.items()}
        rows: list[Row] = []
        for slide in slides:
            entry, is_pictured = slide.entry, slide.entry.id in pictured
            row = _slide(
                slide, {name: part.get(entry.file, job_tables[name][:0]) for name, part in parts.items()}
            )
            row["picture"] = stage_map(study, entry) if is_pictured else None
            drawn_galleries = galleries(study, entry)  # their files are kept up for every slide
            rows.append(row | {"galleries": drawn_galleries if is_pictured else []})
        rows.sort(key=lambda row: ([*order, ""].index(row["group"]), natural(row["animal"])))
        sections.append(
            {
                "job": job,
                "protocol": protocol,
                "slides": rows,
                "stage_figures": drawn.stages(),
                "cell_figures": drawn.cells(tables.get("comparisons")),
                "tubule_figures": list(drawn.tubules()),
                "markers": list(drawn.markers()),
            }
        )
    return sections


def _slide(slide: SlideExport, slide_tables: Tables) -> Row:
    entry, tubules, frequencies = slide.entry, slide_tables["tubules"], slide_tables["stage_frequencies"]
    animal, group = frequencies[["animal", "group"]].fillna("").iloc[0]
    present, kept = list(frequencies.stage[frequencies.n_tubules > 0]), tubules[~tubules.excluded]
    counts = slide_tables["cell_counts"][slide_tables["cell_counts"].stage.isin(present)]
    whole = kept.loc[~kept.touches_edge, ["diameter_um", "epithelium_height_um"]]
    return {
        "entry": entry,
        "animal": animal,
        "group": group,
        "side": frequencies.side.fillna("").iloc[0] if "side" in frequencies else "",
        "label": (f"{animal} ({group})" if group else animal) or entry.file,
        "sizes": whole.astype(float).mean().to_dict(),
        "all_at_edge": len(kept) > len(whole) == 0,
        "colours": colours_for([*entry.protocol.stages, UNSTAGED]),
        "frequencies": frequencies.to_dict("records") if present else [],
        "counts": {stage: part.to_dict("records") for stage, part in counts.groupby("stage", sort=False)},
        "n_kept": len(kept),
        "n_excluded": len(tubules) - len(kept),
        "n_doubtful": int(kept.needs_review.sum()),
        "n_reviewed": int(tubules.reviewed.sum()),
        "conditions": kept.condition.value_counts().to_dict(),
    }
