"""The seeded, resumable training loop that every network shares."""

import math
import multiprocessing
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

from gonadia.paths import replacing
from gonadia.training.networks import Maps
from gonadia.training.run import Run

Sample = dict[str, np.ndarray]
Sampler = Callable[[np.random.Generator], Sample]
Losses = Callable[[Maps, Maps], Maps]  # from a network's maps and the targets, to each loss by its name


def training_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def use_half(device: str) -> bool:
    """16-bit arithmetic halves the time of plain convolutions on processors that have it."""
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixture(
    sources: Sequence[tuple[float, Sequence[Any]]], crop: Callable[[np.random.Generator, Any], Sample]
) -> Sampler:
    """Draw crops from several sources. Each is a share of the crops, and the fields to cut them from."""
    shares = np.array([share * bool(fields) for share, fields in sources])

    def sample(rng: np.random.Generator) -> Sample:
        fields = sources[rng.choice(len(sources), p=shares / shares.sum())][1]
        return crop(rng, fields[int(rng.integers(len(fields)))])

    return sample


@dataclass
class _Batches(Dataset):
    """Each step has a random stream of its own, so neither workers nor a resumed run change its crops."""

    sample: Sampler
    size: int
    seeds: list[int]

    def __getitem__(self, step: int) -> Maps:
        rng = np.random.default_rng([*self.seeds, step])
        crops = [self.sample(rng) for _ in range(self.size)]
        stacks = {key: np.stack([crop[key] for crop in crops], dtype=np.float32) for key in crops[0]}
        return {key: torch.from_numpy(stack) for key, stack in stacks.items()}

    def at(self, steps: range, workers: int) -> Iterable[Maps]:
        """The workers share the pictures by forking, so where there is no fork there are none."""
        if not workers or "fork" not in multiprocessing.get_all_start_methods():
            return map(self.__getitem__, steps)
        cv2.setNumThreads(0)  # its threads do not survive a fork
        unused = torch.Generator()  # or the loader draws from the one that new networks start from
        return DataLoader(
            self, None, sampler=steps, num_workers=workers, multiprocessing_context="fork", generator=unused
        )


def fit(
    run: Run,
    name: str,
    network: nn.Module,
    sample: Sampler,
    losses: Losses,
    steps: int,
    batch: int,
    rate: float,
    groups: list[dict[str, Any]] | None = None,
    half: bool = False,
    plain: Callable[..., torch.optim.Optimizer] | None = None,
    epoch: tuple[int, Callable[[], str]] | None = None,
) -> None:
    """Train `network` in place with AdamW and a cosine schedule, resuming from the checkpoint `name`.

    `sample` returns `pixels` (channels, height, width) and targets. `groups` are parameters, each with the
    `share` of the rate that it learns at. With `half`, the network computes in 16 bits. `plain` is another
    optimiser, which runs at a constant rate. `epoch` is a number of steps, and a check to run after them.
    """
    steps, device, done = run.scaled(steps), training_device(), 0
    every, check = epoch or (100 if steps > 1000 else 25, str)
    network.to(device).to(memory_format=torch.channels_last).train()  # type: ignore[call-overload, unused-ignore]
    groups = groups or [{"params": network.parameters(), "share": 1}]
    optimiser = plain(groups, rate) if plain else torch.optim.AdamW(groups, rate, weight_decay=0.02)
    if (checkpoint := run.checkpoints / f"{name}-seed{run.seed}-{steps}.pt").exists():
        weights, moments, done = torch.load(checkpoint, map_location=device)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
        run.say(f"{name}: resuming from step {done}")

    started, history = time.monotonic(), []
    batches = _Batches(sample, batch, [run.seed, steps]).at(range(done, steps), run.workers)
    for step, crops in enumerate(batches, done):
        torch.manual_seed(run.seed * steps + step)  # so that a resumed run drops out the same units
        truth = {key: own.to(device) for key, own in crops.items()}
        truth["pixels"] = truth["pixels"].contiguous(memory_format=torch.channels_last)
        with torch.autocast(device, torch.bfloat16, enabled=half):
            output = network(truth["pixels"])
        terms = losses({key: value.float() for key, value in output.items()}, truth)
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        if not plain:
            nn.utils.clip_grad_norm_(network.parameters(), 5)
            now = rate * min(1, (step + 1) / 50) * (0.505 + 0.495 * math.cos(math.pi * step / steps))
            for group in optimiser.param_groups:
                group["lr"] = now * group["share"]
        optimiser.step()
        history.append([term.item() for term in terms.values()])
        if (step + 1) % every == 0 or step + 1 == steps:
            means = [f"{key} {mean:.3f}" for key, mean in zip(terms, np.mean(history, 0), strict=True)]
            history, line = [], " ".join([*means, check()]).strip()
            with replacing(checkpoint) as scratch:
                torch.save((network.state_dict(), optimiser.state_dict(), step + 1), scratch)
            run.say(f"{name} {step + 1}/{steps} {time.monotonic() - started:.0f} s: {line}")
    network.eval()
