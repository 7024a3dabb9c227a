"""Check the options that several commands share."""

import os
from numbers import Real
from pathlib import Path
from typing import Any

from gonadia.errors import GonadiaError
from gonadia.parallel import core_count

PathLike = str | os.PathLike[str]
UM_PER_PX_RANGE = (0.01, 20)


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def absolute(path: PathLike) -> Path:
    """An absolute path, as a study stores it. A link keeps the name that the user knows."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def as_list(given: Any) -> list:
    """An option that repeats may also be given as one text or path."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def cores_for(workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise GonadiaError("--workers must be 1 or more")
    return min(workers or core_count(), core_count())


def check_stages(stages: int | None) -> None:
    if stages not in (None, 3, 4):
        raise GonadiaError("--stages must be 3 or 4")


def check_um_per_px(um_per_px: float | None) -> None:
    low, high = UM_PER_PX_RANGE
    if um_per_px is not None and not (isinstance(um_per_px, Real) and low <= um_per_px <= high):
        raise GonadiaError(f"--um-per-px must be a number between {low} and {high}")
