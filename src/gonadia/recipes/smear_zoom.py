"""Refit the layer of the smear network that judges the zoom, on whole views."""

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch.nn import functional

from gonadia.recipes.smear_fields import Sets
from gonadia.training.networks import SmearNet
from gonadia.training.run import Run
from gonadia.training.smear_crops import smear_crop

VIEWS, SIDE = 4000, 288
LOG_ZOOMS = (-0.9, 1.3)
MOST_BLUR_PX = 2.5  # a softer view hides its zoom, and is left out


@torch.no_grad()
def refit_zoom(run: Run, network: SmearNet, sets: Sets) -> None:
    """One place tells little about the zoom, so training teaches it to guess that the zoom is nearly right.

    The mean of many such guesses is as timid, and a search then stops early. The layer is linear, so it
    can be fitted to the mean of its inputs instead.
    """
    rng, head = np.random.default_rng(run.seed), network.cpu().eval().field["zoom"]
    stained = sets["boxed"][::7] + sets["diestrus"] + sets["simulated"][::3]
    unstained = sets["simulated lavages"][::8] + sets["leukocytes"] + sets["heaps"] * 2
    inputs: list[torch.Tensor] = []
    means, weights, log_zooms = [], [], rng.uniform(*LOG_ZOOMS, run.scaled(VIEWS))
    with head.register_forward_pre_hook(lambda _, given: inputs.append(given[0])):
        for log_zoom in log_zooms:
            fields = stained if rng.random() < 0.8 else unstained
            view = smear_crop(rng, [fields[rng.integers(len(fields))]], np.exp(log_zoom), 0.3, SIDE)
            cover = network(torch.from_numpy(view["pixels"][None]).float())["cover"]
            occupied = functional.avg_pool2d(cover.amax(1).sigmoid(), 4) ** 2
            means.append(((inputs.pop()[0] * occupied).sum((1, 2)) / (occupied.sum() + 1e-6)).numpy())
            is_sharp = view["defocus"].item() < np.log1p(MOST_BLUR_PX)
            weights.append(is_sharp * min(1, occupied.sum().item() / 20))
    fitted = Ridge(alpha=1).fit(means, log_zooms, weights)
    weight, bias = torch.tensor(fitted.coef_).reshape(1, -1, 1, 1), torch.tensor([fitted.intercept_])
    head.load_state_dict({"weight": weight, "bias": bias})
