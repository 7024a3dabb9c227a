"""The one recipe of the testis networks: a small student learns from labels, and from a teacher's maps.

From nothing, the teacher is a large pretrained network that first learns the labels. That takes a GPU.
To fine-tune, the network as it was is the teacher. It keeps what no label shows, and two cores are enough.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from gonadia.recipes.large_teacher import LargeTeacher
from gonadia.training.loop import Sample, Sampler, fit, mixture, training_device, use_half
from gonadia.training.network_specs import NetworkSpec
from gonadia.training.networks import Maps, export
from gonadia.training.run import Run
from gonadia.training.tunable import Tunable

Crop = Callable[[np.random.Generator, Any], Sample]


@dataclass(frozen=True)
class Source:
    """Pictures of one kind. Where they `correct` the teacher, its answer gives way to their labels."""

    share: float
    fields: Sequence[Any]
    corrects: bool = False


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float


@dataclass(frozen=True)
class Lesson:
    """All that differs between the networks.

    A `crop` has `pixels` and targets. Where it has two scans, they follow each other as channels, and the
    teacher sees the first. The student's losses take its maps, the teacher's and the targets.
    """

    name: str
    spec: NetworkSpec
    sources: Callable[[Run], list[Source]]
    crop: Crop
    side_px: int
    maps: dict[str, int]
    student: Callable[[], nn.Module]
    label_losses: Callable[[Maps, Maps], Maps]
    student_losses: Callable[[Maps, Maps, Maps], Maps]
    teacher: Schedule
    from_nothing: Schedule
    fine_tuning: Schedule  # its rate is a share of each layer's weights


class _Scans(nn.Module):
    """Gives `network` the first `count` scans of each crop. All first scans come out before the second."""

    def __init__(self, network: nn.Module, channels: int, count: int) -> None:
        super().__init__()
        self.network, self.channels, self.count = network, channels, count

    def forward(self, pixels: torch.Tensor) -> Maps:
        scans = torch.cat(pixels.split(self.channels, 1)[: self.count])
        return self.network(scans.contiguous(memory_format=torch.channels_last))


def sampler(lesson: Lesson, run: Run) -> Sampler:
    def crop(rng: np.random.Generator, pair: tuple[Any, bool]) -> Sample:
        return lesson.crop(rng, pair[0]) | {"corrects": np.full((1, 1, 1), pair[1])}

    sources = lesson.sources(run)
    return mixture([(own.share, [(field, own.corrects) for field in own.fields]) for own in sources], crop)


def taught(lesson: Lesson, run: Run, sample: Sampler, start: bytes | None) -> bytes:
    """Return the student as ONNX. `start` is the network to fine-tune, if there is one."""
    torch.manual_seed(run.seed)
    device, channels = training_device(), lesson.spec.channels
    half = device == "cuda" or use_half(device)
    learn = partial(fit, run, sample=sample, half=half)
    if start:
        student: Any = Tunable(start)
        teacher, schedule, groups = _Scans(Tunable(start), channels, 1), lesson.fine_tuning, student.groups()
    else:
        large = LargeTeacher(lesson.side_px, lesson.maps)
        teacher, plan = _Scans(large, channels, 1), vars(lesson.teacher)
        learn(f"{lesson.name}-teacher", teacher, losses=lesson.label_losses, groups=large.groups(), **plan)
        student, schedule, groups = lesson.student(), lesson.from_nothing, None
    teacher.to(device).eval()

    def losses(output: Maps, truth: Maps) -> Maps:
        with torch.no_grad(), torch.autocast(device, torch.bfloat16, enabled=half):
            answers = teacher(truth["pixels"])
        return lesson.student_losses(output, {name: own.float() for name, own in answers.items()}, truth)

    learn(lesson.name, _Scans(student, channels, 2), losses=losses, groups=groups, **vars(schedule))
    return student.exported() if isinstance(student, Tunable) else export(student, channels)


def by_size(network: nn.Module) -> list[dict[str, Any]]:
    """With its normalisation folded in, a network's layers differ widely in size. Each moves by its own."""
    return [
        {"params": [own], "share": own.detach().square().mean().sqrt().item()} for own in network.parameters()
    ]
