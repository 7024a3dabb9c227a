"""The real pictures that the tubule networks learn from, and examples of what holds no tubule."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely

from gonadia.errors import InputError
from gonadia.images.files import read_pixels, read_rgb
from gonadia.recipes import datasets
from gonadia.recipes.lab_pictures import LabPicture, stored_slide, surveyed
from gonadia.recipes.real_regions import nakata_slides
from gonadia.simulate.noise import blur, smooth_noise
from gonadia.testis.field import field_mask
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI, NetworkSpec, rescale
from gonadia.training.run import Run
from gonadia.training.tubule_crops import CORE_UM, TubuleField, field_with_truth, labelled_field, painted

RIM_UM = 5  # outside an outline, where there is surely no other tubule
BETWEEN_UM = 20  # a gap of up to twice this width between two outlines is background too


def lab_field(picture: LabPicture) -> TubuleField:
    slide, profiles = picture.surveyed(), picture.shapes("tubule", "duct")
    pixels = stored_slide(slide, scale := BRIGHT_FIELD.tubule_um_per_px)

    def mask(*shapes: shapely.Geometry) -> np.ndarray:
        return painted(shapes, pixels, scale) > 0

    # The teacher's masks stop short of the frame, where a tubule has no wall.
    labels = np.pad(painted(profiles, pixels, scale)[RIM_UM:-RIM_UM, RIM_UM:-RIM_UM], RIM_UM, mode="edge")
    near = shapely.union_all(shapely.buffer(profiles, BETWEEN_UM)).buffer(RIM_UM - BETWEEN_UM)
    known = mask(near.buffer(0), *picture.shapes("background", "vessel")) | picture.is_complete
    known &= ~mask(*picture.shapes("unknown"))
    within = mask(slide.field_um)
    is_duct = mask(*picture.shapes("vessel")) if picture.is_testis else within
    # Outlines are sure only within the field, and the surround lies beyond its fringe.
    known &= within | ~mask(slide.field_um.buffer(0.03 * np.sqrt(slide.field_um.area)))
    x0, y0, x1, y1 = (np.array(slide.field_um.buffer(60).bounds) / 2).clip(0).astype(int)
    field = labelled_field(pixels, labels, 1, known, is_duct)
    return TubuleField(field.pixels[y0:y1, x0:x1].copy(), field.truth[y0:y1, x0:x1].copy())


def carnivores(data: Path, kind: str) -> list[TubuleField]:
    paths = datasets.carnivores(data, kind)
    return [_labelled(BRIGHT_FIELD, read_rgb(path), datasets.carnivore_tubules(path), 0.4) for path in paths]


def mouse_fields(data: Path) -> list[TubuleField]:
    """Only the middle tubule of each has a mask, so only a thin band around it is known."""
    paths = sorted(data.glob("he/mouse_fields/images/*.jpg"))
    masks = {path: datasets.label_image(path, "masks") > 0 for path in paths}
    return [_labelled(BRIGHT_FIELD, read_rgb(path), mask, 0.302, RIM_UM) for path, mask in masks.items()]


def dapi_cut_outs(data: Path) -> list[TubuleField]:
    staged, fields = data / "dapi" / "staged", []
    for row in pd.read_csv(staged / "labels.csv").itertuples():
        pixels, mask = (
            np.pad(read_pixels(staged / name)[..., 0], round(90 / row.um_per_px))
            for name in (row.file, row.file.replace(".png", "_mask.png"))
        )
        fields.append(_labelled(DAPI, pixels, mask > 127, row.um_per_px))
    return fields


def dapi_strips(data: Path) -> list[TubuleField]:
    """Nakata's strips of epithelium have their wall at the bottom, so their upper part is within a tubule."""
    fields = []
    for slide in (own for own in nakata_slides(data) if own.image.info.width < 0.9 * own.image.info.height):
        pixels = stored_slide(slide, DAPI.tubule_um_per_px)
        upper = np.indices(pixels.shape)[0] < 0.6 * len(pixels)
        fields.append(field_with_truth(pixels, 2 * CORE_UM, upper))
    return fields


def close_up(rng: np.random.Generator, field: TubuleField, um_per_px: float) -> TubuleField:
    """Crop `field` so that one profile nearly fills the frame, as people often photograph a tubule."""
    distance_um = field.truth[..., 0]
    middles = np.argwhere((distance_um > 55) & (distance_um >= cv2.dilate(distance_um, np.ones((25, 25)))))
    if not len(middles):
        return field
    middle = middles[rng.integers(len(middles))]
    radius = distance_um[tuple(middle)] / um_per_px
    middle, half = middle + rng.normal(0, 0.3 * radius, 2), radius * rng.uniform(0.5, 1.2, 2)
    (top, left), (bottom, right) = ((middle + side * half).clip(0).astype(int) for side in (-1, 1))
    if min(field.truth[top:bottom, left:right].shape[:2]) < 26:
        return field
    return TubuleField(field.pixels[top:bottom, left:right], field.truth[top:bottom, left:right])


def as_dapi(field: TubuleField) -> TubuleField:
    """Make an H&E field look like DAPI, because no real DAPI picture of a duct is at hand."""
    density = -np.log(field.pixels[..., 0].clip(1) / 150)
    is_picture = cv2.erode((blur(density.astype(np.float32), 4) < 1.5).view(np.uint8), np.ones((9, 9)))
    light = (density.clip(0) * is_picture) ** 2.5
    pixels = DAPI.prepare(light, BRIGHT_FIELD.tubule_um_per_px, DAPI.tubule_um_per_px)
    return TubuleField(pixels, cv2.resize(field.truth, pixels.shape[::-1], interpolation=cv2.INTER_AREA))


def as_thick_section(rng: np.random.Generator, field: TubuleField) -> TubuleField:
    """Imitate a thick DAPI section, whose nuclei overlap and stand out little from cytoplasm and tails."""
    light, distance_um = (field.pixels / np.float32(150)) ** 2, field.truth[..., 0]
    inside = blur((distance_um / 3).clip(0, 1), 0.7)
    # Nuclei from another depth, and from nearer to the wall where the knife has cut it obliquely.
    step = rng.normal(0, rng.choice([2, 9]), 2).round().astype(int)
    shifted = np.roll(light * (distance_um > 8), step, (0, 1))
    light = np.maximum(light, shifted * inside * rng.uniform(0.3, 1))
    glow = rng.uniform(0, 0.5) * inside * np.exp(0.3 * smooth_noise(rng, light.shape, 12))
    light = light ** rng.uniform(0.5, 1) + glow + rng.uniform(0, 0.7) * blur(light, rng.uniform(1.5, 4))
    # Tails lie in the lumen as a smooth bundle, with a dark gap around it.
    bundle = smooth_noise(rng, light.shape, 16) + (distance_um - rng.uniform(45, 90)) / 12
    light += (rng.uniform(0.1, 0.6) * (bundle > 0.6) - light) * blur((bundle > 0).astype(np.float32), 0.8)
    light = light * (1 - rng.uniform(0, 0.9) * (1 - inside))
    return TubuleField(DAPI.prepare(light, DAPI.tubule_um_per_px, DAPI.tubule_um_per_px), field.truth)


def other_organs(data: Path) -> list[TubuleField]:
    """Other organs at the training sites. Their zoom is unknown, so it is varied.

    They teach `foreign` alone. Taught that they hold no outlines, a network misses unfamiliar testes.
    """
    scale, fields = BRIGHT_FIELD.tubule_um_per_px, []
    for index, path in enumerate(sorted(data.glob("he/organs/*.jpg"))):
        with suppress(InputError):  # a few are too dark to be taken for bright field
            slide = surveyed(read_rgb(path), (2, 1.3, 2.6)[index % 3], BRIGHT_FIELD)
            pixels = stored_slide(slide, scale)
            inside = field_mask(slide.field_um, pixels.shape, 1 / scale)
            fields.append(field_with_truth(pixels, 0, 0, inside))
    return fields


def without_tubules(data: Path, spec: NetworkSpec) -> list[TubuleField]:
    """Return pictures without tubules: other organs, and also cultured cells (DAPI) or smears."""
    organs = [rescale(read_rgb(path), 0.25) for path in datasets.nuinsseg_training_images(data)]
    if spec is BRIGHT_FIELD:
        smears = (read_rgb(data / "smear" / file) for file in datasets.smear_training_rows(data).file[::10])
        return [_foreign(spec, own) for own in (*_mosaics(organs), *smears)]
    cultures = [read_rgb(path)[:256, :256, 0] for path in sorted(data.glob("dapi/dsb2018/images/*"))[::3]]
    cultures = [rescale(tile, 0.5) for tile in cultures if tile.shape == (256, 256)]
    # At low power they look like a tubule that fills the picture, so they must not teach that it is none.
    mosaics = *_mosaics(cultures), *_mosaics([255 - tile[..., 0] for tile in organs])
    return [_foreign(spec, own, known=0) for own in mosaics]


def static(run: Run, spec: NetworkSpec) -> list[TubuleField]:
    rng, fields = np.random.default_rng(run.seed), []
    for grain in np.exp(rng.uniform(0, 4, 24)):
        noise = np.dstack([smooth_noise(rng, (400, 400), grain) for _ in range(spec.channels)])
        fields.append(_foreign(spec, (150 + rng.uniform(3, 50) * noise).clip(0)))
    return fields


def _labelled(
    spec: NetworkSpec, pixels: np.ndarray, labels: np.ndarray, um_per_px: float, known_um: float = np.inf
) -> TubuleField:
    """What lies farther than `known_um` from the labels is unknown."""
    known = cv2.distanceTransform((labels == 0).astype(np.uint8), cv2.DIST_L2, 5) * um_per_px < known_um
    return labelled_field(spec.prepare(pixels, um_per_px, spec.tubule_um_per_px), labels, um_per_px, known)


def _foreign(spec: NetworkSpec, pixels: np.ndarray, known: float = 1) -> TubuleField:
    """Label a picture at 1 um per pixel as showing no testis."""
    return field_with_truth(spec.prepare(pixels, 1, spec.tubule_um_per_px), 0, known, 1)


def _mosaics(tiles: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Join runs of nine small tiles, to fill a crop."""
    for i in range(0, len(tiles) - 8, 9):
        yield np.vstack([np.hstack(tiles[i + j : i + j + 3]) for j in (0, 3, 6)])
