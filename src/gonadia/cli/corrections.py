"""The commands that change calls."""

import typer

commands = typer.Typer()
