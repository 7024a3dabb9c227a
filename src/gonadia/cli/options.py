"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *names: str, default: str | bool = True) -> Any:
    """An option with its help `text`. `default` says in words what holds if it is left out."""
    return typer.Option(*names, metavar=metavar, help=text, show_default=default)


Texts = list[str] | None  # of an option that may be repeated

Study = Annotated[Path, typer.Argument(help="The study's folder.")]
Out = Annotated[Path, option("STUDY", "The study's folder, which is made if it is new.")]
Who = Annotated[str | None, option("NAME", "Your name, for the study's records.", default="your login")]
Workers = Annotated[int | None, option("N", "How many cores to use.", default="all")]
