"""What a retraining is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path


@dataclass(frozen=True)
class Run:
    """Settings of one retraining. `effort` scales every step count and simulated set; 1 is as shipped."""

    data: Path
    checkpoints: Path
    seed: int = 0
    effort: float = 1.0
    say: Callable[[str], object] = partial(print, flush=True)  # noqa: RUF009 - it holds no state

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.effort))
