"""The commands that turn stages into tables and a report."""

from pathlib import Path
from typing import Annotated

import typer

from gonadia.cli.options import Out
from gonadia.cli.terminal import clean_errors, say

commands = typer.Typer()


@commands.command()
def demo(out: Out = Path("gonadia-demo")) -> None:
    """Analyse a small simulated study: smears, a mouse section and a dog section."""
    from gonadia.cli.progress import showing_progress
    from gonadia.cli.summary import finish
    from gonadia.demo import demo

    with clean_errors(), showing_progress() as progress:
        say("Drawing simulated smears and testis sections...")
        outcome = demo(out, progress)
    finish(outcome, "These images are simulated: the results say nothing about accuracy on tissue.")


@commands.command()
def report(study: Annotated[Path, typer.Argument(help="A study folder.")]) -> None:
    """Rebuild a study's tables and report.html from its study.db."""
    from gonadia import api
    from gonadia.cli.summary import finish

    with clean_errors():
        outcome = api.report(study)
    finish(outcome)
