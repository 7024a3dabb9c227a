"""The `gonadia` command. Numerical libraries load inside the commands, so that `--help` is instant."""

import atexit
import gc
import os
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from gonadia import __version__
from gonadia.cli import corrections, learning, study
from gonadia.cli.terminal import clean_errors, say


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        with clean_errors():
            return super().invoke(context)


app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in (study, corrections, learning):
    app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"gonadia {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Stage the estrous and spermatogenic cycles from microscope images."""


def run() -> None:
    """Run the command as a process of its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on our small matrices its threads only spin
    atexit.register(gc.freeze)  # or Python takes a quarter of a second to collect its modules as it ends
    app(prog_name="gonadia")
