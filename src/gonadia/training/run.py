"""What a retraining is given."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    """Settings of one retraining. `effort` scales every step count and simulated set; 1 is as shipped."""

    data: Path
    checkpoints: Path
    seed: int = 0
    effort: float = 1.0

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.effort))
