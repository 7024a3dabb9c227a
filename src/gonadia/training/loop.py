"""The seeded, resumable training loop that every network shares."""

import math
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from gonadia.paths import replacing
from gonadia.training.networks import Maps, UNet
from gonadia.training.run import Run

Sample = dict[str, np.ndarray]


def training_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def use_half(device: str) -> bool:
    """16-bit arithmetic halves the time of plain convolutions on processors that have it."""
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fit(
    run: Run,
    name: str,
    network: nn.Module,
    sample: Callable[[np.random.Generator], Sample],
    losses: Callable[[Maps, Maps], Maps],
    *,
    steps: int,
    batch: int,
    rate: float,
) -> None:
    """Train `network` in place with AdamW and a cosine schedule, resuming from the checkpoint `name`.

    `sample` returns `pixels` (channels, height, width) and targets. Each step has its own random
    stream, so a resumed run sees the same crops as an unbroken one.
    """
    steps = run.scaled(steps)
    device = training_device()
    half = isinstance(network, UNet) and use_half(device)  # depthwise layers gain nothing from it
    network.to(device).to(memory_format=torch.channels_last).train()  # type: ignore[call-overload, unused-ignore]
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.02)
    checkpoint = run.checkpoints / f"{name}-seed{run.seed}-{steps}.pt"
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]
        run.say(f"{name}: resuming from step {done}")

    started, history = time.monotonic(), []
    for step in range(done, steps):
        rng = np.random.default_rng([run.seed, steps, step])
        samples = [sample(rng) for _ in range(batch)]
        truth = {
            key: torch.from_numpy(np.stack([s[key] for s in samples])).float().to(device)
            for key in samples[0]
        }
        for group in optimiser.param_groups:
            group["lr"] = rate * min(1, (step + 1) / 50) * (0.505 + 0.495 * math.cos(math.pi * step / steps))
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
