"""The server of `gonadia review`."""

from collections.abc import Callable
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.study.store import Study
from gonadia.web.assembly import build_app
from gonadia.web.guard import Guard
from gonadia.web.local_server import LocalServer
from gonadia.web.routes.context import Launch


class ReviewApp(LocalServer):
    """The review of one study. It answers at `url` until it is closed."""

    def __init__(
        self, folder: Path, publish: Callable[[Study], object], port: int, who: str | None, blind: bool
    ) -> None:
        self._launch = Launch(folder, publish, who, blind)
        if not self._launch.session.entries:
            raise GonadiaError(f"{folder}: this study has no images to review")
        super().__init__(Guard(build_app(self._launch)), port)

    def close(self) -> None:
        """Stop, and bring the tables and the report up to date."""
        super().close()
        self._launch.close()

    def _tick(self) -> None:
        self._launch.publisher.catch_up_in_a_pause()
