"""Training crops and losses for the smear network, from labelled or simulated fields."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch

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


@dataclass(frozen=True)
class SmearField:
    """Transmittance times 200 as uint8, at the working zoom, and rows of kind, x, y, width.

    `fine` is the same field at `FINE` times that zoom, so that enlarged crops are still sharp.
    """

    pixels: np.ndarray
    cells: np.ndarray
    fine: "SmearField | None" = None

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


def at_working_zoom(rgb: np.ndarray, cells: np.ndarray, zoom: float | None = None) -> SmearField:
    """`zoom` follows from the widths of the cells unless it is given."""
    zoom = zoom or float(np.median(WORKING_WIDTH_PX[cells[:, 0].astype(int)] / cells[:, 3]))
    stored = stored_smear(rgb)
    fine = SmearField(rescale(stored, zoom * FINE), cells * [1, *[zoom * FINE] * 3]) if zoom < 0.7 else None
    return SmearField(rescale(stored, zoom), cells * [1, zoom, zoom, zoom], fine)


def simulated_sections(run: Run) -> list[SmearField]:
    """Testis at low power. The black around a fluorescent section passes for an eyepiece's."""
    fields = []
    for index in range(run.scaled(10)):
        seed = run.seed * 10_000 + 4000 + index
        section = simulate_section("mouse", seed, (1000, 1000), capsule=True)
        pixels = (
            np.dstack([render_dapi(section, 1.3, seed).pixels] * 3)
            if index % 3
            else render_he(section, 1.3, seed).pixels
        )
        fields += [
            SmearField(stored_smear(rescale(pixels, zoom)), np.zeros((0, 4))) for zoom in (1, 0.45, 0.25)
        ]
    return fields


def static_field(rng: np.random.Generator) -> SmearField:
    grain, shape = np.exp(rng.uniform(0, 2.5)), (320, 320)
    planes = (
        [smooth_noise(rng, shape, grain) for _ in range(3)]
        if rng.random() < 0.6
        else [smooth_noise(rng, shape, grain)] * 3
    )
    return SmearField(
        (rng.uniform(130, 180) + np.dstack(planes) * rng.uniform(15, 70)).clip(0, 240).astype(np.uint8),
        np.zeros((0, 4)),
    )


def random_crop(rng: np.random.Generator, field: SmearField, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """A random crop of `field` as transmittance, and its cells in the crop's pixels."""
    if field.fine and zoom > 1.5:
        return random_crop(rng, field.fine, zoom / FINE)
    extent = np.array(field.pixels.shape[1::-1])
    centre = rng.uniform(0, extent)
    if len(field.cells) and rng.random() < 0.8:
        centre = field.cells[rng.integers(len(field.cells)), 1:3] + rng.normal(0, 35 / zoom, 2)
    margin = np.minimum(SIDE / 2 / zoom, extent / 2)
    view = augment.random_view(
        rng, centre.clip(margin, extent - margin), zoom, SIDE, any_angle=rng.random() < 0.5
    )
    cells = np.column_stack(
        [field.cells[:, 0], augment.move(field.cells[:, 1:3], view), field.cells[:, 3] * zoom]
    )
    return augment.warp(field.pixels, view, SIDE, fill=200).astype(np.float32) / 200, cells


def smear_crop(
    rng: np.random.Generator, fields: list[SmearField], is_smear: bool = True, defocus_px: float = 0
) -> Sample:
    """`defocus_px` is a blur, measured at the working zoom."""
    # Most crops are near the working zoom and teach the cells; the rest teach the zoom head alone.
    log_zoom = rng.normal(-0.05, 0.2) if rng.random() < 0.82 else rng.uniform(-0.9, 1.6)
    views = [random_crop(rng, field, float(np.exp(log_zoom))) for field in fields]
    pixels, cells = np.prod([pixels for pixels, _ in views], axis=0), np.vstack([cells for _, cells in views])
    pixels = augment.restain(rng, augment.soil(rng, pixels) if is_smear else pixels)
    pixels = augment.degrade(rng, blur(pixels, defocus_px * np.exp(log_zoom)), coarsest=1.7, noise=0.04)
    known = is_smear * (1.0 if abs(log_zoom) < 0.6 and defocus_px < 2 else 0.2)
    return crop_targets(pixels, cells, known, log_zoom, defocus_px, is_smear)


def crop_targets(
    pixels: np.ndarray, cells: np.ndarray, known: float, log_zoom: float, defocus_px: float, is_smear: bool
) -> Sample:
    """`known` is the weight of the crop's cells in the losses."""
    xy, width = cells[:, 1:3], cells[:, 3]
    seen = (np.abs(xy - SIDE / 2) < SIDE / 2 + width[:, None] / 2).all(axis=1)
    xy, width, kind = xy[seen], width[seen], cells[seen, 0].astype(int)
    cover = np.zeros((3, SIDE // 4, SIDE // 4), np.uint8)
    for (x, y), across, k in zip(xy, width, kind, strict=True):
        cv2.circle(cover[k], (round(x * 4 - 6), round(y * 4 - 6)), round(across * 1.7), 1, -1, shift=4)
    # Large cells cover more of the map; this weight gives every cell a similar say about its kind.
    say = np.array([2.5, 0.8, 1.3])[kind, None]
    values = {"kind": np.eye(3)[kind] * say, "size": np.log(width)[:, None]}
    return centre_targets(SIDE, 2, xy, np.maximum(width / 7, 1.6), values) | {
        "pixels": augment.channels_first(pixels),
        "cover": cover,
        "known": np.full((1, 1, 1), known),
        "zoom": np.full((1, 1, 1), log_zoom),
        "defocus": np.full((1, 1, 1), np.log1p(defocus_px)),
        "foreign": np.full((1, 1, 1), not is_smear),
    }


def occupied(truth: Maps) -> torch.Tensor:
    return torch.nn.functional.avg_pool2d(truth["cover"].amax(1, keepdim=True), 4)


def guard_losses(output: Maps, truth: Maps) -> Maps:
    error = (output["defocus"] - truth["defocus"]) ** 2
    return cell_losses(output, truth) | {"defocus": weighted_mean(error, occupied(truth))}


def cell_losses(output: Maps, truth: Maps) -> Maps:
    foreign = truth["foreign"].expand_as(output["foreign"])
    # Bare glass in a section says nothing about what the slide is.
    stained = torch.nn.functional.avg_pool2d(truth["pixels"].mean(1, keepdim=True), 16) < 0.9
    return object_losses(output, truth) | {
        "cover": 4 * map_loss(output["cover"], truth["cover"], truth["known"][..., ::2, ::2]),
        "zoom": weighted_mean((output["zoom"] - truth["zoom"]).abs(), occupied(truth)),
        "foreign": 0.5 * map_loss(output["foreign"], foreign, 1 - foreign * ~stained),
    }
