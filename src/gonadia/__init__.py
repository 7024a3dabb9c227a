"""Stage the estrous and spermatogenic cycles from microscope images.

`analyse_testis`, `analyse_smear` and `count_cycles` take an array or a table, and write nothing.
`gonadia.api` has the commands, which keep a study in a folder.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

# ONNX Runtime reads this when it is first imported, and reports usage over the network without it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from gonadia.errors import GonadiaError as GonadiaError
    from gonadia.library.cells import read_cells as read_cells
    from gonadia.library.cells import to_anndata as to_anndata
    from gonadia.library.cycles import count_cycles as count_cycles
    from gonadia.library.slide_result import SlideResult as SlideResult
    from gonadia.library.smear import SmearResult as SmearResult
    from gonadia.library.smear import analyse_smear as analyse_smear
    from gonadia.library.testis import analyse_testis as analyse_testis

_MODULES = {
    "GonadiaError": "errors",
    "SlideResult": "library.slide_result",
    "SmearResult": "library.smear",
    "analyse_smear": "library.smear",
    "analyse_testis": "library.testis",
    "count_cycles": "library.cycles",
    "read_cells": "library.cells",
    "to_anndata": "library.cells",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Load a function when it is first asked for, so that `import gonadia` is instant."""
    if name == "api":
        return import_module(f"{__name__}.api")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
