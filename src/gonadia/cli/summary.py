"""The last lines of a command: what the study now holds, and where to look."""

import typer

from gonadia.api import Outcome
from gonadia.cli.terminal import SOME_FAILED, say
from gonadia.report.findings import findings
from gonadia.study.folder import OVERLAYS, QUPATH, REPORT, TABLES

SKIPPED_SHOWN = 8


def finish(outcome: Outcome, last_word: str = "") -> None:
    counts = {name: len(getattr(outcome, name)) for name in ("analysed", "unchanged", "failed")}
    if any(counts.values()):
        say("")
        say(", ".join(f"{n} {name}" for name, n in counts.items() if n) + ".")
    if outcome.skipped:
        more = len(outcome.skipped) - SKIPPED_SHOWN
        say(
            "Skipped, not images: "
            + ", ".join(outcome.skipped[:SKIPPED_SHOWN])
            + f" and {more} more" * (more > 0)
        )
    for line in findings(outcome.tables):
        say(line)
    for label, name in (("Report", REPORT), ("Tables", TABLES), ("Overlays", OVERLAYS), ("QuPath", QUPATH)):
        if (outcome.folder / name).exists():
            say(f"{label + ':':<10}{outcome.folder / name}")
    if last_word:
        say(last_word)
    if outcome.failed:
        raise typer.Exit(SOME_FAILED)
