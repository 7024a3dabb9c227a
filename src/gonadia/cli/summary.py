"""The summary that ends a command: what it did, what the study holds, and where to look."""

import pandas as pd

from gonadia.api import Outcome
from gonadia.cli.terminal import say
from gonadia.cli.today import say_retakes, say_today
from gonadia.paths import OVERLAYS, QUPATH, REPORT, TABLES
from gonadia.report.effects import effects, verdict, without_value
from gonadia.report.findings import arrests, findings
from gonadia.report.record_notes import held_back_note
from gonadia.report.wording import NAMES_SHOWN, counted, listed


def summarise(outcome: Outcome) -> None:
    tables = outcome.tables
    counts = {name: len(getattr(outcome, name)) for name in ("analysed", "unchanged", "failed")}
    if any(counts.values()):
        say("")
        say(", ".join(f"{n:,} {name}" for name, n in counts.items() if n) + ".")
    for line in (*outcome.joined, *outcome.sheet_reading, *outcome.notes):
        say(line)
    for label, names in (
        ("Skipped, not images", outcome.skipped),
        ("In the sheet, but not among these images", outcome.rows_without_file),
        ("Not in the sheet" if outcome.sheet_reading else "Without an animal", outcome.files_without_row),
    ):
        if names:
            say(f"{label}: {listed(names)}" + " (all are in the report)" * (len(names) > NAMES_SHOWN))
    copies = [f"{copy} (of {original})" for copy, original in outcome.copies.items()]
    for label, names in (
        ("Replaced an earlier result", outcome.replaced),
        ("Copies of pictures that the study has, counted once", copies),
        ("Left out, since they were removed", outcome.removed),
    ):
        if names:
            say(f"{label}: {listed(names)}")
    if outcome.scores_replaced:
        say(f"This sheet changed or removed {counted(outcome.scores_replaced, 'earlier score')}.")
    _say_changes(outcome.changes)
    for line in (*findings(tables), *arrests(tables), *held_back_note(tables)):
        say(line)
    smears = tables.get("smears", pd.DataFrame(columns=["file"]))
    if len(smears := smears[smears.file.isin([*outcome.analysed, *outcome.unchanged])]):
        say_retakes(smears)
    if "today" in tables and (len(smears) or outcome.scores_read):
        say_today(tables["today"])
    if "comparisons" in tables:
        _say_effects(tables["comparisons"])
        for line in without_value(tables["missing_values"]):
            say(line)
    for label, name in (("Report", REPORT), ("Tables", TABLES), ("Overlays", OVERLAYS), ("QuPath", QUPATH)):
        if (outcome.folder / name).exists():
            say(f"{label + ':':<10}{outcome.folder / name}")


def _say_changes(changes: list[str]) -> None:
    if changes:
        say("Changed:")
    for change in changes[:NAMES_SHOWN]:
        say(f"  {change}")
    if len(changes) > NAMES_SHOWN:
        say(f"  and {len(changes) - NAMES_SHOWN:,} more; all are in {TABLES}/history.csv")


def _say_effects(comparisons: pd.DataFrame) -> None:
    (first, *rest), found = verdict(comparisons), effects(comparisons)
    say(first)
    for effect in found[:NAMES_SHOWN]:
        say(f"  {effect['headline']}. {effect['detail']}.")
    if len(found) > NAMES_SHOWN:
        say("  The others are in the report.")
    for line in rest:
        say(line)
