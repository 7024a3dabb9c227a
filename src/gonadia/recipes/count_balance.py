"""Keep a softer, paler or noisier scan from shifting the count of any cell type."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from gonadia.training.networks import Maps

SCALES_PX = (1, 3, 7, 21)
FOUND_LOGIT = -0.3
PRICE_STEP, HIGHEST_PRICE = 3e-5, 0.014
MEMORY = 0.99


class CountBalance(nn.Module):
    """A loss that puts a price on each type of nucleus, until two scans have as many on average.

    One crop's counts are too noisy to show a drift of 10%, but hundreds do. So the prices are Lagrange
    multipliers that move slowly, one for each type and each way in which two scans differ. Real and
    simulated tissue drift differently, and have their own.
    """

    prices: torch.Tensor
    usual_counts: torch.Tensor
    usual_squares: torch.Tensor

    def __init__(self, channels: int, types: int) -> None:
        super().__init__()
        measures = len(_optics(torch.ones(1, channels, 32, 32))[0])
        self.register_buffer("prices", torch.zeros(2, measures, types))
        self.register_buffer("usual_counts", torch.full((types,), 5.0))
        self.register_buffer("usual_squares", torch.full((measures,), 0.2))

    def forward(self, output: Maps, truth: Maps) -> torch.Tensor:
        """`output` has all first scans, and then all second ones."""
        first, second = (_optics(scan) for scan in truth["pixels"].chunk(2, 1))
        self.usual_squares.lerp_((second - first).square().mean(0), 1 - MEMORY)
        change = ((second - first) / self.usual_squares.sqrt()).clamp(-2.5, 2.5)
        group = truth["is_real"].long()
        with torch.no_grad():
            before, after = _counts(output).chunk(2)
            self.usual_counts.lerp_(before.mean(0), 1 - MEMORY)
            drift = (after - before) / (self.usual_counts + 0.5)
            self.prices.index_add_(0, group, PRICE_STEP * change[:, :, None] * drift[:, None])
            self.prices.clamp_(-HIGHEST_PRICE / 2, HIGHEST_PRICE / 2)
        price = (change[:, :, None] * self.prices[group]).sum(1).clamp(-HIGHEST_PRICE, HIGHEST_PRICE)
        before, after = soft_counts(output).chunk(2)
        return (price * (after - before)).sum()


def soft_counts(output: Maps) -> torch.Tensor:
    """The nuclei of each type in each crop, counted in a way that has a gradient."""
    found = ((output["centre"] - FOUND_LOGIT) * 2.5).sigmoid() * _is_peak(output["centre"])
    return (found * (output["kind"] * 2).softmax(1)).sum((2, 3))


def _counts(output: Maps) -> torch.Tensor:
    found = (output["centre"] > FOUND_LOGIT) & _is_peak(output["centre"])
    return (found & (output["kind"] == output["kind"].amax(1, keepdim=True))).sum((2, 3)).float()


def _is_peak(centre: torch.Tensor) -> torch.Tensor:
    return centre == functional.max_pool2d(centre, 3, 1, 1)


def _optics(pixels: torch.Tensor) -> torch.Tensor:
    """Each crop's brightness, and the logarithm of its contrast at each scale, in grey and in colour."""
    planes = pixels.mean(1, keepdim=True)
    if pixels.shape[1] == 3:
        planes = torch.cat([planes, pixels[:, :1] - pixels[:, 1:2]], 1)
    smooth = [_box_blurred(planes, side) for side in SCALES_PX]
    bands = [(fine - coarse).abs().mean((2, 3)) for fine, coarse in pairwise(smooth)]
    return torch.cat([3 * planes.mean((2, 3)), *((band + 0.003).log() for band in bands)], 1)


def _box_blurred(planes: torch.Tensor, side: int) -> torch.Tensor:
    for size in ((side, 1), (1, side)):
        planes = functional.avg_pool2d(planes, size, 1, (size[0] // 2, size[1] // 2), count_include_pad=False)
    return planes
