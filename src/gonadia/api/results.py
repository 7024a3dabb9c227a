"""The commands that turn stages into tables and a report."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from gonadia.report.page import write_report
from gonadia.study.batch import Tally
from gonadia.study.store import Study, open_study
from gonadia.study.tables import Tables, build_tables, write_tables

__all__ = ["Outcome", "PathLike", "publish", "report"]

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Outcome(Tally):
    """What this call did with each file, and the tables of the whole study, by name."""

    folder: Path
    tables: Tables = field(default_factory=dict)
    rows_without_file: list[str] = field(default_factory=list)  # of the sample sheet
    files_without_row: list[str] = field(default_factory=list)


def report(study: PathLike) -> Outcome:
    """Rebuild the tables and the report of a study, without its images."""
    with open_study(Path(study)) as opened:
        return publish(opened, Outcome(folder=opened.folder))


def publish(study: Study, outcome: Outcome) -> Outcome:
    """Write the tables and report of an open study, and add the tables to `outcome`."""
    outcome.tables.update(build_tables(study))
    write_report(study, outcome.tables)
    write_tables(study, outcome.tables)
    return outcome
