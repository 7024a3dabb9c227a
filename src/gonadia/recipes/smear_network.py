"""Train the network that finds and types the cells of a smear: its phases, and what each learns from."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from gonadia.models.network import Network
from gonadia.recipes.lavages import self_labelled
from gonadia.recipes.smear_fields import Sets, smear_sets, with_known_shares
from gonadia.recipes.smear_losses import correcting, from_labels
from gonadia.recipes.smear_zoom import refit_zoom
from gonadia.training.loop import Sample, fit, mixture, training_device
from gonadia.training.networks import Maps, SmearNet, export
from gonadia.training.run import Run
from gonadia.training.smear_crops import random_zoom, smear_crop
from gonadia.training.tunable import Tunable

STAINED, CAMERAS, SELF_TAUGHT, CORRECTED = range(4)
# The percent of the crops that each set gives, in each of those four mixes. A plus lays sets over each other.
MIXES = {
    "other tissue": (8, 6, 6, 3.6),
    "sections": (1, 2.5, 2.5, 1.5),
    "static": (1.5, 1.5, 1.5, 0.9),
    "simulated": (12.5, 7, 7, 4.2),
    "boxed": (67, 38, 35, 22.8),
    "boxed + boxed": (10, 7, 7, 4.2),
    "diestrus": (0, 2, 2, 1),
    "diestrus + diestrus": (0, 1.5, 1.5, 1),
    "diestrus + diestrus + diestrus": (0, 1.5, 1.5, 1),
    "simulated lavages": (0, 23, 11, 13.8),
    "lavages": (0, 10, 8, 0),
    "unlabelled lavages": (0, 0, 0, 6),
    "metestrus": (0, 0, 5, 0),
    "metestrus + heaps": (0, 0, 2, 0),
    "heaps": (0, 0, 5, 0),
    "heaps + heaps": (0, 0, 2, 0),
    "leukocytes": (0, 0, 3, 0),
    "known shares": (0, 0, 0, 40),
}
# Seen too close, crowded leukocytes are easily taken for epithelial cells at the right zoom.
TOO_CLOSE, USUALLY_TOO_CLOSE = {"diestrus": 0.55, "known shares": 0.05}, 0.16


@dataclass(frozen=True)
class Phase:
    name: str
    mix: int
    steps: int
    batch: int
    rate: float
    losses: Callable[..., Maps] = from_labels
    coarse: float = 0.4  # the chance of a camera with few pixels

    def learn(
        self, run: Run, sets: Sets, network: nn.Module, teacher: nn.Module | None, groups: Any = None
    ) -> None:
        def crop(rng: np.random.Generator, names: list[str]) -> Sample:
            fields = [sets[name][rng.integers(len(sets[name]))] for name in names]
            zoom = random_zoom(rng, TOO_CLOSE.get(names[0], USUALLY_TOO_CLOSE))
            return smear_crop(rng, fields, zoom, self.coarse)

        sample = mixture([(own[self.mix], [names.split(" + ")]) for names, own in MIXES.items()], crop)
        losses = partial(self.losses, teacher and teacher.requires_grad_(False).to(training_device()))
        fit(run, f"smear-{self.name}", network, sample, losses, self.steps, self.batch, self.rate, groups)


PHASES = [
    Phase("stained", STAINED, 6100, 16, 2.5e-3, coarse=0),
    Phase("cameras", CAMERAS, 2400, 16, 2e-3),
    Phase("self-taught", SELF_TAUGHT, 3600, 16, 1.5e-3),
    Phase("self-taught-again", SELF_TAUGHT, 5000, 16, 1.5e-3),
]
LAST_PHASE = Phase("corrected", CORRECTED, 2000, 12, 6e-3, correcting)


def smear_network(run: Run) -> bytes:
    """Take a new network through the `PHASES`. A copy from the end of the first teaches in the others."""
    torch.manual_seed(run.seed)
    sets, network, teacher = smear_sets(run), SmearNet(), None
    for phase in PHASES:
        if phase.mix == SELF_TAUGHT:
            sets |= self_labelled(run, Network(export(network, 3)))
        phase.learn(run, sets, network, teacher)
        teacher = teacher or deepcopy(network)
        if phase.mix == SELF_TAUGHT:
            refit_zoom(run, network, sets)
    return export(network, 3)


def corrected(run: Run, start: bytes) -> bytes:
    """Fine-tune `start` on people's stages, and on crops of its known errors. It is its own teacher."""
    # A few simulated pictures are enough to remind it of what it knows.
    sets = smear_sets(replace(run, effort=0.3 * run.effort)) | {"known shares": with_known_shares(run.data)}
    LAST_PHASE.learn(run, sets, network := Tunable(start), Tunable(start), network.groups())
    return network.exported()
