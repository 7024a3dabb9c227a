"""Fine-tune a network from its ONNX file, so that training needs nothing but a model folder."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn
from torch.nn import functional

from gonadia.errors import GonadiaError
from gonadia.models.graph import HIDDEN, in_floats, with_features
from gonadia.training.loop import Losses, Sample, Sampler, fit
from gonadia.training.networks import Maps
from gonadia.training.run import Run
from gonadia.training.targets import weighted_mean

RATE = 4e-4
BATCH = 8
# Each takes the attributes that a node is `given`, and then its inputs.
_OPERATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "Conv": lambda given, x, weight, bias=None: functional.conv2d(
        x, weight, bias, given["strides"], given["pads"][:2], given["dilations"], given["group"]
    ),
    "MaxPool": lambda given, x: functional.max_pool2d(
        x, given["kernel_shape"], given["strides"], given["pads"][:2]
    ),
    "Relu": lambda _, x: x.relu(),
    "HardSwish": lambda _, x: functional.hardswish(x),
    "Add": lambda _, x, y: x + y,
    "Sub": lambda _, x, y: x - y,
    "Mul": lambda _, x, y: x * y,
    "Div": lambda _, x, y: x / y,
    "Slice": lambda _, x, starts, ends, axes, steps=None: x.narrow(axes[0], starts[0], ends[0] - starts[0]),
    "Identity": lambda _, x: x,
    "Concat": lambda given, *parts: torch.cat(parts, given["axis"]),
    "Resize": lambda given, x, scales: functional.interpolate(
        x, scale_factor=scales[2:], mode="bilinear" if given["mode"] == b"linear" else "nearest"
    ),
    "DepthToSpace": lambda given, x: functional.pixel_shuffle(x, given["blocksize"]),
}


class Tunable(nn.Module):
    """An ONNX graph as a module. Its batch normalisation is folded in, and so stays as it was."""

    def __init__(self, network: bytes) -> None:
        super().__init__()
        self._model = in_floats(onnx.load_from_string(network))
        graph = self._model.graph
        self.weights = nn.ParameterList(torch.tensor(numpy_helper.to_array(own)) for own in graph.initializer)
        self._constants: dict[str, Any] = {}
        self._nodes = []
        for node in graph.node:
            attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
            if node.op_type == "Constant":
                self._constants[node.output[0]] = numpy_helper.to_array(attributes["value"]).tolist()
            elif node.op_type in _OPERATIONS:
                self._nodes.append((node.op_type, attributes, list(filter(None, node.input)), node.output[0]))
            else:
                raise GonadiaError(f"this network cannot be fine-tuned: it uses the operation {node.op_type}")

    def forward(self, pixels: torch.Tensor) -> Maps:
        graph = self._model.graph
        values = {"pixels": pixels, **self._constants}
        values |= {item.name: weight for item, weight in zip(graph.initializer, self.weights, strict=True)}
        for operation, attributes, inputs, output in self._nodes:
            values[output] = _OPERATIONS[operation](attributes, *(values[name] for name in inputs))
        return {output.name: values[output.name] for output in graph.output}

    def groups(self) -> list[dict[str, Any]]:
        """The layers' weights differ widely in size, so each learns at a rate in proportion to its own."""
        return [{"params": [own], "share": own.square().mean().sqrt().item()} for own in self.weights]

    def exported(self) -> bytes:
        for tensor, weight in zip(self._model.graph.initializer, self.weights, strict=True):
            tensor.CopyFrom(numpy_helper.from_array(weight.contiguous().numpy(force=True), tensor.name))
        return self._model.SerializeToString()


def tuned(run: Run, name: str, network: bytes, sample: Sampler, losses: Losses, steps: int) -> bytes:
    """Return `network` after it has learned from a lab's crops."""
    fit(run, name, module := Tunable(network), sample, losses, steps=steps, batch=BATCH, rate=RATE)
    return module.exported()


def tuned_to_stages(run: Run, network: bytes, sample: Sampler, steps: int) -> bytes:
    """Teach the hidden layers of `network` to tell stages apart, with a penalty for changing its own maps.

    A crop's `stage` is one-hot, or all zero if it has none. It is read at the cells that lie `within`.
    """
    staging = _Staging(network, sample(np.random.default_rng(0)))
    fit(run, "stages", staging, sample, _staging_losses, steps=steps, batch=BATCH, rate=RATE)
    return staging.tuned.exported()


class _Staging(nn.Module):
    def __init__(self, network: bytes, crop: Sample) -> None:
        super().__init__()
        self.tuned = Tunable(with_features(network))
        self.start = Tunable(with_features(network, False)).requires_grad_(False)
        maps, stages = self.tuned(torch.zeros(1, *crop["pixels"].shape)), len(crop["stage"])
        self.heads = nn.ModuleDict({n: nn.Conv2d(maps[n].shape[1], stages, 1) for n in HIDDEN if n in maps})
        for weight in self.heads.parameters():
            nn.init.zeros_(weight)

    def forward(self, pixels: torch.Tensor) -> Maps:
        maps, start = self.tuned(pixels), self.start(pixels)
        size = start["centre"].shape[2:]
        # The heads start from zero, so the factor lets them learn faster than the layers below.
        stage = sum(functional.interpolate(20 * head(maps[name]), size) for name, head in self.heads.items())
        drift = sum(functional.smooth_l1_loss(maps[name], start[name]) for name in start)
        return {"stage": stage, "drift": drift, "centre": start["centre"]}


def _staging_losses(output: Maps, truth: Maps) -> Maps:
    weights = truth["within"] * (output["centre"].sigmoid() + 0.02)
    scores = (output["stage"] * weights).sum((2, 3)) / (weights.sum((2, 3)) + 1e-6)
    surprise = -(truth["stage"] * scores.log_softmax(1)).sum(1)
    return {"stage": weighted_mean(surprise, truth["stage"].sum(1)), "drift": 2 * output["drift"]}
