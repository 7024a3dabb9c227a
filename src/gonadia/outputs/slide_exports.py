"""Keep each slide's own files, and what the tables need of its cells, in step with its calls.

A slide may hold a million cells. They are read only when its calls or its animal have changed.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from gonadia import __version__
from gonadia.annotations import qupath
from gonadia.corrections.reviewed import ReviewedSlide, revision
from gonadia.drawing.marker_overlay import marker_overlay
from gonadia.drawing.slide_overlays import reviewed_map
from gonadia.errors import InputError, input_errors
from gonadia.outputs.call_rows import tubule_row
from gonadia.outputs.cell_tables import cell_table, marker_facts
from gonadia.outputs.slide_tables import SlideRows
from gonadia.paths import OVERLAYS, TABLES
from gonadia.study.animals import animal_groups
from gonadia.study.parquet import as_arrow, write_parquet
from gonadia.study.records import SlideInput
from gonadia.study.store import Row, Study


def slide_rows(slide: ReviewedSlide) -> SlideRows:
    """What the tables need of a slide. Nothing is written or stored."""
    study, entry = slide.study, slide.entry
    query = "SELECT facts FROM published WHERE input = ? AND revision = ?"
    for row in study.db.get(query, entry.id, f"{__version__} {revision(study, entry)}"):
        return SlideRows(entry.file, entry, row["facts"]["tubule_rows"], row["facts"]["markers"])
    facts = marker_facts(slide.cell_batches(), slide.tubules, slide.markers, entry.protocol)
    return SlideRows(entry.file, entry, [tubule_row(call, entry.um_per_px) for call in slide.tubules], facts)


def publish_slide(study: Study, entry: SlideInput) -> SlideRows:
    slide = ReviewedSlide(study, entry)
    rows, names, now = slide_rows(slide), _names(study, entry), revision(study, entry)
    wanted, cell_file = f"{__version__} {now}", f"{TABLES}/cells/{entry.name}.parquet"
    stored = study.db.get("SELECT revision, facts FROM published WHERE input = ?", entry.id)
    files = [study.folder / file for file in [cell_file, *qupath.export_names(entry.name)]]
    is_current = any(row["revision"] == wanted for row in stored) and all(map(Path.is_file, files))
    if is_current and stored[0]["facts"].get("names") == names:
        return rows
    study.db.execute("DELETE FROM published WHERE input = ?", (entry.id,))
    with study.writing(cell_file) as scratch:
        write_parquet(scratch, map(as_arrow, cell_tables(slide)))
    if not is_current:  # else only its animal or group is new, which these do not show
        qupath.write_exports(study, entry, slide.tubules, slide.cell_batches(), slide.markers)
        _draw_markers(slide, any(not row["revision"].endswith(now) for row in stored))
    facts = {"tubule_rows": rows.tubule_rows, "markers": rows.markers, "names": names}
    picture = reviewed_map(entry, study.preview(entry), slide.tubules)
    study.db.put("published", {"input": entry.id, "revision": wanted, "facts": facts, "picture": picture})
    return rows


def cell_tables(slide: ReviewedSlide) -> Iterator[pd.DataFrame]:
    """A slide's table of cells, in batches."""
    about = slide.tubules, slide.markers, _names(slide.study, slide.entry)
    return (cell_table(cells, *about) for cells in slide.cell_batches())


def stage_map(study: Study, entry: SlideInput) -> bytes:
    """The JPEG that `publish_slide` drew."""
    return study.db.get("SELECT picture FROM published WHERE input = ?", entry.id)[0]["picture"]


def _draw_markers(slide: ReviewedSlide, have_changed: bool) -> None:
    """If the image cannot be read, the old overlays stay unless the calls `have_changed`."""
    study, entry, calls = slide.study, slide.entry, slide.tubules
    stem, pictures = f"{OVERLAYS}/{entry.name}.marker", {}
    try:
        for marker in slide.markers if any(call.counts for call in calls) else ():
            with input_errors(entry.path), entry.open_original() as image:
                picture = marker_overlay(image, entry, calls, slide.cell_batches(), marker)
            pictures[f"{stem}{marker.channel + 1}.jpg"] = picture.jpeg()
    except InputError:
        if not have_changed:
            return
    for output in set(study.outputs.written(stem)) - set(pictures):
        if output.removeprefix(stem).removesuffix(".jpg").isdecimal():
            study.outputs.remove(output)
    for output, jpeg in pictures.items():
        with study.writing(output) as scratch:
            scratch.write_bytes(jpeg)


def _names(study: Study, entry: SlideInput) -> Row:
    animal = sample.animal if (sample := study.samples().get(entry.id)) else None
    return {"file": entry.file, "animal": animal, "group": animal and animal_groups(study).get(animal)}
