"""Draw training crops from several sources of pictures."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from gonadia.training.loop import Sample, Sampler

Field = TypeVar("Field")


def mixture(
    sources: Sequence[tuple[float, Sequence[Field]]], crop: Callable[[np.random.Generator, Field], Sample]
) -> Sampler:
    """Crops from each source's fields, in proportion to its share."""
    shares = np.array([share * bool(fields) for share, fields in sources])

    def sample(rng: np.random.Generator) -> Sample:
        fields = sources[rng.choice(len(sources), p=shares / shares.sum())][1]
        return crop(rng, fields[int(rng.integers(len(fields)))])

    return sample


def examples(sample: Sampler, seed: int) -> np.ndarray:
    """The pixels of a batch of typical crops."""
    rng = np.random.default_rng(seed)
    return np.stack([sample(rng)["pixels"] for _ in range(24)])
