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
        return {
            key: torch.from_numpy(np.stack([crop[key] for crop in crops], dtype=np.float32))
            for key in crops[0]
        }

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
    losses: Callable[[Maps, Maps], Maps],
    *,
    steps: int,
    batch: int,
    rate: float,
    groups: list[dict[str, Any]] | None = None,
    half: bool = False,
) -> None:
    """Train `network` in place with AdamW and a cosine schedule, resuming from the checkpoint `name`.

    `sample` returns `pixels` (channels, height, width) and targets. `groups` are parameters, each with the
    `share` of the rate that it learns at. With `half`, the network computes in 16 bits.
    """
    steps = run.scaled(steps)
    device = training_device()
    network.to(device).to(memory_format=torch.channels_last).train()  # type: ignore[call-overload, unused-ignore]
    optimiser = torch.optim.AdamW(
        groups or [{"params": network.parameters(), "share": 1}], rate, weight_decay=0.02
    )
    checkpoint = run.checkpoints / f"{name}-seed{run.seed}-{steps}.pt"
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
        run.say(f"{name}: resuming from step {done}")

    started, history = time.monotonic(), []
    batches = _Batches(sample, batch, [run.seed, steps]).at(range(done, steps), run.workers)
    for step, crops in enumerate(batches, done):
        truth = {key: own.to(device) for key, own in crops.items()}
        now = rate * min(1, (step + 1) / 50) * (0.505 + 0.495 * math.cos(math.pi * step / steps))
        for group in optimiser.param_groups:
            group["lr"] = now * group["share"]
        with torch.autocast(device, torch.bfloat16, enabled=half):
            output = network(truth["pixels"].contiguous(memory_format=torch.channels_last))
        terms = losses({key: value.float() for key, value in output.items()}, truth)
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        history.append([term.item() for term in terms.values()])
        if (step + 1) % (100 if steps > 1000 else 25) == 0 or step + 1 == steps:
            means = " ".join(
                f"{key} {value:.3f}" for key, value in zip(terms, np.mean(history, 0), strict=True)
            )
            history.clear()
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "done": step + 1}
            with replacing(checkpoint) as scratch:
                torch.save(state, scratch)
            run.say(f"{name} {step + 1}/{steps} {time.monotonic() - started:.0f} s: {means}")
    network.eval()
