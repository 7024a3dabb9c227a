"""Errors whose message is written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class Remedy(str):
    """The part of a message that depends on where it is read. As a text, it is for the terminal.

    `on_page` is for the app and the report, whose reader has no options to give. `needs` names what is
    asked for. Add it to the cause with `+`, as in `"it has no size" + Remedy("; give --size")`.
    """

    on_page: str
    needs: str

    def __new__(cls, in_terminal: str, on_page: str = "", needs: str = "") -> "Remedy":
        remedy = super().__new__(cls, in_terminal)
        remedy.on_page, remedy.needs = on_page, needs
        return remedy

    def __add__(self, other: str) -> "Remedy":
        return Remedy("".join([self, other]), self.on_page + on_page(other), self.needs)

    def __radd__(self, other: str) -> "Remedy":
        return Remedy("".join([other, self]), other + self.on_page, self.needs)

    def __str__(self) -> str:
        return self


RELINKING = Remedy("; find it with `gonadia relink`", "; relink it under Review")


def on_page(message: object) -> str:
    """A message or an error, as the app and the report word it."""
    return text.on_page if isinstance(text := str(message), Remedy) else text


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
        raise InputError(f"{file}: " + cause_of(error)) from error
