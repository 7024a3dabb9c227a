"""The commands that change calls."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from gonadia.api.publishing import Outcome, publish
from gonadia.corrections.table import corrections_table
from gonadia.options import PathLike
from gonadia.study.store import open_study

if TYPE_CHECKING:
    from gonadia.review.server import ReviewApp


def review(
    study: PathLike, *, port: int = 0, browser: bool = True, who: str | None = None, blind: bool = False
) -> "ReviewApp":
    """Start the review app, on a free port unless one is given, and return at once.

    The result has the app's `url`. Its `close`, or the end of a `with` block, stops the app and brings the
    tables and the report up to date. With `blind`, no page shows a file's name, a group or a model's call.
    """
    from gonadia.review.server import ReviewApp  # the other commands need no web server

    folder = Path(study).absolute()
    app = ReviewApp(folder, lambda opened: publish(opened, Outcome(folder=folder)), port, who, blind)
    if browser:
        app.open_browser()
    return app


def audit_trail(study: PathLike) -> pd.DataFrame:
    """The rows of `corrections.csv`: every change that a person made, the oldest first."""
    with open_study(Path(study)) as opened:
        return corrections_table(opened)
