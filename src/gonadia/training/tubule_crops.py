"""Training crops and losses for the tubule network, from labelled or simulated fields."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely

from gonadia.simulate.noise import blur, smooth_noise
from gonadia.testis.field import field_mask
from gonadia.training import augment
from gonadia.training.artefacts import add_lettering
from gonadia.training.loop import Sample
from gonadia.training.network_specs import NetworkSpec, rescale
from gonadia.training.networks import Maps
from gonadia.training.run import Run
from gonadia.training.scans import slow_waves, unevenly_lit
from gonadia.training.targets import map_loss

SIDE = 192
# A tubule's core lies this far inside its membrane, so the cores of neighbours never touch.
CORE_UM = 11
BACKGROUND = (0, 1, 0)
Plane = np.ndarray | float
USUAL_TISSUE = {
    "damaged_share": [0, 0.05, 0.1, 0.1, 0.8, 0.1],
    "capsule": [True] * 4 + [False] * 7,
    "missing_share": [0, 0, 0, 0, 0.05, 0.05, 0.5],
}


@dataclass(frozen=True)
class TubuleField:
    """A picture at the tubule network's scale. `truth` has the three planes of `field_with_truth`."""

    pixels: np.ndarray
    truth: np.ndarray


def field_with_truth(pixels: np.ndarray, distance_um: Plane, known: Plane, is_duct: Plane = 0) -> TubuleField:
    """`distance_um` is measured inside the outlines of tubules and ducts, wherever that is `known`.

    `is_duct` is 1 in ducts, vessels and other organs. A plane may be one number, or finer than `pixels`.
    """
    planes = (np.atleast_2d(own).astype(np.float32) for own in (np.minimum(distance_um, 100), known, is_duct))
    resized = [cv2.resize(own, pixels.shape[1::-1], interpolation=cv2.INTER_AREA) for own in planes]
    return TubuleField(pixels, np.dstack(resized))


def labelled_field(
    pixels: np.ndarray, labels: np.ndarray, um_per_px: float, known: Plane, is_duct: Plane = 0
) -> TubuleField:
    """Make a field from a label image, which numbers the profiles from 1 and has pixels of `um_per_px`."""
    square, labels = np.ones((3, 3), np.uint8), labels.astype(np.uint16)
    interior = (labels > 0) & (cv2.erode(labels, square) == cv2.dilate(labels, square))
    distance_px = cv2.distanceTransform(interior.astype(np.uint8), cv2.DIST_L2, 5)
    return field_with_truth(pixels, distance_px * um_per_px, known, is_duct)


def painted(outlines_um: Iterable[shapely.Geometry], pixels: np.ndarray, um_per_px: float) -> np.ndarray:
    """Number the outlines from 1, in a raster that covers `pixels` at 1 um per pixel."""
    labels = np.zeros([round(side * um_per_px) for side in pixels.shape[:2]], np.uint16)
    for number, outline in enumerate(outlines_um, 1):
        labels[field_mask(outline, labels.shape)] = number
    return labels


def simulated_tubules(
    run: Run, spec: NetworkSpec, count: int, side_um: int = 900, **options: Any
) -> list[TubuleField]:
    """Simulate fields with the `options` of `NetworkSpec.sections`. Epididymal ducts get outlines too."""
    fields, seeds = [], run.seeds(("tubules", options), count)
    for section, seed in spec.sections(seeds, side_um, **USUAL_TISSUE | options):
        pixels = spec.prepare(spec.render(section, 1, seed).pixels, 1, spec.tubule_um_per_px)
        distance_um, ducts = section.distance_um.clip(0), (section.ducts > 0.5).astype(np.uint8)
        if options.get("ducts") == "epididymis":
            distance_um = np.maximum(distance_um, cv2.distanceTransform(ducts, cv2.DIST_L2, 5))
        fields.append(field_with_truth(pixels, distance_um, 1, ducts))
    return fields


def tubule_crop(spec: NetworkSpec, rng: np.random.Generator, field: TubuleField, longer: float = 0) -> Sample:
    """Cut a random crop, with its targets. `longer` is the chance that its profiles are made longer."""
    pixels, truth = field.pixels, field.truth
    # Most crops are centred on an outlined profile, or else on some tissue, since glass teaches little.
    grid = truth[::8, ::8]
    is_tissue = (grid[..., 2] > 0) & (np.atleast_3d(pixels)[::8, ::8].min(axis=2) < 120)
    wanted = (grid[..., 0] > 0) | is_tissue if rng.random() < 0.93 else grid[..., 1] > 0
    places = np.argwhere(wanted if wanted.any() else ~wanted)[:, ::-1] * 8.0
    centre = places[rng.integers(len(places))] + rng.normal(0, 15, 2)
    if rng.random() < 0.2:
        # The pipeline mirrors an image at its edges. This teaches what that does to a strip or a close-up.
        size = np.array([rng.choice([int(rng.integers(80, 170)), 9999]), rng.integers(55, 130)])
        left, top = corner = (centre - size / 2).clip(0, (pixels.shape[1::-1] - size).clip(0)).astype(int)
        pixels, truth = (own[top : top + size[1], left : left + size[0]] for own in (pixels, truth))
        centre = centre - corner
    zoom = rng.lognormal(0, 0.2)
    view = augment.random_view(rng, centre, zoom, SIDE)
    pixels, truth = augment.warp(pixels, view, SIDE), augment.warp(truth, view, SIDE)
    if rng.random() < longer:
        pixels, truth = _lengthened(rng, pixels, truth)
    if rng.random() < 0.4:
        pixels, truth = _bent(rng, pixels, truth)
    if rng.random() < 0.06:
        # A wide stretch of bare glass, which tubules may be torn against.
        glass = smooth_noise(rng, (SIDE, SIDE), 130) > rng.uniform(-1.2, 0.4)
        pixels[glass], truth[glass] = np.percentile(pixels, 2 if spec.channels == 1 else 99), BACKGROUND
    if rng.random() < 0.12:
        pixels = add_lettering(rng, pixels)[0]
    if spec.channels == 3 and rng.random() < 0.25:
        pixels = unevenly_lit(rng, pixels)
    if spec.channels == 3 and rng.random() < 0.15:
        # Most real pictures of ducts are soft, and softness must not come to mean a duct.
        pixels = blur(pixels.astype(np.float32), rng.uniform(1, 2.4))
    elif rng.random() < 0.2:  # a picture of a whole section
        pixels = cv2.resize(rescale(pixels, 1 / rng.uniform(1.5, 2.5)), (SIDE, SIDE))
    varied = spec.vary(rng, pixels, coarsest=2.3 if rng.random() < 0.5 else 1, restain=0.55)
    if rng.random() < 0.15:
        blank, level = _blank_area(rng, spec)
        varied[:, blank], truth[blank] = level, BACKGROUND
    distance, known, is_duct = rescale(truth, 0.5).transpose(2, 0, 1)[:, None]
    return {
        "pixels": varied,
        "inside": (distance / 2.5).clip(0, 1),
        "core": ((distance * zoom - CORE_UM) / 4 + 0.5).clip(0, 1),
        "weight": known * (1 + 1.5 * ((distance > 0) & (distance < CORE_UM))),
        "foreign": is_duct,
        "tissue_known": np.maximum(is_duct, known * np.where(distance > 3, 1, 0.3)),
    }


def _lengthened(rng: np.random.Generator, *rasters: np.ndarray) -> list[np.ndarray]:
    """Fold a band through the crop to and fro, so that round profiles become long ones with real texture."""
    x, y = np.indices((SIDE, SIDE), np.float32)[::-1] - np.float32(SIDE / 2)
    angle, width = rng.uniform(0, np.pi), rng.uniform(12, 32)
    cos, sin = np.cos(angle), np.sin(angle)
    reach = width * rng.choice([1.5, 2.5])
    along = (x * cos + y * sin).clip(-reach, reach)
    phase = (along + reach) * np.pi / width
    shift = np.arccos(np.cos(phase)) * width / np.pi - width / 2 - along
    x, y = ((axis + step * shift + SIDE / 2).astype(np.float32) for axis, step in ((x, cos), (y, sin)))
    return _sampled_at(x, y, rasters)


def _bent(rng: np.random.Generator, *rasters: np.ndarray) -> list[np.ndarray]:
    """Real tubules are few, so they are bent into other shapes."""
    grid = np.indices((SIDE, SIDE), np.float32)[::-1]
    x, y = (axis + np.float32(rng.uniform(2, 9)) * slow_waves(rng, axis.shape, 4) for axis in grid)
    return _sampled_at(x, y, rasters)


def _sampled_at(x: np.ndarray, y: np.ndarray, rasters: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    return [cv2.remap(raster, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for raster in rasters]


def _blank_area(rng: np.random.Generator, spec: NetworkSpec) -> tuple[np.ndarray, float]:
    """Return the mask and brightness of an area without picture: unscanned, or outside an eyepiece."""
    if spec.channels == 1 or rng.random() < 0.35:
        blank = np.zeros((SIDE, SIDE), bool)
        rows, columns = (np.s_[:n] if rng.random() < 0.5 else np.s_[-n:] for n in rng.integers(20, 152, 2))
        blank[rows, columns] = True
        return blank, float(spec.channels > 1)
    radius, angle = np.exp(rng.uniform(np.log(45), np.log(700))), rng.uniform(0, 2 * np.pi)
    centre = SIDE / 2 + max(0, radius - rng.uniform(0, 80)) * np.array([np.cos(angle), np.sin(angle)])
    return np.hypot(*np.indices((SIDE, SIDE)) - centre[:, None, None]) > radius, 0.3 * rng.random() ** 2


def tubule_losses(output: Maps, truth: Maps) -> Maps:
    losses = {name: map_loss(output[name], truth[name], truth["weight"]) for name in ("inside", "core")}
    if "foreign" in output:
        losses["foreign"] = 0.5 * map_loss(output["foreign"], truth["foreign"], truth["tissue_known"])
    return losses
