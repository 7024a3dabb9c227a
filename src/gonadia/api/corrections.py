"""The commands that change calls."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from gonadia.corrections.table import corrections_table
from gonadia.options import PathLike
from gonadia.study.store import open_study

if TYPE_CHECKING:
    from gonadia.web.review_server import ReviewApp


def review(
    study: PathLike, *, port: int = 0, browser: bool = True, who: str | None = None, blind: bool = False
) -> "ReviewApp":
    """Start the review app on this computer, and return at once.

    Args:
        study: The study's folder.
        port: By default, a free one.
        browser: Open the app in the default browser.
        who: The reader's name for the audit trail. By default, your login name.
        blind: Show no file's name, group or model's call on any page.

    Returns:
        The running app, with its `url`. Its `close`, or the end of a `with` block, stops it and brings the
        tables and the report up to date.

    Examples:
        >>> with api.review("study") as app:
        ...     app.wait()
    """
    from gonadia.web.review_server import ReviewApp  # the other commands need no web server

    app = ReviewApp(Path(study).absolute(), port, who, blind)
    if browser:
        app.open_browser()
    return app


def audit_trail(study: PathLike) -> pd.DataFrame:
    """List every correction that a person made, the oldest first.

    Args:
        study: The study's folder.

    Returns:
        The rows of `corrections.csv`.

    Examples:
        >>> api.audit_trail("study").query("status == 'applied'")
    """
    with open_study(Path(study)) as opened:
        return corrections_table(opened)
