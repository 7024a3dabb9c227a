"""Name a command's options in messages as the functions' arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gonadia.errors import GonadiaError

_LISTS = {"column": "columns", "period": "periods"}


def with_argument_names(text: str) -> str:
    """`--um-per-px` becomes `um_per_px`."""
    return re.sub(
        r"(?<!\S)--([a-z][a-z-]+)", lambda own: f"`{_LISTS.get(own[1], own[1]).replace('-', '_')}`", text
    )


@contextmanager
def naming_arguments() -> Iterator[None]:
    try:
        yield
    except GonadiaError as error:
        error.args = (with_argument_names(str(error)),)
        raise
