"""Training crops of smears as any camera might take them, and the losses of their labelled cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
import torch
from torch.nn import functional

from gonadia.simulate.noise import blur, smooth_noise
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi, render_he
from gonadia.smear.lighting import flatten
from gonadia.smear.zoom import WORKING_WIDTH_PX
from gonadia.training import augment
from gonadia.training.loop import Sample
from gonadia.training.network_specs import rescale
from gonadia.training.networks import Maps
from gonadia.training.run import Run
from gonadia.training.targets import centre_targets, map_loss, object_losses, weighted_mean

SIDE = 160
FINE = 2.5
COARSEST = 0.33  # a camera's pixels per pixel of the working zoom
CROWDED = 300  # the sum of the centre map of about 70 leukocytes
NO_CELLS = np.zeros((0, 4))
Look = Literal["stained", "unstained", "foreign"]  # a foreign picture is no smear


@dataclass(frozen=True)
class SmearField:
    """A smear at the working zoom. `pixels` is transmittance times 200; `cells` has kind, x, y and width.

    `fine` is the same field at `FINE` times that zoom, so that enlarged crops are still sharp.
    A field without boxes may have four `floors`. They are the least shares of leukocytes and of epithelial
    cells, and of cornified and nucleated cells among the epithelial ones. `pixels` then has a fourth channel,
    which is 0 where the floors hold and 200 elsewhere.
    """

    pixels: np.ndarray
    cells: np.ndarray
    look: Look = "stained"
    fine: "SmearField | None" = None
    floors: Sequence[float] = (0, 0, 0, 0)

    @cached_property
    def far(self) -> "SmearField":
        """The field at half its zoom. A small one is mirrored first, so that it still fills a crop."""
        pixels, cells = rescale(self.pixels, 0.5), self.cells * [1, 0.5, 0.5, 0.5]
        for axis, column in ((0, 2), (1, 1)):
            if pixels.shape[axis] < 1.5 * SIDE:
                mirrored = cells.copy()
                mirrored[:, column] = 2 * pixels.shape[axis] - 1 - cells[:, column]
                pixels = np.concatenate([pixels, np.flip(pixels, axis)], axis)
                cells = np.vstack([cells, mirrored])
        return SmearField(pixels, cells)


def stored_smear(rgb: np.ndarray) -> np.ndarray:
    return (flatten(rgb) * 200).round().astype(np.uint8)


def at_working_zoom(
    stored: np.ndarray, cells: np.ndarray, zoom: float | None = None, look: Look = "stained"
) -> SmearField:
    """Enlarge a stored smear by `zoom`. By default, the widths of its cells give the zoom."""
    zoom = zoom or float(np.median(WORKING_WIDTH_PX[cells[:, 0].astype(int)] / cells[:, 3]))
    fine = SmearField(rescale(stored, zoom * FINE), cells * [1, *[zoom * FINE] * 3]) if zoom < 0.7 else None
    return SmearField(rescale(stored, zoom), cells * [1, zoom, zoom, zoom], look, fine)


def simulated_sections(run: Run) -> list[SmearField]:
    """Simulate testis at low power, as examples of pictures that are not smears."""
    images = []
    for index, seed in enumerate(run.seeds("sections", 10)):
        section = simulate_section("mouse", seed, (1000, 1000), capsule=True)
        pixels = (render_dapi if index % 3 else render_he)(section, 1.3, seed).pixels
        images += [rescale(np.dstack([pixels] * 3)[..., :3], zoom) for zoom in (1, 0.45, 0.25)]
    return [SmearField(stored_smear(image), NO_CELLS, "foreign") for image in images]


def static_field(rng: np.random.Generator) -> SmearField:
    """Return grey or coloured noise, as an example of a picture that is not a smear."""
    grain = np.exp(rng.uniform(0, 2.5))
    planes = [smooth_noise(rng, (320, 320), grain) for _ in range(3)]
    noise = np.dstack(planes if rng.random() < 0.6 else planes[:1] * 3) * rng.uniform(15, 70)
    return SmearField((rng.uniform(130, 180) + noise).clip(0, 240).astype(np.uint8), NO_CELLS, "foreign")


def random_zoom(rng: np.random.Generator, too_close: float) -> float:
    """Most crops are near the working zoom and teach the cells. The rest teach the zoom above all."""
    choices = [rng.normal(0, 0.17), rng.uniform(-0.9, -0.3), rng.uniform(0.3, 1.6)]
    return float(np.exp(rng.choice(choices, p=[0.88 - too_close, 0.12, too_close])))


def smear_crop(
    rng: np.random.Generator, fields: Sequence[SmearField], zoom: float, coarse: float, side: int = SIDE
) -> Sample:
    """Lay crops of `fields` over each other, and add targets. `sharp` is the crop without camera faults.

    `zoom` is 1 at the working zoom. `coarse` is the chance that the camera has few pixels.
    """
    log_zoom, look, floors = np.log(zoom), fields[0].look, np.array(fields[0].floors)
    views = [_cut(rng, *((own.far, 2 * zoom) if zoom < 0.68 else (own, zoom)), side) for own in fields]
    layered, cells = np.prod([view for view, _ in views], axis=0), np.vstack([cells for _, cells in views])
    pixels = np.ascontiguousarray(layered[..., :3])
    pixels = augment.soil(rng, pixels) if look == "stained" else pixels
    defocus_px = rng.uniform(0.7, 3) ** 2 if look != "foreign" and rng.random() < 0.1 else 0.0
    sharp = augment.restain(rng, pixels)
    detail = min(zoom, COARSEST ** rng.random() if rng.random() < coarse else np.inf)
    pixels = _photographed(rng, blur(sharp, defocus_px * zoom), zoom / detail)
    known = (look != "foreign") * (1.0 if abs(log_zoom) < 0.6 and defocus_px < 2 else 0.2)
    crop = _cell_targets(cells, side) | {"within": np.zeros((1, side // 4, side // 4)), "floors": floors}
    if floors.any():
        within = 1 - cv2.resize(layered[..., 3], (side // 4,) * 2, interpolation=cv2.INTER_AREA)[None]
        crop, known = crop | {"within": within * known, "cover": np.vstack([within] * 3)}, 0
    # The hundreds of leukocytes in a carpet must not outvote the cells of the other crops.
    crowding = max(1, crop["centre"].sum() / CROWDED)
    crop["kind"] /= crowding
    numbers = {
        "known": known / np.sqrt(crowding),  # the weight of the crop's boxes in the losses
        "is_clear": known == 1 and look == "stained",
        "zoom": log_zoom,
        "defocus": np.log1p(np.hypot(defocus_px, 0.45 * np.sqrt(max(detail**-2 - 1, 0)))),
        "foreign": look == "foreign",
        "unstained": look == "unstained",
    }
    crop |= {name: np.full((1, 1, 1), number) for name, number in numbers.items()}
    return crop | {"pixels": augment.channels_first(pixels), "sharp": augment.channels_first(sharp)}


def _photographed(rng: np.random.Generator, pixels: np.ndarray, coarseness: float) -> np.ndarray:
    """Imitate a camera whose pixels are `coarseness` times as wide, and which often saves as JPEG."""
    glass = np.float32(rng.uniform(110, 212))
    small = (augment.degrade(rng, rescale(pixels, 1 / coarseness)) * glass).clip(0, 255).astype(np.uint8)
    small = augment.as_jpeg(small, rng.integers(45, 96)) if rng.random() < 0.65 else small
    enlarging = cv2.INTER_LINEAR if rng.random() < 0.5 else cv2.INTER_CUBIC
    return (cv2.resize(small, pixels.shape[1::-1], interpolation=enlarging) / glass).clip(0, 1.2)


def _cut(
    rng: np.random.Generator, field: SmearField, zoom: float, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a random crop of `field` as transmittance, and its cells in the crop's pixels."""
    if field.fine and zoom > 1.5:
        return _cut(rng, field.fine, zoom / FINE, side)
    extent = np.array(field.pixels.shape[1::-1])
    centre = rng.uniform(0, extent)
    if len(field.cells) and rng.random() < 0.8:
        centre = field.cells[rng.integers(len(field.cells)), 1:3] + rng.normal(0, 35 / zoom, 2)
    margin = np.minimum(side / 2 / zoom, extent / 2)
    view = augment.random_view(rng, centre.clip(margin, extent - margin), zoom, side, rng.random() < 0.5)
    cells = field.cells * [1, 1, 1, zoom]
    cells[:, 1:3] = augment.move(cells[:, 1:3], view)
    return augment.warp(field.pixels, view, side, fill=200).astype(np.float32) / 200, cells


def _cell_targets(cells: np.ndarray, side: int) -> Sample:
    cells = cells[(np.abs(cells[:, 1:3] - side / 2) < side / 2 + cells[:, 3:] / 2).all(axis=1)]
    kind, xy, width = cells[:, 0].astype(int), cells[:, 1:3], cells[:, 3]
    cover = np.zeros((3, side // 4, side // 4), np.uint8)
    for (x, y), across, k in zip(xy, width, kind, strict=True):
        cv2.circle(cover[k], (round(x * 4 - 6), round(y * 4 - 6)), round(across * 1.7), 1, -1, shift=4)
    # Large cells cover more of the map; this weight gives every cell a similar say about its kind.
    say = np.array([2.5, 0.8, 1.3])[kind, None]
    values = {"kind": np.eye(3)[kind] * say, "size": np.log(width)[:, None]}
    return centre_targets(side, 2, xy, np.maximum(width / 7, 1.6), values) | {"cover": cover}


def occupied(truth: Maps) -> torch.Tensor:
    return functional.avg_pool2d(truth["cover"].amax(1, keepdim=True), 4)


def cell_losses(output: Maps, truth: Maps) -> Maps:
    foreign = truth["foreign"].expand_as(output["foreign"])
    # Bare glass in a section says nothing about what the slide is.
    stained = functional.avg_pool2d(truth["pixels"].mean(1, keepdim=True), 16) < 0.9
    return object_losses(output, truth) | {
        "cover": 4 * map_loss(output["cover"], truth["cover"], truth["known"][..., ::2, ::2]),
        "zoom": weighted_mean((output["zoom"] - truth["zoom"]).abs(), occupied(truth)),
        "defocus": weighted_mean((output["defocus"] - truth["defocus"]) ** 2, occupied(truth)),
        "foreign": 0.5 * map_loss(output["foreign"], foreign, 1 - foreign * ~stained),
    }
