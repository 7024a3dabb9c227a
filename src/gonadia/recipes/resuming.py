"""Carry a U-Net from one phase of its training to the next, as an ONNX file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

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
    """Make `network` compute what `exported` does. A head that the file lacks stays as it is.

    Exporting folded the batch normalisation into the layers. It is put back with the mean and spread
    that each layer has on `inputs`, a batch of typical crops.
    """
    graph = onnx.load_from_string(exported).graph
    tensors = {own.name: torch.tensor(numpy_helper.to_array(own)) for own in graph.initializer}
    layers = {node.output[0]: node.input[1:] for node in graph.node if node.op_type == "Conv"}
    for name, head in network.heads.items():
        if name in layers:
            weight, bias = (tensors[key] for key in layers.pop(name))
            head.load_state_dict({"weight": weight, "bias": bias})
    in_order = iter(layers.values())

    def load(block: nn.Module, given: tuple[torch.Tensor, ...]) -> None:
        conv, norm, _ = block.children()
        assert isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        weight, bias = (tensors[key] for key in next(in_order))
        scale = weight.flatten(1).norm(dim=1).clamp(min=1e-6) / FILTER_NORM
        conv.weight.copy_(weight / scale[:, None, None, None])
        variance, mean = torch.var_mean(conv(given[0]), (0, 2, 3))
        state = {"weight": scale * (variance + norm.eps).sqrt(), "bias": bias + scale * mean}
        norm.load_state_dict(state | {"running_mean": mean, "running_var": variance}, strict=False)

    # The file lists its layers in the order in which they run.
    blocks = [own for own in network.modules() if isinstance(own, nn.Sequential) and len(own) == 3]
    hooks = [block.register_forward_pre_hook(load) for block in blocks]
    with torch.no_grad():
        network.cpu().eval()(torch.from_numpy(inputs).float())
    for hook in hooks:
        hook.remove()
