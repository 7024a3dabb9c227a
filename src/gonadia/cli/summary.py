"""The last lines of a command: what the study now holds, and where to look."""

import pandas as pd
import typer

from gonadia.api import Outcome
from gonadia.cli.terminal import SOME_FAILED, say
from gonadia.paths import OVERLAYS, QUPATH, REPORT, TABLES
from gonadia.report.effects import effects, verdict
from gonadia.report.findings import findings
from gonadia.report.wording import NAMES_SHOWN, counted, listed, number


def finish(outcome: Outcome, last_word: str = "") -> None:
    tables = outcome.tables
    counts = {name: len(getattr(outcome, name)) for name in ("analysed", "unchanged", "failed")}
    if any(counts.values()):
        say("")
        say(", ".join(f"{n} {name}" for name, n in counts.items() if n) + ".")
    for line in (*outcome.joined, *outcome.sheet_reading):
        say(line)
    for label, names in (
        ("Skipped, not images", outcome.skipped),
        ("In the sheet, but not among these images", outcome.rows_without_file),
        ("Not in the sheet", outcome.files_without_row),
    ):
        if names:
            say(f"{label}: {listed(names)}" + " (all are in the report)" * (len(names) > NAMES_SHOWN))
    if outcome.scores_replaced:
        say(f"This sheet changed or removed {counted(outcome.scores_replaced, 'earlier score')}.")
    for line in findings(tables):
        say(line)
    if (
        "today" in tables
        and "smears" in tables
        and tables["smears"].file.isin([*outcome.analysed, *outcome.unchanged]).any()
    ):
        _say_today(tables["today"])
    if "comparisons" in tables:
        _say_effects(tables["comparisons"])
    for label, name in (("Report", REPORT), ("Tables", TABLES), ("Overlays", OVERLAYS), ("QuPath", QUPATH)):
        if (outcome.folder / name).exists():
            say(f"{label + ':':<10}{outcome.folder / name}")
    if last_word:
        say(last_word)
    if outcome.failed:
        raise typer.Exit(SOME_FAILED)


def _say_today(today: pd.DataFrame) -> None:
    say("")
    say(f"Latest day, {' and '.join(today.date.unique())}:")
    width = today.animal.str.len().max()
    for row in today.to_dict("records"):
        if row["status"] == "missing":
            state = "missing" + (f"; last seen {row['last_date']}" if pd.notna(row["last_date"]) else "")
        else:
            doubt = f"doubtful: {row['flags'].replace(';', ', ')}" * (row["status"] == "doubtful")
            state = f"{row['stage']:<11}{number(row['confidence'], 2):<6}{doubt}"
        say(f"  {row['animal']:<{width}}  {state}".rstrip())
    say("")


def _say_effects(comparisons: pd.DataFrame) -> None:
    (first, *rest), found = verdict(comparisons), effects(comparisons)
    say(first)
    for effect in found[:NAMES_SHOWN]:
        say(f"  {effect['headline']}. {effect['detail']}.")
    if len(found) > NAMES_SHOWN:
        say("  The others are in the report.")
    for line in rest:
        say(line)
