"""The seeded, resumable training loop that every network shares."""

import math
import multiprocessing
import time
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

from gonadia.paths import replacing
from gonadia.training.networks import Maps
from gonadia.training.run import Run

Sample = dict[str, np.ndarray]
Sampler = Callable[[np.random.Generator], Sample]
Losses = Callable[[Maps, Maps], Maps]  # from a network's maps and the targets, to each loss by its name
Rank = tuple[bool, float]  # whether a network is good enough, and its score on held-out images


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


def _batches(sample: Sampler, size: int, seeds: list[int], steps: range, workers: int) -> Iterable[Maps]:
    """Each step has a random stream of its own, so neither workers nor a resumed run change its crops."""

    def batch(step: Any) -> Maps:
        rng = np.random.default_rng([*seeds, step])
        crops = [sample(rng) for _ in range(size)]
        return {key: torch.from_numpy(np.stack([own[key] for own in crops], dtype="f4")) for key in crops[0]}

    if not workers or "fork" not in multiprocessing.get_all_start_methods():  # they share pictures by forking
        return map(batch, steps)
    cv2.setNumThreads(0)  # its threads do not survive a fork
    unused = torch.Generator()  # or the loader draws from the one that new networks start from
    options: dict[str, Any] = {"dataset": steps, "multiprocessing_context": "fork", "generator": unused}
    return DataLoader(batch_size=None, collate_fn=batch, num_workers=workers, **options)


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
    epoch: tuple[int, Callable[[], Rank]] | None = None,
) -> Rank:
    """Train `network` in place with AdamW and a cosine schedule, resuming from the checkpoint `name`.

    `sample` returns `pixels` (channels, height, width) and targets. `groups` are parameters, each with the
    `share` of the rate that it learns at. With `half`, the network computes in 16 bits. `plain` is another
    optimiser, which runs at a constant rate. `epoch` is a number of steps, and a function that ranks the
    network after them. The network then ends with its best weights, and their rank is returned.
    """
    steps, device, done = run.scaled(steps), training_device(), 0
    every, ranked = epoch or (100 if steps > 1000 else 25, None)
    best_rank, best_weights = (False, -1.0), None
    network.to(device).to(memory_format=torch.channels_last).train()  # type: ignore[call-overload, unused-ignore]
    groups = groups or [{"params": network.parameters(), "share": 1}]
    optimiser = plain(groups, rate) if plain else torch.optim.AdamW(groups, rate, weight_decay=0.02)
    if (checkpoint := run.checkpoints / f"{name}-seed{run.seed}-{steps}.pt").exists():
        weights, moments, done, best_rank, best_weights = torch.load(checkpoint, map_location=device)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
        run.say(f"{name}: resuming from step {done}")

    started, history = time.monotonic(), []
    batches = _batches(sample, batch, [run.seed, steps], range(done, steps), run.workers)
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
            means, history = dict(zip(terms, np.mean(history, 0), strict=True)), []
            if ranked:
                _, means["validation"] = rank = ranked()
                if rank >= best_rank:  # few validation images often tie, and then the later weights win
                    best_rank, best_weights = rank, deepcopy(network.state_dict())
            state = network.state_dict(), optimiser.state_dict(), step + 1, best_rank, best_weights
            with replacing(checkpoint) as scratch:
                torch.save(state, scratch)
            line = " ".join(f"{key} {mean:.3f}" for key, mean in means.items())
            run.say(f"{name} {step + 1}/{steps} {time.monotonic() - started:.0f} s: {line}")
    if best_weights:
        network.load_state_dict(best_weights)
    network.eval()
    return best_rank
