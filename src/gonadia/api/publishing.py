"""How a command ends: by writing the study's tables and report."""

from pathlib import Path

from gonadia.errors import OutputError
from gonadia.outputs.slide_exports import publish_slide
from gonadia.outputs.table_files import write_tables
from gonadia.outputs.tables import build_tables
from gonadia.paths import DATABASE, EDITED
from gonadia.pipeline.batch import Outcome
from gonadia.report.page import about, write_report
from gonadia.report.wording import listed
from gonadia.study.identity.told import Told, rows_without_file
from gonadia.study.input_files import forget_drawings, owner_of, settle_files
from gonadia.study.store import Study


class FilesInUse(OutputError):
    """All else is written, but another program holds `paths` open. `outcome` is what the call did."""

    def __init__(self, paths: list[Path], outcome: Outcome) -> None:
        them = "it" if len(paths) == 1 else "them"
        super().__init__(
            f"{', '.join(map(str, paths))}: out of date, because a program such as Excel holds {them} open; "
            f"close {them} and run the command again"
        )
        self.paths, self.outcome = paths, outcome


def publish(study: Study, outcome: Outcome | None = None, told: Told | None = None) -> Outcome:
    """Write the tables and report of an open study, and complete `outcome`."""
    outcome = outcome or Outcome(folder=study.folder)
    if told:
        outcome.rows_without_file[:] = rows_without_file(study, told.unmatched)
        outcome.sheet_reading.extend(told.sheet.reading)
    outcome.changes[:] = study.history.news()
    study.db.files_lag = True
    settle_files(study)
    results = build_tables(study, [publish_slide(study, entry) for entry in study.slides()])
    outcome.tables.update(results.tables)
    write_tables(study, outcome.tables, about(study, outcome.tables))
    write_report(study, results)
    if moved := study.outputs.moved_aside:
        outcome.notes.append(
            f"Moved to {EDITED}/, since the study does not know them as its own: {listed(moved)}. If nobody "
            f"edited them, {DATABASE} may be an older copy: add the later images and scores again."
        )
    if in_use := sorted(study.outputs.in_use):
        for slide in (slide for slide in study.slides() if slide.name in map(owner_of, in_use)):
            forget_drawings(study, slide)
        raise FilesInUse([study.folder / output for output in in_use], outcome)
    study.db.files_lag = False
    return outcome
