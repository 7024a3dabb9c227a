"""Print plain lines, and turn errors into one line and an exit status."""

import sqlite3
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import typer

from gonadia.errors import GonadiaError, InputError, OutputError

SOME_FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130


def say(text: str, error: bool = False) -> None:
    """Print `text` as one line. A file's name can neither break the line nor steer the terminal."""
    stream = sys.stderr if error else sys.stdout
    line = "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in text)
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def end_with_errors(failed: Mapping[str, str]) -> None:
    """Print each file that failed with its cause. If there is one, end the command."""
    for file, cause in failed.items():
        say(f"error: {file}: {cause}", error=True)
    if failed:
        raise typer.Exit(SOME_FAILED)


@contextmanager
def clean_errors() -> Iterator[None]:
    try:
        yield
    except GonadiaError as error:
        say(f"error: {error}", error=True)
        raise typer.Exit(
            SOME_FAILED if isinstance(error, InputError | OutputError) else WRONG_CALL
        ) from error
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.Error) as error:
        say(f"error: cannot write the results: {error}. What was finished is kept.", error=True)
        raise typer.Exit(SOME_FAILED) from error
