"""Carry a U-Net from one phase of its training to the next, as an ONNX file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from gonadia.recipes.unfolding import load_unfolded
from gonadia.training.loop import Sample
from gonadia.training.networks import UNet, export

FILTER_NORM = 2.0  # about that of a trained layer, so that a learning rate means what it did


Field = TypeVar("Field")
Sampler = Callable[[np.random.Generator], Sample]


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
    rng = np.random.default_rng(seed)
    return np.stack([sample(rng)["pixels"] for _ in range(24)])


def as_onnx(network: nn.Module, channels: int) -> bytes:
    with TemporaryDirectory() as folder:
        export(network, channels, Path(folder, "network.onnx"))
        return Path(folder, "network.onnx").read_bytes()


def resume_from(network: UNet, exported: bytes, inputs: np.ndarray) -> None:
    """Make `network` compute what `exported` does. `inputs` is a batch of typical crops."""
    load_unfolded(network.cpu(), exported, torch.from_numpy(inputs).float(), FILTER_NORM)
