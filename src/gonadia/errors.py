"""Errors whose message is written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class GonadiaError(Exception):
    """The call cannot go ahead: a wrong argument, a damaged model or an unusable study folder."""


class InputError(GonadiaError):
    """One input cannot be analysed. The message gives the cause; the batch adds the file's name."""


class OutputError(GonadiaError):
    """The results could not all be computed or written. What was finished is kept."""


def cause_of(error: Exception) -> str:
    """Say in one line why a file could not be analysed."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, MemoryError):
        return "there is not enough memory for it"
    return f"it is damaged or cannot be read ({' '.join(str(error).split()) or type(error).__name__})"


@contextmanager
def input_errors(file: object) -> Iterator[None]:
    """Outside a batch, turn whatever reading `file` raises into one line with its name and the cause."""
    try:
        yield
    except Exception as error:  # image decoders raise every kind
        raise InputError(f"{file}: {cause_of(error)}") from error
