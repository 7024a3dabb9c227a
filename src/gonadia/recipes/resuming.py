"""Carry a network from one phase of its training to the next, as an ONNX file."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

from gonadia.recipes.unfolding import load_unfolded
from gonadia.training.networks import export

FILTER_NORM = 2.0  # about that of a trained layer, so that a learning rate means what it did


def as_onnx(network: nn.Module, channels: int) -> bytes:
    with TemporaryDirectory() as folder:
        export(network, channels, Path(folder, "network.onnx"))
        return Path(folder, "network.onnx").read_bytes()


def resume_from(
    network: nn.Module, exported: bytes, inputs: np.ndarray, filter_norm: float = FILTER_NORM
) -> None:
    """Make `network` compute what `exported` does. `inputs` is a batch of typical crops."""
    load_unfolded(network.cpu(), exported, torch.from_numpy(inputs).float(), filter_norm)
