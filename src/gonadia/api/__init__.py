"""The commands as functions, for notebooks and scripts.

Each raises `GonadiaError` when the call cannot go ahead. A bad input raises nothing: see `Outcome.failed`.
"""

from gonadia.api.analyse import info, redo, relink, smear, testis
from gonadia.api.corrections import audit_trail, review
from gonadia.api.galleries import Galleries, gallery
from gonadia.api.learning import evaluate, import_annotations
from gonadia.api.publishing import FilesInUse, Outcome
from gonadia.api.record import animals, create, describe, remove, removed, restore, set_animals, settings
from gonadia.api.results import cycles, report
from gonadia.pipeline.progress import Progress

__all__ = [
    "FilesInUse", "Galleries", "Outcome", "Progress", "animals", "audit_trail", "create", "cycles",
    "describe", "evaluate", "gallery", "import_annotations", "info", "redo", "relink", "remove", "removed",
    "report", "restore", "review", "set_animals", "settings", "smear", "testis",
]  # fmt: skip
