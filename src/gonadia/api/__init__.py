"""The commands as functions, for notebooks and scripts.

Each raises `GonadiaError` when the call cannot go ahead. A bad input raises nothing: see `Outcome.failed`.
"""

from gonadia.api.analyse import info, relink, smear, testis
from gonadia.api.corrections import audit_trail, review
from gonadia.api.galleries import Galleries, gallery
from gonadia.api.learning import evaluate, import_annotations
from gonadia.api.results import Outcome, cycles, report

__all__ = [
    "Galleries", "Outcome", "audit_trail", "cycles", "evaluate", "gallery", "import_annotations", "info",
    "relink", "report", "review", "smear", "testis",
]  # fmt: skip
