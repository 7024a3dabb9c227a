"""Name a command's options in messages as the functions' arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gonadia.errors import GonadiaError

_OPTION = re.compile(r"(?<!\S)--([a-z][a-z-]+)")
_LISTS = {"column": "columns", "period": "periods"}


@contextmanager
def naming_arguments() -> Iterator[None]:
    """In an error that leaves the block, `--um-per-px` becomes `um_per_px`."""
    try:
        yield
    except GonadiaError as error:
        error.args = (_OPTION.sub(_argument, str(error)),)
        raise


def _argument(option: re.Match[str]) -> str:
    return f"`{_LISTS.get(option[1], option[1]).replace('-', '_')}`"
