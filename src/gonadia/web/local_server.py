"""Run a web app on this computer's loopback address, behind the guard."""

import os
import socket
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Self

import uvicorn

from gonadia.errors import GonadiaError
from gonadia.web.guard import Guard
from gonadia.web.open_study import OpenStudy

LOOPBACK = "127.0.0.1"


class LocalServer:
    """Answers at `url` from its own threads until it is closed. The address holds this launch's token."""

    def __init__(self, guard: Guard, port: int, studies: Mapping[str, OpenStudy]) -> None:
        self._guard, self._studies = guard, studies
        try:
            listener = socket.create_server((LOOPBACK, port))
        except (OSError, OverflowError) as error:
            cause = os.strerror(error.errno).lower() if isinstance(error, OSError) and error.errno else error
            raise GonadiaError(f"cannot listen on port {port}: {cause}; choose another --port") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._origin = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        self.url = f"{self._origin}/{guard.token}/"
        config = uvicorn.Config(
            guard,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=self._server.run, args=([listener],), daemon=True),
            threading.Thread(target=self._write_tables_in_pauses, daemon=True),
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

    def stop(self) -> None:
        """Let `wait` return."""
        self._closing.set()

    def close(self) -> None:
        """Stop, and bring each study's tables and report up to date."""
        self.stop()
        self._server.should_exit = True
        for thread in self._threads:
            thread.join()
        with ExitStack() as stack:  # one study's failure must not leave the others behind
            for study in self._studies.values():
                stack.callback(study.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write_tables_in_pauses(self) -> None:
        while not self._closing.wait(0.5):
            for study in list(self._studies.values()):
                study.catch_up_in_a_pause()
