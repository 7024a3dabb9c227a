"""What a retraining is given."""

import zlib
from collections.abc import Callable, Collection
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
    start: Path | None = None  # a model whose networks are fine-tuned
    keep: Collection[str] = ()  # the networks of `start` that stay as they are
    workers: int = 0  # processes that make crops; with none, the training process does
    say: Callable[[str], object] = partial(print, flush=True)  # noqa: RUF009 - it holds no state

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.effort))

    def seeds(self, purpose: str, count: int) -> list[int]:
        """Seeds for `count` simulated images, scaled by the effort. Each `purpose` has seeds of its own."""
        first = 10_000_000 + zlib.crc32(f"{self.seed} {purpose}".encode())
        return list(range(first, first + self.scaled(count)))
