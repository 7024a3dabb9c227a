"""The one recipe of the testis networks: a small student learns from labels, and from a teacher's maps.

From nothing, the teacher is a large pretrained network that first learns the labels. That takes a GPU.
To fine-tune, the network as it was is the teacher. It keeps what no label shows, and two cores are enough.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_static
from torch import nn

from gonadia.recipes.architectures import LargeTeacher
from gonadia.training.loop import Losses, Sample, Sampler, fit, mixture, training_device, use_half
from gonadia.training.network_specs import NetworkSpec
from gonadia.training.networks import Maps, export
from gonadia.training.run import Run
from gonadia.training.tunable import Tunable


class Source(NamedTuple):
    """Pictures of one kind and their share of the crops. With `corrects`, labels overrule the teacher."""

    share: float
    fields: Sequence[Any]
    corrects: bool = False


@dataclass(frozen=True)
class Lesson:
    """How one testis network is trained. Each phase has the `steps`, `batch` and `rate` for `fit`."""

    name: str
    spec: NetworkSpec
    sources: Callable[[Run], list[Source]]
    crop: Callable[[np.random.Generator, Any], Sample]  # its `pixels` may be two scans, one after the other
    maps: dict[str, int]  # the channels of each
    student: Callable[[], nn.Module]
    label_losses: Losses
    student_losses: Callable[[Maps, Maps, Maps], Maps]  # of its maps, the teacher's, and the targets
    phases: dict[str, tuple[int, int, float]]

    def teach(self, run: Run, start: bytes | None) -> tuple[bytes, str]:
        """Return the student as ONNX, and how it was made, in words. `start` is a network to fine-tune."""
        sources = [
            (share, [(field, {"corrects": np.full((1, 1, 1), corrects)}) for field in fields])
            for share, fields, corrects in self.sources(run)
        ]
        sample = mixture(sources, lambda rng, own: self.crop(rng, own[0]) | own[1])
        device, channels = training_device(), self.spec.channels
        half = device == "cuda" or use_half(device)

        def learn(phase: str, network: nn.Module, losses: Losses, groups: Any = None) -> str:
            steps, batch, rate = self.phases[phase]
            fit(run, f"{self.name}-{phase}", network, sample, losses, steps, batch, rate, groups, half)
            return f"{run.scaled(steps):,} steps"

        def taught(teacher: nn.Module, output: Maps, truth: Maps) -> Maps:
            with torch.no_grad(), torch.autocast(device, torch.bfloat16, enabled=half):
                answers = teacher(truth["pixels"])
            return self.student_losses(output, {name: own.float() for name, own in answers.items()}, truth)

        torch.manual_seed(run.seed)
        if start:
            tuned, teacher = Tunable(start), _Scans(Tunable(start), channels, 1).to(device)
            steps = learn("tuning", _Scans(tuned, channels, 2), partial(taught, teacher), tuned.groups())
            network, how = tuned.exported(), f"Fine-tuned for {steps}, as its own teacher."
        else:
            student, teacher = self.student(), _Scans(large := LargeTeacher(self.maps), channels, 1)
            first = learn("teacher", teacher, self.label_losses, large.groups())
            steps = learn("student", _Scans(student, channels, 2), partial(taught, teacher))
            network = export(student, channels)
            how = f"Taught for {steps} by DINOv2-base, which had learned the labels for {first}."
        return _in_eight_bits(network, sample, run.seed) if "kind" in self.maps else network, how


class _Scans(nn.Module):
    """Gives `network` the first `count` scans of each crop. All first scans come out before the second."""

    def __init__(self, network: nn.Module, channels: int, count: int) -> None:
        super().__init__()
        self.network, self.channels, self.count = network, channels, count

    def forward(self, pixels: torch.Tensor) -> Maps:
        scans = torch.cat(pixels.split(self.channels, 1)[: self.count])
        return self.network(scans.contiguous(memory_format=torch.channels_last))


def _in_eight_bits(network: bytes, sample: Sampler, seed: int) -> bytes:
    """Round a nucleus network, which makes it a quarter of the size and about twice as fast.

    Some crops show the range of each layer. The last layers stay in floats, as a lab's labels refit them.
    """
    model, rng = onnx.load_from_string(network), np.random.default_rng(seed)
    scans = (scan for _ in range(24) for scan in np.split(sample(rng)["pixels"], 2))
    crops = ({"pixels": scan[None].astype(np.float32)} for scan in scans)
    outputs = {output.name for output in model.graph.output}
    for number, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}{number}"
    with TemporaryDirectory() as folder:
        quantize_static(
            model,
            path := Path(folder, "rounded.onnx"),
            SimpleNamespace(get_next=partial(next, crops, None)),
            per_channel=True,
            reduce_range=True,  # without it, sums overflow on processors that have only AVX2
            activation_type=QuantType.QUInt8,
            nodes_to_exclude=[node.name for node in model.graph.node if node.output[0] in outputs],
        )
        return path.read_bytes()
