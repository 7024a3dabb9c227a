"""The commands that change calls."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from gonadia.cli.terminal import clean_errors, say

commands = typer.Typer()


@commands.command()
def review(
    study: Annotated[Path, typer.Argument(help="A study folder.")],
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, metavar="N", help="Port on 127.0.0.1.", show_default="any free one"),
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the app in the browser.")] = True,
    who: Annotated[
        str | None, typer.Option(metavar="NAME", help="Name for the audit trail.", show_default="your login")
    ] = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Hide groups, file names and the model's calls throughout.")
    ] = False,
) -> None:
    """Check and correct a study's calls in the browser."""
    from gonadia import api

    with clean_errors(), api.review(study, port=port, browser=browser, who=who, blind=blind) as app:
        for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(
            dir(signal)
        ):  # closing the terminal stops it as Ctrl+C does
            signal.signal(getattr(signal, name), signal.default_int_handler)
        say(f"Review at {app.url}")
        say("Each correction is saved when you make it. Press Ctrl+C to stop.")
        app.wait()
    say("The tables and the report are up to date.")
