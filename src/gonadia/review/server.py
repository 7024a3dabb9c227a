"""Run the app on this computer's loopback address."""

import getpass
import os
import socket
import sqlite3
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import uvicorn

from gonadia.errors import GonadiaError
from gonadia.review.app import build_app
from gonadia.review.guard import Guard
from gonadia.review.originals import Originals
from gonadia.review.outputs import Publisher
from gonadia.review.reader import Reader
from gonadia.review.routes.context import Launch
from gonadia.review.session import StudySession
from gonadia.study.store import Study

LOOPBACK = "127.0.0.1"


class ReviewApp:
    """Answers at `url` from its own threads until it is closed. The address holds this launch's token."""

    def __init__(
        self, folder: Path, publish: Callable[[Study], object], port: int, who: str | None, blind: bool
    ) -> None:
        desk = StudySession(folder)
        with desk.open():
            if not desk.entries:
                raise GonadiaError(f"{folder}: this study has no images to review")
        reader = Reader(" ".join((who or "").split()) or getpass.getuser(), blind)
        self._launch = Launch(desk, Originals(), Publisher(desk, publish), reader)
        self._guard = Guard(build_app(self._launch))
        try:
            listener = socket.create_server((LOOPBACK, port))
        except (OSError, OverflowError) as error:
            cause = os.strerror(error.errno).lower() if isinstance(error, OSError) and error.errno else error
            raise GonadiaError(f"cannot listen on port {port}: {cause}; choose another --port") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._origin = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        self.url = f"{self._origin}/{self._guard.token}/"
        quiet: dict[str, Any] = {
            "log_config": None,
            "access_log": False,
            "server_header": False,
            "proxy_headers": False,
        }
        self._server = uvicorn.Server(
            uvicorn.Config(self._guard, lifespan="off", ws="none", timeout_graceful_shutdown=5, **quiet)
        )
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=self._server.run, args=([listener],), daemon=True),
            threading.Thread(target=self._publish_in_pauses, daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def open_browser(self) -> None:
        address = f"{self._origin}/{self._guard.ticket}" if self._guard.ticket else self.url
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    def wait(self) -> None:
        """Return when the app is closed, or on Ctrl+C."""
        with suppress(KeyboardInterrupt):
            while not self._closing.wait(0.5):
                pass

    def close(self) -> None:
        """Stop, and bring the tables and the report up to date."""
        self._closing.set()
        self._server.should_exit = True
        for thread in self._threads:
            thread.join()
        self._launch.originals.close()
        self._launch.publisher.catch_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _publish_in_pauses(self) -> None:
        while not self._closing.wait(0.5):
            if self._launch.publisher.is_due():
                self._launch.publisher.note_activity()
                with suppress(GonadiaError, OSError, sqlite3.Error):  # the page shows the failure
                    self._launch.publisher.catch_up()
