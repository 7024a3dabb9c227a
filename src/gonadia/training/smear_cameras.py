"""Training crops of stained and unstained smears as any camera might take them, and their losses."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch.nn import functional

from gonadia.simulate.lavage import simulate_lavage
from gonadia.simulate.noise import blur, smooth_noise
from gonadia.simulate.refraction import refracted
from gonadia.smear.stage import FOUR_STAGES
from gonadia.training import augment
from gonadia.training.loop import Sample
from gonadia.training.network_specs import rescale
from gonadia.training.networks import Maps, SmearNet
from gonadia.training.smear_crops import (
    SIDE,
    SmearField,
    at_working_zoom,
    crop_targets,
    guard_losses,
    occupied,
    random_crop,
    stored_smear,
)
from gonadia.training.targets import map_loss, weighted_mean

LAVAGE_UM_PER_PX = 1.19  # at the working zoom
COARSEST = 0.33  # a camera's pixels per pixel of the working zoom
CROWDED = 300  # the sum of the centre map of about 70 leukocytes


def simulated_lavages(first_seed: int, count: int) -> list[SmearField]:
    drawn = (simulate_lavage(FOUR_STAGES[i % 4], first_seed + i, 512, 512, 0.6) for i in range(count))
    return [at_working_zoom(smear.pixels, smear.cells, 0.6 / LAVAGE_UM_PER_PX) for smear in drawn]


def unboxed_field(rgb: np.ndarray, um_per_px: float) -> SmearField:
    """A lavage without boxes. A fourth channel is 0 where there is texture, and 200 on bare glass."""
    zoom, stored = um_per_px / LAVAGE_UM_PER_PX, stored_smear(rgb)
    grey = rescale(stored, zoom).mean(axis=2, dtype=np.float32) / 200
    texture = blur(np.abs(grey - blur(grey, 2)), 2.5)
    glass = cv2.resize(np.interp(texture, [0.007, 0.018], [200, 0]).astype(np.uint8), stored.shape[1::-1])
    pixels, no_cells = np.dstack([stored, glass]), np.zeros((0, 4))
    return SmearField(rescale(pixels, zoom), no_cells, SmearField(rescale(pixels, zoom * 2.5), no_cells))


def camera_crop(
    rng: np.random.Generator,
    fields: Sequence[SmearField],
    *,
    is_smear: bool = True,
    is_stained: bool = True,
    unstain: bool = False,
    shares: np.ndarray | None = None,
    too_close: float = 0.16,
) -> Sample:
    """A crop of `fields`, laid over each other, with its targets.

    `unstain` renders stained cells as clear ones. `shares` of the three types stand in for the boxes of
    an `unboxed_field`. `too_close` is the chance that the crop is enlarged far beyond the working zoom.
    """
    # Most crops are near the working zoom and teach the cells; the rest teach the zoom above all.
    choices = [rng.normal(0, 0.17), rng.uniform(-0.9, -0.3), rng.uniform(0.3, 1.6)]
    log_zoom = rng.choice(choices, p=[0.88 - too_close, 0.12, too_close])
    zoom = float(np.exp(log_zoom))
    views = [random_crop(rng, *((field.far, 2 * zoom) if zoom < 0.68 else (field, zoom))) for field in fields]
    layered, cells = np.prod([view for view, _ in views], axis=0), np.vstack([cells for _, cells in views])
    pixels = np.ascontiguousarray(layered[..., :3])
    if unstain:
        pixels = _unstained(rng, pixels, zoom)
    elif is_smear and is_stained:
        pixels = augment.soil(rng, pixels)
    defocus_px = rng.uniform(0.7, 3) ** 2 if is_smear and rng.random() < 0.1 else 0.0
    sharp = augment.restain(rng, pixels)
    pixels = blur(sharp, defocus_px * zoom)
    detail = min(zoom, COARSEST ** rng.random() if rng.random() < 0.4 else np.inf)
    pixels = photographed(rng, pixels, zoom / detail)

    blur_px = float(np.hypot(defocus_px, 0.45 * np.sqrt(max(detail**-2 - 1, 0))))
    known = is_smear * (1.0 if abs(log_zoom) < 0.6 and defocus_px < 2 else 0.2)
    is_unstained = unstain or not is_stained
    crop = crop_targets(pixels, cells, known, log_zoom, blur_px, is_smear) | {
        "unstained": np.full((1, 1, 1), is_unstained),
        "sharp": augment.channels_first(sharp),
        "is_taught": np.array(known == 1 and not is_unstained),
    }
    # The hundreds of leukocytes in a carpet must not outvote the cells of the other crops.
    crowding = max(1, crop["centre"].sum() / CROWDED)
    crop |= {"kind": crop["kind"] / crowding, "known": crop["known"] / np.sqrt(crowding)}
    if shares is None:
        return crop | {"shares": np.zeros(3)}
    textured = 1 - cv2.resize(layered[..., 3], (SIDE // 4,) * 2, interpolation=cv2.INTER_AREA)
    return crop | {"shares": shares * known, "known": 0 * crop["known"], "cover": np.stack([textured] * 3)}


def _unstained(rng: np.random.Generator, pixels: np.ndarray, zoom: float) -> np.ndarray:
    """The more stain a place took up, the more it delays the light."""
    density = (-np.log(np.maximum(pixels.mean(axis=2), 0.05)) - 0.03).clip(0)
    delay = density / max(np.percentile(density, 99.5), 0.2) * rng.uniform(1.5, 4)
    delay *= 1 + 0.1 * smooth_noise(rng, delay.shape, 2)
    return refracted(rng, [delay], LAVAGE_UM_PER_PX / zoom).clip(0, 1.2)


def photographed(rng: np.random.Generator, pixels: np.ndarray, coarseness: float) -> np.ndarray:
    """`pixels` taken by a camera whose own are `coarseness` times as wide, often saved as JPEG."""
    glass = np.float32(rng.uniform(110, 212))
    small = augment.degrade(rng, rescale(pixels, 1 / coarseness), coarsest=1.25, noise=0.03)
    small = (small * glass).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.65:
        _, coded = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])
        small = np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))
    enlarging = cv2.INTER_LINEAR if rng.random() < 0.5 else cv2.INTER_CUBIC
    return (cv2.resize(small, pixels.shape[1::-1], interpolation=enlarging) / glass).clip(0, 1.2)


def camera_losses(output: Maps, truth: Maps) -> Maps:
    """Where only a field's shares of the types are known, a crop's own shares must lie near them."""
    weight = truth["shares"].sum(1)
    textured, is_unboxed = truth["cover"][:, :1], (weight > 0)[:, None, None, None]
    centres = functional.avg_pool2d(output["centre"].detach().sigmoid() ** 2, 2)
    amounts = (output["kind"].softmax(1) * centres, output["cover"].sigmoid())
    shares = truth["shares"] / (weight[:, None] + 1e-6)
    misfit = sum(_share_misfit((amount * textured).sum((2, 3)), shares) for amount in amounts)
    weight = weight * (5 * textured.mean((1, 2, 3))).clamp(max=1)
    # A heap is full of cells, and bare glass has none.
    heap, glass = functional.avg_pool2d(textured, 7, 1, 3) > 0.97, textured < 0.02
    cover = output["cover"].amax(1, keepdim=True)
    is_unstained = truth["unstained"].expand_as(output["unstained"])
    return guard_losses(output, truth) | {
        "unstained": 0.3 * map_loss(output["unstained"], is_unstained, occupied(truth)),
        "shares": 0.8 * (misfit * weight).sum() / len(weight),
        "heaps": 0.15 * map_loss(cover, heap.float(), (heap | glass) * is_unboxed),
    }


def taught_losses(teacher: SmearNet, output: Maps, truth: Maps) -> Maps:
    """Stained crops also learn what `teacher` finds in their sharp originals.

    Without that, a network that learns coarse and unstained cells takes specks of stain for leukocytes.
    """
    losses, rows = camera_losses(output, truth), truth["is_taught"] > 0
    if not rows.any():
        return losses | {"taught": torch.zeros((), device=rows.device)}
    with torch.no_grad():
        answer = teacher(truth["sharp"][rows].contiguous(memory_format=torch.channels_last))
    centre, cover = answer["centre"].sigmoid(), answer["cover"].sigmoid()
    surprise = -(answer["kind"].softmax(1) * output["kind"][rows].log_softmax(1)).sum(1, keepdim=True)
    taught = (
        9 * map_loss(output["centre"][rows], centre, 1 + 2 * centre)
        + weighted_mean(surprise, functional.max_pool2d(centre, 2) ** 2)
        + 4 * map_loss(output["cover"][rows], cover, torch.ones_like(cover))
    )
    return losses | {"taught": taught}


def _share_misfit(amounts: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    """No type may fall far short of its share, and leukocytes may not far exceed theirs."""
    found = (amounts + 1e-3) / (amounts + 1e-3).sum(1, keepdim=True)
    short = shares * ((0.9 * shares - 0.08).clamp(min=1e-4) / found).log().relu()
    epithelial = (0.995 - 2 * shares[:, 0]).clamp(min=1e-4)
    return short.sum(1) + 2 * (epithelial / found[:, 1:].sum(1)).log().relu()
