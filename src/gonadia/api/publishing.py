"""What a command returns, and how it ends: by writing the study's tables and report."""

from dataclasses import dataclass, field
from pathlib import Path

from gonadia.errors import OutputError
from gonadia.outputs.slide_exports import publish_slide
from gonadia.outputs.table_files import write_tables
from gonadia.outputs.tables import Tables, build_tables
from gonadia.paths import DATABASE, EDITED
from gonadia.pipeline.batch import Tally
from gonadia.report.page import about, write_report
from gonadia.report.wording import listed
from gonadia.study.identity.told import Told, rows_without_file
from gonadia.study.input_files import forget_drawings, owner_of, settle_files
from gonadia.study.store import Study
from gonadia.study.written_files import files_to_close


@dataclass(kw_only=True)
class Outcome(Tally):
    """What this call did with each file, and the tables of the whole study, by name."""

    folder: Path
    tables: Tables = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)  # a sentence for each row that it added to the history
    rows_without_file: list[str] = field(default_factory=list)  # of the sample sheet
    scores_read: int = 0  # places for a score by eye in this call's sheet
    scores_replaced: int = 0  # earlier scores by eye that this call changed or removed
    sheet_reading: list[str] = field(default_factory=list)  # lines that say how its sheets were understood


class FilesInUse(OutputError):
    """All else is written, but another program holds `paths` open. `outcome` is what the call did."""

    def __init__(self, paths: list[Path], outcome: Outcome) -> None:
        super().__init__(files_to_close(paths))
        self.paths, self.outcome = paths, outcome


def publish(study: Study, outcome: Outcome | None = None, told: Told | None = None) -> Outcome:
    """Write the tables and report of an open study, and complete `outcome`."""
    outcome = outcome or Outcome(folder=study.folder)
    if told:
        outcome.rows_without_file[:] = rows_without_file(study, told.unmatched)
        outcome.sheet_reading.extend(told.sheet.reading)
    outcome.changes[:] = study.history.news()
    study.db.files_lag = True
    with study.outputs.passing_over_files_in_use() as in_use:
        settle_files(study)
        slides = [publish_slide(study, entry) for entry in study.slides()]
        outcome.tables.update(build_tables(study, slides))
        write_tables(study, outcome.tables, about(study, outcome.tables))
        write_report(study, outcome.tables, slides)
    if moved := study.outputs.moved_aside:
        outcome.notes.append(
            f"Moved to {EDITED}/, since the study does not know them as its own: {listed(moved)}. If nobody "
            f"edited them, {DATABASE} may be an older copy: add the later images and scores again."
        )
    if in_use:
        for slide in (slide for slide in slides if slide.entry.name in map(owner_of, in_use)):
            forget_drawings(study, slide.entry)
        raise FilesInUse([study.folder / output for output in in_use], outcome)
    study.db.files_lag = False
    return outcome
