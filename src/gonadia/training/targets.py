"""Targets and losses for networks that find objects by their centres."""

import numpy as np
import torch
from torch.nn import functional

from gonadia.training.loop import Sample
from gonadia.training.networks import Maps


def centre_targets(
    side: int, stride: int, xy: np.ndarray, spread_px: np.ndarray, values: dict[str, np.ndarray]
) -> Sample:
    """Paint objects at `xy` (n, 2) onto maps with one value per `stride` pixels.

    `centre` is a Gaussian of `spread_px` per object. Each entry of `values` (n, channels) becomes a map
    that holds the nearest object's row.
    """
    n = side // stride
    centre = np.zeros((n, n), np.float32)
    owner = np.full((n, n), len(xy))
    for index, ((x, y), spread) in enumerate(zip((xy + 0.5) / stride - 0.5, spread_px / stride, strict=True)):
        reach = 2.5 * spread + 1
        x0, x1 = max(0, int(x - reach)), min(n, int(x + reach) + 1)
        y0, y1 = max(0, int(y - reach)), min(n, int(y + reach) + 1)
        if x1 <= x0 or y1 <= y0:
            continue
        squared = (np.arange(x0, x1) - x) ** 2 + (np.arange(y0, y1)[:, None] - y) ** 2
        # The pixel nearest to the centre reaches 1 however small the object is.
        bump = np.exp(-(squared - (x - round(x)) ** 2 - (y - round(y)) ** 2) / (2 * spread**2))
        wins = bump > centre[y0:y1, x0:x1]
        centre[y0:y1, x0:x1][wins] = bump[wins]
        owner[y0:y1, x0:x1][wins] = index
    maps = {
        name: np.vstack([rows, np.zeros(rows.shape[1])]).astype(np.float32)[owner].transpose(2, 0, 1)
        for name, rows in values.items()
    }
    return {"centre": centre[None], **maps}


def weighted_mean(loss: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    weight = weight.expand_as(loss)
    return (loss * weight).sum() / (weight.sum() + 1)


def map_loss(logits: torch.Tensor, truth: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Cross-entropy against soft targets, averaged with `weight`."""
    return weighted_mean(functional.binary_cross_entropy_with_logits(logits, truth, reduction="none"), weight)


def object_losses(output: Maps, truth: Maps) -> Maps:
    """Losses of the `centre`, `kind` and `size` maps.

    `known` says where centres are labelled. Rows of `kind` are one-hot, scaled by the object's weight,
    and all zero where the kind is unknown.
    """
    step = truth["centre"].shape[-1] // output["kind"].shape[-1]
    near, kind, size = (truth[name][..., ::step, ::step] for name in ("centre", "kind", "size"))
    near = near * (near > 0.3)
    surprise = -(kind * functional.log_softmax(output["kind"], 1)).sum(1, keepdim=True)
    return {
        "centre": 6 * map_loss(output["centre"], truth["centre"], truth["known"] * (1 + 2 * truth["centre"])),
        "kind": (surprise * near).sum() / ((kind.sum(1, keepdim=True) * near).sum() + 1),
        "size": weighted_mean((output["size"] - size).abs(), near),
    }
