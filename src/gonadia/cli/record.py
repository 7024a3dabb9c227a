"""The commands that change what a study holds: `remove`, `accept` and `redo`."""

from pathlib import Path
from typing import Annotated

import typer

from gonadia.cli.options import Device, ModelFolder, Reset, Scheduler, Stages, Workers
from gonadia.cli.terminal import clean_errors

commands = typer.Typer()

StudyFolder = Annotated[Path, typer.Argument(help="A study folder.")]
Why = Annotated[str, typer.Option(metavar="TEXT", help="The reason, for history.csv.")]
Who = Annotated[str | None, typer.Option(metavar="NAME", help="Your name.", show_default="your login")]


@commands.command()
def remove(
    study: StudyFolder,
    files: Annotated[
        list[str] | None,
        typer.Argument(help="Images, by path or as the tables name them; or sheets of scores."),
    ] = None,
    score: Annotated[list[str] | None, typer.Option(metavar="ANIMAL:DAY", help="One score by eye.")] = None,
    animal: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With its later images and scores too.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Put them back.")] = False,
    why: Why = "",
    who: Who = None,
) -> None:
    """Take images or scores out of every result. No rerun brings them back, and no file is deleted."""
    from gonadia import api
    from gonadia.cli.summary import finish, summarising_what_was_written

    named = [Path(file) if Path(file).exists() else file for file in files or ()]
    with clean_errors(), summarising_what_was_written():
        change = api.restore if undo else api.remove
        outcome = change(study, named, scores=score or (), animals=animal or (), who=who, why=why)
    finish(outcome, "" if undo else "The same command with --undo puts them back.")


@commands.command()
def accept(
    study: StudyFolder,
    files: Annotated[list[str], typer.Argument(help="Slides, by path or as the tables name them.")],
    undo: Annotated[bool, typer.Option("--undo", help="Hold them back again.")] = False,
    why: Why = "",
    who: Who = None,
) -> None:
    """Let slides count in the group results that were held back for their pixel size or unfamiliar nuclei."""
    from gonadia import api
    from gonadia.cli.summary import finish, summarising_what_was_written

    named = [Path(file) if Path(file).exists() else file for file in files]
    with clean_errors(), summarising_what_was_written():
        outcome = api.accept(study, named, undo=undo, who=who, why=why)
    finish(outcome, "" if undo else "The same command with --undo holds them back again.")


@commands.command()
def redo(
    study: StudyFolder,
    job: Annotated[
        str | None, typer.Option(metavar="NAME", help="smear, or a protocol.", show_default="all")
    ] = None,
    model: ModelFolder = None,
    stages: Stages = None,
    reset: Reset = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
) -> None:
    """Analyse again the images that another version, model or scheme analysed. Corrections are kept."""
    from gonadia import api
    from gonadia.cli.progress import showing_progress
    from gonadia.cli.summary import finish, summarising_what_was_written

    with clean_errors(), summarising_what_was_written(), showing_progress() as progress:
        outcome = api.redo(
            study,
            job=job,
            model=model,
            stages=stages,
            reset=reset or (),
            workers=workers,
            scheduler=scheduler,
            device=device,
            progress=progress,
        )
    finish(outcome)
