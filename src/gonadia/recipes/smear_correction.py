"""The last phase of the smear network: learn from people's stages, and from crops of its known errors.

Neither has boxes, so they only bound the shares of the cell types. The boxed smears and the network as it was
teach the rest.
`smear_crops.csv` is model-labelled: squares in which an earlier network was wrong, with what they hold.
"""

from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from gonadia.images.files import read_rgb
from gonadia.recipes import datasets
from gonadia.smear.zoom import WORKING_WIDTH_PX
from gonadia.training.loop import Sample, Sampler, fit, mixture, training_device
from gonadia.training.network_specs import rescale
from gonadia.training.networks import Maps
from gonadia.training.run import Run
from gonadia.training.smear_cameras import camera_crop
from gonadia.training.smear_crops import FINE, SIDE, SmearField, stored_smear
from gonadia.training.targets import map_loss, object_losses, weighted_mean
from gonadia.training.tunable import Tunable

# Floors on the share of leukocytes and of other cells; and among those, of cornified and nucleated ones.
FLOORS = {
    "diestrus": (0.35, 0, 0, 0),
    "proestrus": (0, 0.9, 0, 0.55),
    "estrus": (0, 0.97, 0.85, 0),
    "leukocytes": (0.9, 0, 0, 0),
    "no-leukocytes": (0, 0.99, 0, 0),
    "cornified": (0, 0, 0.85, 0),
    "nucleated": (0, 0, 0, 0.75),
}
STAINED_ZOOM, UNSTAINED_ZOOM = 0.9, 0.42  # bring the two labs' pictures to the working zoom
MARGIN_PX = 50  # around a labelled square, at that zoom
TEACHERS_SAY = 0.15  # on the types, where there are floors
Labelled = tuple[SmearField, str, bool]  # with what it holds, and whether it is stained


def corrected(run: Run, start: bytes, familiar: Sampler) -> bytes:
    """`familiar` draws the crops that `start` learned from."""
    rows = datasets.staged_by_people(run.data).query("for_network")
    with (files("gonadia.recipes") / "smear_crops.csv").open() as file:
        squares = pd.read_csv(file)
    sources = [
        (0.1, [_labelled(run.data, name, str(stage)) for name in own.file])
        for (_, stage), own in rows.groupby(["source", "stage"])
    ] + [
        (
            0.1,
            [
                _labelled(run.data, row.file, row.holds, (row.x_px, row.y_px, row.side_px))
                for row in own.itertuples()
            ],
        )
        for _, own in squares.groupby("holds")
    ]
    bounded = mixture(sources, _bounded_crop)

    def sample(rng: np.random.Generator) -> Sample:
        if rng.random() < 0.4:
            return bounded(rng)
        return familiar(rng) | {"floors": np.zeros(4), "within": np.zeros((1, SIDE // 4, SIDE // 4))}

    torch.manual_seed(run.seed)
    network, losses = Tunable(start), partial(_losses, Tunable(start).to(training_device()))
    groups = network.groups()
    fit(run, "smear-corrected", network, sample, losses, steps=2000, batch=12, rate=6e-3, groups=groups)
    return network.exported()


def _labelled(data: Path, file: str, holds: str, square: tuple[int, int, int] | None = None) -> Labelled:
    """A fourth channel is 0 where the label holds, and 200 elsewhere."""
    is_stained = not file.startswith("wet/")
    zoom, stored = (
        STAINED_ZOOM if is_stained else UNSTAINED_ZOOM,
        stored_smear(read_rgb(data / "smear" / file)),
    )
    pixels = np.dstack([stored, np.full(stored.shape[:2], 200 if square else 0, np.uint8)])
    if square:
        (x, y, side), margin = square, round(MARGIN_PX / zoom)
        pixels[y : y + side, x : x + side, 3] = 0
        pixels = pixels[max(0, y - margin) : y + side + margin, max(0, x - margin) : x + side + margin]
    no_cells = np.zeros((0, 4))
    fine = None if is_stained else SmearField(rescale(pixels, zoom * FINE), no_cells)
    return SmearField(rescale(pixels, zoom), no_cells, fine), holds, is_stained


def _bounded_crop(rng: np.random.Generator, labelled: Labelled) -> Sample:
    field, holds, is_stained = labelled
    crop = camera_crop(rng, [field], is_stained=is_stained, shares=np.ones(3), too_close=0.05)
    return crop | {"floors": np.array(FLOORS[holds]), "within": crop["cover"][:1] * crop["shares"][0]}


def _losses(teacher: Tunable, output: Maps, truth: Maps) -> Maps:
    with torch.no_grad():
        answer = teacher(truth["pixels"].contiguous(memory_format=torch.channels_last))
    within, floors = truth["within"], truth["floors"]
    centre, say = answer["centre"].sigmoid(), 1 - (1 - TEACHERS_SAY) * within
    found, kinds = functional.max_pool2d(centre, 2) ** 2, output["kind"].softmax(1)
    # Where there are to be no leukocytes, what was taken for one is rather no cell than another type.
    is_false = within * (floors[:, 1] > 0.95)[:, None, None, None] * answer["kind"].softmax(1)[:, :1]
    centre = centre * (1 - 0.7 * functional.interpolate(is_false, scale_factor=2.0))
    surprise = functional.kl_div(output["kind"].log_softmax(1), answer["kind"].softmax(1), reduction="none")
    cell_areas = torch.tensor(0.57 * WORKING_WIDTH_PX**2 / 16).to(kinds)
    # In cells: a centre's peak covers about a third of the root of its cell's area.
    by_count = (kinds * found * (1 - is_false) * within).sum((2, 3)) * 3 / cell_areas.sqrt()
    by_area = (output["cover"].sigmoid() ** 2 * within).sum((2, 3)) / cell_areas
    return {
        "floors": 3 * (_shortfall(by_count, floors) + _shortfall(by_area, floors)),
        "boxes": 3 * object_losses(output, truth)["kind"],
        "centre": 18 * map_loss(output["centre"], centre, 1 + 2 * centre),
        "kind": 2 * weighted_mean(surprise.sum(1, keepdim=True) * say, found),
        "cover": 8 * map_loss(output["cover"], answer["cover"].sigmoid(), say.expand_as(answer["cover"])),
        "size": weighted_mean((output["size"] - answer["size"]).abs(), found),
    } | {
        name: weight * functional.smooth_l1_loss(output[name], answer[name], beta=0.2)
        for name, weight in {"zoom": 2, "defocus": 2, "foreign": 0.3, "unstained": 0.3}.items()
    }


def _shortfall(cells: torch.Tensor, floors: torch.Tensor) -> torch.Tensor:
    """`cells` is about the number of each type in each crop. A crop with few says little."""
    epithelial = cells[:, 1:].sum(1, keepdim=True)
    parts = torch.cat([cells[:, :1], epithelial, cells[:, 1:]], 1)
    wholes = torch.cat([cells[:, :1] + epithelial, epithelial], 1).repeat_interleave(2, 1)
    short = (floors.clamp(min=1e-4) / ((parts + 0.1) / (wholes + 0.1))).log().relu()
    return (short * (wholes.detach() / 8).clamp(max=1)).sum(1).mean()
