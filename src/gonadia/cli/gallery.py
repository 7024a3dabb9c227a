"""`gonadia gallery`."""

from pathlib import Path
from typing import Annotated

import typer

from gonadia.cli.terminal import SOME_FAILED, clean_errors, say

commands = typer.Typer()


@commands.command()
def gallery(
    study: Annotated[Path, typer.Argument(help="A study folder.")],
    stage: Annotated[str, typer.Option(metavar="NAME", help="A stage, such as V.")],
    cell_type: Annotated[str, typer.Option("--type", metavar="NAME", help="A cell type, such as SG/PL.")],
) -> None:
    """Picture each slide's tubules of one stage, with one cell type picked out."""
    from gonadia import api

    with clean_errors():
        drawn = api.gallery(study, stage=stage, cell_type=cell_type)
    for file, picture in drawn.pictures.items():
        say(f"{file}: {picture or 'no tubule is at that stage'}")
    for cause in drawn.failed.values():
        say(f"error: {cause}; if it has moved, run gonadia relink", error=True)
    if drawn.failed:
        raise typer.Exit(SOME_FAILED)
