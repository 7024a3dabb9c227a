"""The last lines of a command: what the study now holds, and where to look."""

import typer

from gonadia.api import Outcome
from gonadia.cli.terminal import SOME_FAILED, say
from gonadia.report.findings import findings
from gonadia.study.folder import OVERLAYS, QUPATH, REPORT, TABLES

NAMES_SHOWN = 12


def finish(outcome: Outcome, last_word: str = "") -> None:
    counts = {name: len(getattr(outcome, name)) for name in ("analysed", "unchanged", "failed")}
    if any(counts.values()):
        say("")
        say(", ".join(f"{n} {name}" for name, n in counts.items() if n) + ".")
    for label, names in (
        ("Skipped, not images", outcome.skipped),
        ("In the sheet, but not among these images", outcome.rows_without_file),
        ("Not in the sheet", outcome.files_without_row),
    ):
        if names:
            more = len(names) - NAMES_SHOWN
            say(f"{label}: {', '.join(names[:NAMES_SHOWN])}" + f" and {more} more" * (more > 0))
    for line in findings(outcome.tables):
        say(line)
    for label, name in (("Report", REPORT), ("Tables", TABLES), ("Overlays", OVERLAYS), ("QuPath", QUPATH)):
        if (outcome.folder / name).exists():
            say(f"{label + ':':<10}{outcome.folder / name}")
    if last_word:
        say(last_word)
    if outcome.failed:
        raise typer.Exit(SOME_FAILED)
