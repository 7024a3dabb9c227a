"""The commands that turn stages into tables and a report."""

from pathlib import Path
from typing import Annotated

import typer

from gonadia.cli.options import Columns, Out
from gonadia.cli.terminal import clean_errors, say

commands = typer.Typer()

Control = Annotated[str | None, typer.Option(metavar="GROUP", help="Compare each other group with this one.")]
Rules = Annotated[
    str | None, typer.Option(metavar="mouse|rat|FILE", help="How cycles are counted.", show_default="mouse")
]
Periods = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=FIRST..LAST", help="Days to score apart; give one per period."),
]
Baseline = Annotated[
    str | None, typer.Option(metavar="PERIOD", help="Compare each animal with itself in this period.")
]
Primary = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ENDPOINT", help="An endpoint that can give a finding, in place of its job's defaults."
    ),
]


@commands.command()
def demo(out: Out = Path("gonadia-demo")) -> None:
    """Analyse a small simulated study of a control and a dosed group."""
    from gonadia.cli.progress import showing_progress
    from gonadia.cli.summary import finish, summarising_what_was_written
    from gonadia.demo import PLANTED, demo

    with clean_errors(), summarising_what_was_written(), showing_progress() as progress:
        say("Drawing simulated smears and testis sections...")
        outcome = demo(out, progress)
    finish(outcome, f"{PLANTED} The images are simulated: the results say nothing about accuracy on tissue.")


@commands.command()
def cycles(
    scores: Annotated[
        Path, typer.Argument(help="CSV or xlsx with a row per animal and day, or a column per day.")
    ],
    out: Out,
    codes: Annotated[
        str | None, typer.Option(metavar="1=P,2=E,...", help="The stage of each code in the sheet.")
    ] = None,
    column: Columns = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV or xlsx of animal and group.")
    ] = None,
    rules: Rules = None,
    period: Periods = None,
    control: Control = None,
    baseline: Baseline = None,
    primary: Primary = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Drop all of the study's earlier scores.")
    ] = False,
) -> None:
    """Count estrous cycles from stages that were scored by eye."""
    from gonadia import api
    from gonadia.cli.summary import finish, summarising_what_was_written

    with clean_errors(), summarising_what_was_written():
        outcome = api.cycles(
            scores,
            out,
            codes=codes,
            columns=column or (),
            sheet=sheet,
            rules=rules,
            periods=period or None,
            control=control,
            baseline=baseline,
            primary=primary or None,
            replace_all=replace,
        )
    finish(outcome)


@commands.command()
def report(
    study: Annotated[Path, typer.Argument(help="A study folder.")],
    control: Control = None,
    rules: Rules = None,
    period: Periods = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE", help="A row per file, or per animal.")] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="TEXT", help="File names, as in '{date}_{animal}'.")
    ] = None,
    column: Columns = None,
    baseline: Baseline = None,
    primary: Primary = None,
    reference: Annotated[
        str | None, typer.Option(metavar="FILE", help="Stage frequencies to draw: stage, percent and source.")
    ] = None,
) -> None:
    """Rebuild a study's tables and report.html, and compare its groups. The study remembers each option."""
    from gonadia import api
    from gonadia.cli.summary import finish, summarising_what_was_written

    with clean_errors(), summarising_what_was_written():
        outcome = api.report(
            study,
            control=control,
            rules=rules,
            periods=period or None,
            sheet=sheet,
            pattern=pattern,
            columns=column or (),
            baseline=baseline,
            primary=primary or None,
            reference=reference,
        )
    finish(outcome)
