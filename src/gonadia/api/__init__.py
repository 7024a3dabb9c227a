"""The commands as functions, for notebooks and scripts.

Each raises `GonadiaError` when the call cannot go ahead. A bad input raises nothing: see `Outcome.failed`.
"""

from typing import TYPE_CHECKING, Any

from gonadia.api.analyse import info, redo, relink, smear, testis
from gonadia.api.corrections import audit_trail, review
from gonadia.api.galleries import Galleries, gallery
from gonadia.api.learning import evaluate, import_annotations
from gonadia.api.publishing import FilesInUse
from gonadia.api.record import (
    accept,
    animals,
    create,
    describe,
    remove,
    removed,
    restore,
    set_animals,
    settings,
)
from gonadia.api.results import cycles, report
from gonadia.pipeline.batch import Outcome
from gonadia.pipeline.progress import Progress

if TYPE_CHECKING:
    from gonadia.training.lab import train_smear, train_testis

__all__ = [
    "FilesInUse", "Galleries", "Outcome", "Progress", "accept", "animals", "audit_trail", "create", "cycles",
    "describe", "evaluate", "gallery", "import_annotations", "info", "redo", "relink", "remove", "removed",
    "report", "restore", "review", "set_animals", "settings", "smear", "testis", "train_smear",
    "train_testis",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Load training when it is first asked for, since its libraries would slow the start of every command."""
    if name not in ("train_smear", "train_testis"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gonadia.training import lab

    return getattr(lab, name)
