"""Errors whose message is written for the user."""


class GonadiaError(Exception):
    """The call cannot go ahead: a wrong argument, a damaged model or an unusable study folder."""


class InputError(GonadiaError):
    """One input cannot be analysed. The message gives the cause; the batch adds the file's name."""
