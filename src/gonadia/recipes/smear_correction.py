"""The last phase of the smear network: learn from people's stages, and from crops of its known errors.

These pictures have no boxes, so they only set floors on the shares of the cell types. The boxed smears teach
the rest, with what the network found in each crop before it was blurred and compressed.
`smear_crops.csv` is model-labelled: squares in which an earlier network was wrong, with what they hold.
"""

from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.recipes import datasets
from gonadia.recipes.lavages import LEUKOCYTE_RADIUS_PX, MOSTLY, sprinkled, training_lavages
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
UNSTAINED_SAY = 3  # of the floors: no real boxes show unstained cells
READABLE = np.log1p(4)  # the blur up to which a crop must still show its cells


@dataclass(frozen=True)
class Labelled:
    """The fourth channel of `field` is 0 where the label `holds` is true, and 200 elsewhere."""

    field: SmearField
    holds: str
    is_stained: bool


def corrected(run: Run, start: bytes, familiar: Sampler) -> bytes:
    """`familiar` draws the crops that `start` learned from."""
    bounded = mixture(_sources(run, Network(start)), _bounded_crop)

    def sample(rng: np.random.Generator) -> Sample:
        no_floors = {"floors": np.zeros(4), "within": np.zeros((1, SIDE // 4, SIDE // 4))}
        crop = bounded(rng) if rng.random() < 0.5 else familiar(rng) | no_floors
        return crop if crop["defocus"] < READABLE else crop | {"sharp": crop["pixels"]}

    torch.manual_seed(run.seed)
    network, losses = Tunable(start), partial(_losses, Tunable(start).to(training_device()))
    groups = network.groups()
    fit(run, "smear-corrected", network, sample, losses, steps=4000, batch=12, rate=7e-3, groups=groups)
    return network.exported()


def _sources(run: Run, start: Network) -> list[tuple[float, list[Labelled]]]:
    """Each kind of label is drawn equally often. Metestrus is drawn more, since few pictures show it."""
    lavages = datasets.lavage_training_rows(run.data).query("leukocytes < 4").assign(source="shares")
    lavages["stage"] = np.where(lavages.cornified >= 80, "estrus", "no-leukocytes")
    staged = pd.concat([datasets.staged_by_people(run.data), lavages]).query("for_network")
    sources = [
        [_labelled(run.data, name, str(stage)) for name in own.file]
        for (_, stage), own in staged.groupby(["source", "stage"])
    ]
    heaps = [own for source in sources for own in source if not own.is_stained and own.holds != "diestrus"]
    carpets = [own.self_labelled(start) for own in training_lavages(run.data) if own.shares[0] >= MOSTLY]
    rng = np.random.default_rng(run.seed)
    metestrus = [_with_leukocytes(rng, heap, carpets[rng.integers(len(carpets))]) for heap in heaps * 6]
    with (files("gonadia.recipes") / "smear_crops.csv").open() as file:
        squares = pd.read_csv(file)
    sources += [
        [
            _labelled(run.data, row.file, row.holds, (row.x_px, row.y_px, row.side_px))
            for row in own.itertuples()
        ]
        for _, own in squares.groupby("holds")
    ]
    return [(1, source) for source in sources] + [(3, metestrus)]


def _labelled(data: Path, file: str, holds: str, square: tuple[int, int, int] | None = None) -> Labelled:
    is_stained = not file.startswith("wet/")
    zoom = STAINED_ZOOM if is_stained else UNSTAINED_ZOOM
    stored = stored_smear(read_rgb(data / "smear" / file))
    pixels = np.dstack([stored, np.full(stored.shape[:2], 200 if square else 0, np.uint8)])
    if square:
        (x, y, side), margin = square, round(MARGIN_PX / zoom)
        pixels[y : y + side, x : x + side, 3] = 0
        pixels = pixels[max(0, y - margin) : y + side + margin, max(0, x - margin) : x + side + margin]
    no_cells = np.zeros((0, 4))
    fine = None if is_stained else SmearField(rescale(pixels, zoom * FINE), no_cells)
    return Labelled(SmearField(rescale(pixels, zoom), no_cells, fine), holds, is_stained)


def _with_leukocytes(rng: np.random.Generator, heap: Labelled, carpet: SmearField) -> Labelled:
    """Lay leukocytes on `heap`. They are its only boxed cells, and its label still holds between them."""
    field = sprinkled(rng, SmearField(heap.field.pixels[..., :3], heap.field.cells), carpet)
    excepted = np.zeros(field.pixels.shape[:2], np.uint8)
    for centre in field.cells[:, 1:3].round().astype(int).tolist():
        cv2.circle(excepted, centre, 2 * LEUKOCYTE_RADIUS_PX, 200, -1)
    return replace(heap, field=SmearField(np.dstack([field.pixels, excepted]), field.cells))


def _bounded_crop(rng: np.random.Generator, own: Labelled) -> Sample:
    crop = camera_crop(
        rng, [own.field], is_stained=own.is_stained, shares=np.ones(3), too_close=0.05, soft=0.2
    )
    is_readable = abs(crop["zoom"]) < 0.6 and crop["defocus"] < READABLE
    return crop | {"floors": np.array(FLOORS[own.holds]), "within": crop["cover"][:1] * is_readable}


def _losses(teacher: Tunable, output: Maps, truth: Maps) -> Maps:
    with torch.no_grad():
        answer = teacher(truth["sharp"].contiguous(memory_format=torch.channels_last))
    within, floors = truth["within"], truth["floors"]
    centre, cover, taught = answer["centre"].sigmoid(), answer["cover"].sigmoid(), answer["kind"].softmax(1)
    say, kinds = 1 - (1 - TEACHERS_SAY) * within, output["kind"].softmax(1)
    # Where there are to be no leukocytes, what was taken for one is rather no cell than another type.
    is_false = within * (floors[:, 1] > 0.95)[:, None, None, None] * taught[:, :1]
    found = functional.max_pool2d(centre, 2) ** 2
    centre = centre * (1 - 0.8 * functional.interpolate(is_false, scale_factor=2.0))
    # The boxes of a crop with floors are the leukocytes that were laid on it.
    laid = truth["centre"] * (within.amax((1, 2, 3), keepdim=True) > 0)
    is_laid = (functional.max_pool2d(laid, 2) > 0.4) * torch.eye(3).to(laid)[0, :, None, None]
    centre, cover = torch.maximum(centre, laid), torch.maximum(cover, is_laid)
    taught = taught * (1 - is_laid[:, :1]) + is_laid
    surprise = functional.kl_div(output["kind"].log_softmax(1), taught, reduction="none")
    cell_areas = torch.tensor(0.57 * WORKING_WIDTH_PX**2 / 16).to(kinds)
    # In cells: a centre's peak covers about a third of the root of its cell's area.
    by_count = (kinds * found * (1 - is_false) * within).sum((2, 3)) * 3 / cell_areas.sqrt()
    by_area = (output["cover"].sigmoid() ** 2 * within).sum((2, 3)) / cell_areas
    weights = 1 + (UNSTAINED_SAY - 1) * truth["unstained"].flatten()
    occupied = functional.avg_pool2d(cover.amax(1, keepdim=True), 4)
    return {
        "floors": 3 * (weights * (_shortfall(by_count, floors) + _shortfall(by_area, floors))).mean(),
        "boxes": 3 * object_losses(output, truth)["kind"],
        "centre": 18 * map_loss(output["centre"], centre, 1 + 2 * centre + 6 * laid),
        "kind": 2 * weighted_mean(surprise.sum(1, keepdim=True) * say, found),
        "cover": 8 * map_loss(output["cover"], cover, say.expand_as(cover)),
        "size": weighted_mean((output["size"] - answer["size"]).abs(), found * (1 - is_laid[:, :1])),
        "defocus": 2 * weighted_mean((output["defocus"] - truth["defocus"]) ** 2, occupied),
    } | {
        name: weight * functional.smooth_l1_loss(output[name], answer[name], beta=0.2)
        for name, weight in {"zoom": 2, "foreign": 0.3, "unstained": 0.3}.items()
    }


def _shortfall(cells: torch.Tensor, floors: torch.Tensor) -> torch.Tensor:
    """`cells` is about the number of each type in each crop. A crop with few says little."""
    epithelial = cells[:, 1:].sum(1, keepdim=True)
    parts = torch.cat([cells[:, :1], epithelial, cells[:, 1:]], 1)
    wholes = torch.cat([cells[:, :1] + epithelial, epithelial], 1).repeat_interleave(2, 1)
    short = (floors.clamp(min=1e-4) / ((parts + 0.1) / (wholes + 0.1))).log().relu()
    return (short * (wholes.detach() / 8).clamp(max=1)).sum(1)
