"""Run a command, and show its progress: a line per input that needed work and, in a terminal, bars."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import typer
from rich import progress as bars
from rich.console import Console

from gonadia.api import FilesInUse, Outcome, Progress
from gonadia.cli.summary import summarise
from gonadia.cli.terminal import INTERRUPTED, SOME_FAILED, say


class _Lines(Progress):
    def __init__(self, display: bars.Progress) -> None:
        self._display = display
        self._inputs, self._tiles = (display.add_task("", visible=False) for _ in range(2))
        self._done = self._total = 0

    def begin(self, job: str, inputs: int) -> None:
        self._done, self._total = 0, inputs
        self._display.reset(self._inputs, description=job, total=inputs, visible=True)

    def tiles(self, step: str, done: int, total: int) -> None:
        if done == 1:
            self._display.reset(self._tiles, description=f"  {step}", total=total, visible=True)
        self._display.update(self._tiles, completed=done)

    def finished(self, file: str, summary: str) -> None:
        self._advance()
        say(f"[{self._done}/{self._total}] {file}: {summary}")

    def unchanged(self, file: str) -> None:
        self._advance()

    def failed(self, file: str, cause: str) -> None:
        self._advance()
        say(f"error: {file}: {cause}", error=True)

    def note(self, text: str) -> None:
        say(text)

    def _advance(self) -> None:
        self._done += 1
        self._display.advance(self._inputs)
        self._display.update(self._tiles, visible=False)


def run(function: Callable[..., Outcome], **options: Any) -> None:
    """Call a function of the API with the options that were given, and say what it did."""
    given = {name: value for name, value in options.items() if value is not None}
    console = Console(soft_wrap=True, markup=False, emoji=False, highlight=False)
    columns = "{task.description}", bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    display = bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    if "progress" in signature(function).parameters:
        given["progress"] = _Lines(display)
    try:
        with display:
            outcome = function(**given)
    except KeyboardInterrupt:
        say("Stopped. What was finished is kept, and the same command does the rest.", error=True)
        raise typer.Exit(INTERRUPTED) from None
    except FilesInUse as error:  # a table is open in Excel, and all else is done
        summarise(error.outcome)
        raise
    summarise(outcome)
    if outcome.failed:
        raise typer.Exit(SOME_FAILED)
