"""Errors whose message is written for the user."""


class GonadiaError(Exception):
    """The call cannot go ahead: a wrong argument, a damaged model or an unusable study folder."""


class InputError(GonadiaError):
    """One input cannot be analysed. The message gives the cause; the batch adds the file's name."""


def cause_of(error: Exception) -> str:
    """Say in one line why a file could not be analysed."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, MemoryError):
        return "there is not enough memory for it"
    return f"it is damaged or cannot be read ({' '.join(str(error).split()) or type(error).__name__})"
