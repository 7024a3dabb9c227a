"""The commands as functions, for notebooks and scripts.

Each raises `GonadiaError` when the call cannot go ahead. A bad input raises nothing: see `Outcome.failed`.
"""

from gonadia.api.analyse import *  # noqa: F403
from gonadia.api.corrections import *  # noqa: F403
from gonadia.api.galleries import *  # noqa: F403
from gonadia.api.learning import *  # noqa: F403
from gonadia.api.results import *  # noqa: F403
