"""The commands that work in the browser."""

import atexit
import ctypes
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gonadia
from gonadia.cli.options import Study, Who, option
from gonadia.cli.terminal import say

if TYPE_CHECKING:
    from gonadia.web.local_server import LocalServer

commands = typer.Typer()
CONSOLE_CLOSED = 2  # Windows' event; those above it are logging off and shutting down

Port = Annotated[
    int,
    typer.Option(min=0, max=65535, metavar="N", help="Use this port.", show_default="any free one"),
]
Browser = Annotated[bool, typer.Option(help="Open the app in the browser.")]


@commands.command()
def app(
    studies: Annotated[
        Path | None, option("DIR", "Make new studies in this folder.", default="gonadia-studies, at home")
    ] = None,
    port: Port = 0,
    browser: Browser = True,
    who: Who = None,
    launcher: Annotated[
        bool, typer.Option("--launcher", help="Put a launcher for the app on the desktop, and stop.")
    ] = False,
) -> None:
    """Do the whole job in the browser: add images, analyse, review, report and train."""
    from gonadia.web.app_server import App
    from gonadia.web.launcher import make_launcher
    from gonadia.web.workspace import studies_folder

    if launcher:
        say(f"Made {make_launcher(studies_folder(studies))}")
        return
    with App(studies, port=port, who=who) as server:
        if browser:
            server.open_browser()
        _serve(server, f"gonadia is at {server.url}", "Keep this window open. Press Ctrl+C to stop.")


@commands.command()
def review(
    study: Study,
    port: Port = 0,
    browser: Browser = True,
    who: Who = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Hide groups, file names and the model's calls throughout.")
    ] = False,
) -> None:
    """Check and correct a study's calls in the browser."""
    with gonadia.api.review(study, port=port, browser=browser, who=who, blind=blind) as server:
        saved = "Each correction is saved when you make it. Press Ctrl+C to stop."
        _serve(server, f"Review at {server.url}", saved)
    say("The tables and the report are up to date.")


def _serve(server: "LocalServer", *lines: str) -> None:
    """Closing the terminal stops the server as Ctrl+C does, and leaves it time to write the tables."""
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # a terminal may hang up twice
        signal.signal(getattr(signal, name), lambda *_: server.stop())
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform == "win32":

        @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)
        def on_console_event(event: int) -> bool:
            if event >= CONSOLE_CLOSED:
                server.stop()
                threading.Event().wait()  # Windows ends the program as soon as this returns
            return False

        atexit.register(ctypes.windll.kernel32.SetConsoleCtrlHandler, on_console_event, False)
        ctypes.windll.kernel32.SetConsoleCtrlHandler(on_console_event, True)
    for line in lines:
        say(line)
    server.wait()
