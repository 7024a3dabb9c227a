"""Refit the layer of the smear network that judges the zoom, on whole views."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch.nn import functional

from gonadia.simulate.noise import blur
from gonadia.training import augment
from gonadia.training.network_specs import rescale
from gonadia.training.networks import SmearNet
from gonadia.training.run import Run
from gonadia.training.smear_cameras import COARSEST, photographed
from gonadia.training.smear_crops import FINE, SmearField

VIEWS, SIDE = 4000, 288
LOG_ZOOMS = (-0.9, 1.3)


@torch.no_grad()
def refit_zoom(
    run: Run, network: SmearNet, stained: Sequence[SmearField], unstained: Sequence[SmearField]
) -> None:
    """One place tells little about the zoom, so training teaches it to guess that the zoom is nearly right.

    The mean of many such guesses is as timid, and a search then stops early. The layer is linear, so it
    can be fitted to the mean of its inputs instead.
    """
    rng, head = np.random.default_rng(run.seed), network.cpu().eval().field["zoom"]
    inputs: list[torch.Tensor] = []
    means, weights, log_zooms = [], [], rng.uniform(*LOG_ZOOMS, run.scaled(VIEWS))
    with head.register_forward_pre_hook(lambda _, given: inputs.append(given[0])):
        for log_zoom in log_zooms:
            is_stained = rng.random() < 0.8
            fields = stained if is_stained else unstained
            pixels = _view(rng, fields[int(rng.integers(len(fields)))], float(np.exp(log_zoom)), is_stained)
            cover = network(torch.from_numpy(augment.channels_first(pixels)[None]).float())["cover"]
            occupied = functional.avg_pool2d(cover.amax(1).sigmoid(), 4) ** 2
            means.append(((inputs.pop()[0] * occupied).sum((1, 2)) / (occupied.sum() + 1e-6)).numpy())
            weights.append(min(1, occupied.sum().item() / 20))
    fitted = Ridge(alpha=1).fit(means, log_zooms, weights)
    weight, bias = torch.tensor(fitted.coef_).reshape(1, -1, 1, 1), torch.tensor([fitted.intercept_])
    head.load_state_dict({"weight": weight, "bias": bias})


def _view(rng: np.random.Generator, field: SmearField, zoom: float, is_stained: bool) -> np.ndarray:
    """Up to `SIDE` pixels of `field` at `zoom` times the working zoom, as any camera might take them."""
    source, factor = (field.fine, zoom / FINE) if field.fine and zoom > 1.1 else (field, zoom)
    extent = np.array(source.pixels.shape[1::-1])
    size = np.minimum(extent, round(SIDE / factor))
    centre = source.cells[rng.integers(len(source.cells)), 1:3] if len(source.cells) else extent / 2
    left, top = (centre - size / 2).clip(0, extent - size).astype(int)
    pixels = rescale(source.pixels[top : top + size[1], left : left + size[0]], factor) / np.float32(200)
    if is_stained and rng.random() < 0.5:
        pixels = augment.soil(rng, pixels)
    pixels = blur(augment.restain(rng, pixels, 0.7), rng.uniform(0, 2.5) * zoom * (rng.random() < 0.1))
    detail = min(zoom, COARSEST ** rng.random() if rng.random() < 0.3 else np.inf)
    pixels = photographed(rng, pixels, zoom / detail)
    return np.pad(pixels, [*((0, -side % 32) for side in pixels.shape[:2]), (0, 0)], constant_values=1)
