"""The settings of one training of networks, and what is checked before it starts."""

import re
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from gonadia.errors import GonadiaError

CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Run:
    """`effort` scales the number of steps and of simulated images. The shipped models had 1."""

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

    def seeds(self, purpose: object, count: int) -> list[int]:
        """Return seeds for `count` simulated images, times the effort. Each `purpose` has other seeds."""
        named = re.sub(r" at 0x\w+", "", str(purpose))  # a function's address differs from run to run
        first = 10_000_000 + zlib.crc32(f"{self.seed} {named}".encode())
        return list(range(first, first + self.scaled(count)))


def require_empty(out: Path) -> None:
    """Refuse an `out` that holds anything but the checkpoints of a stopped run."""
    if out.exists() and not (out.is_dir() and all(entry.name == CHECKPOINTS for entry in out.iterdir())):
        raise GonadiaError(f"{out}: it is not an empty folder; choose another --out")


def require_train_extra() -> None:
    if not all(map(find_spec, ("torch", "timm"))):
        raise GonadiaError("this needs the extra `train`: in the checkout, run pip install '.[train]'")
