"""Teach a nucleus network to give two scans of the same tissue the same nuclei."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gonadia.training.loop import Sample
from gonadia.training.network_specs import NetworkSpec
from gonadia.training.networks import Maps
from gonadia.training.nucleus_crops import COARSEST, NucleusField, stored_crop
from gonadia.training.targets import map_loss, object_losses, weighted_mean


class TwoScans(nn.Module):
    """Takes both scans as one image of twice the channels. All first scans come out before the second."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> Maps:
        return self.network(torch.cat(pixels.chunk(2, 1)).contiguous(memory_format=torch.channels_last))


def paired_crop(rng: np.random.Generator, spec: NetworkSpec, field: NucleusField) -> Sample:
    """One crop, nearly as it was scanned, and as another lab might have scanned it."""
    stored, targets = stored_crop(rng, field)
    scans = spec.vary(rng, stored, coarsest=1, restain=0.3), spec.vary(rng, stored, COARSEST, restain=0.65)
    return targets | {"pixels": np.concatenate(scans)}


def agreement_losses(output: Maps, truth: Maps) -> Maps:
    """Both scans learn the labels, where there are any, and each other's answer everywhere."""
    doubled = {name: torch.cat([target, target]) for name, target in truth.items()}
    losses = object_losses(output, doubled)
    if "foreign" in output:
        losses["foreign"] = 0.3 * map_loss(output["foreign"], doubled["foreign"], doubled["tissue_known"])
    centres, kinds = output["centre"].sigmoid().chunk(2), output["kind"].softmax(1).chunk(2)
    on_nuclei = torch.maximum(*centres).detach() ** 3
    counts = _soft_counts(output).chunk(2)
    return losses | {
        "same_centres": 25 * (centres[0] - centres[1]).square().mean(),
        "same_kinds": weighted_mean((kinds[0] - kinds[1]).square().sum(1, keepdim=True), on_nuclei),
        "same_counts": 0.5
        * ((counts[0] - counts[1]).square() / ((counts[0] + counts[1]).detach() + 3)).mean(),
    }


def _soft_counts(output: Maps) -> torch.Tensor:
    """The nuclei of each type in each crop, counted in a way that has a gradient.

    A softer scan lowers every peak a little. The other losses hardly mind that, but a count does.
    """
    centre = output["centre"]
    is_peak = centre == functional.max_pool2d(centre, 3, 1, 1)
    return (is_peak * (centre * 2.5).sigmoid() * (output["kind"] * 2).softmax(1)).sum((2, 3))
