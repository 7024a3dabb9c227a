"""Teach a nucleus network to give two scans of the same tissue the same nuclei."""

from typing import Self

import numpy as np
import torch
from torch import nn

from gonadia.recipes.count_balance import CountBalance, soft_counts
from gonadia.training.loop import Sample
from gonadia.training.network_specs import NetworkSpec
from gonadia.training.networks import Maps
from gonadia.training.nucleus_crops import COARSEST, NucleusField, stored_crop
from gonadia.training.targets import map_loss, object_losses, weighted_mean


class TwoScans(nn.Module):
    """Takes both scans as one image of twice the channels. All first scans come out before the second."""

    def __init__(self, network: nn.Module, balance: CountBalance) -> None:
        super().__init__()
        self.network, self.balance = network, balance

    def train(self, mode: bool = True) -> Self:
        """A few crops of very different stains give poor statistics, so the normalisation stays as it is."""
        return super().train(False)

    def forward(self, pixels: torch.Tensor) -> Maps:
        return self.network(torch.cat(pixels.chunk(2, 1)).contiguous(memory_format=torch.channels_last))

    def losses(self, output: Maps, truth: Maps) -> Maps:
        return _agreement_losses(output, truth) | {"no_drift": self.balance(output, truth)}


def paired_crop(rng: np.random.Generator, spec: NetworkSpec, field: NucleusField) -> Sample:
    """One crop, nearly as it was scanned, and as another lab might have scanned it."""
    stored, targets = stored_crop(rng, field)
    scans = spec.vary(rng, stored, coarsest=1, restain=0.3), spec.vary(rng, stored, COARSEST, restain=0.65)
    return targets | {"pixels": np.concatenate(scans), "is_real": np.array(field.known is not None)}


def _agreement_losses(output: Maps, truth: Maps) -> Maps:
    """Both scans learn the labels, where there are any. The second also learns the first one's answer.

    If the first could move toward the second too, they would agree by finding no faint nuclei at all.
    """
    doubled = {name: torch.cat([target, target]) for name, target in truth.items()}
    losses = object_losses(output, doubled)
    first = {name: own.chunk(2)[0].detach() for name, own in output.items()}
    second = {name: own.chunk(2)[1] for name, own in output.items()}
    centre, counts = first["centre"].sigmoid(), soft_counts(first)
    surprise = -(first["kind"].softmax(1) * second["kind"].log_softmax(1)).sum(1, keepdim=True)
    return losses | {
        "same_centres": 3 * map_loss(second["centre"], centre, 1 + 2 * centre),
        "same_kinds": 0.5 * weighted_mean(surprise, centre**3),
        "same_counts": 0.15 * ((soft_counts(second) - counts).square() / (counts + 3)).mean(),
    }
