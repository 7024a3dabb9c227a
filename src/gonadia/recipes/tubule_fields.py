"""The real pictures that the tubule networks learn from, and examples of what holds no tubule."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely

from gonadia.errors import InputError
from gonadia.images.files import read_pixels, read_rgb
from gonadia.recipes import datasets
from gonadia.recipes.lab_pictures import TEST_ANIMALS, LabPicture, stored_slide, surveyed
from gonadia.recipes.real_regions import nakata_slides
from gonadia.simulate.noise import blur, smooth_noise
from gonadia.testis.field import field_mask
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI, NetworkSpec, rescale
from gonadia.training.run import Run
from gonadia.training.tubule_crops import CORE_UM, TubuleField, distance_inside_um, field_with_truth

RIM_UM = 5  # outside an outline, where there is surely no other tubule
BETWEEN_UM = 20  # and so is a gap that is twice this wide at most
FOREIGN_ALONE = np.array([1, 0, 1], np.float32)  # see `other_organs`


def lab_field(picture: LabPicture) -> TubuleField:
    slide = picture.surveyed()
    pixels = stored_slide(slide, BRIGHT_FIELD.tubule_um_per_px)
    shape = tuple(round(side * BRIGHT_FIELD.tubule_um_per_px) for side in pixels.shape[:2])  # 1 um pixels

    def mask(*shapes: shapely.Geometry) -> np.ndarray:
        return np.any([field_mask(own, shape) for own in (*shapes, shapely.Polygon())], axis=0)

    profiles, labels = picture.shapes("tubule", "duct"), np.zeros(shape, np.uint16)
    for number, profile in enumerate(profiles, 1):
        labels[mask(profile)] = number
    # The teacher's masks stop short of the frame, where a tubule has no wall.
    labels = np.pad(labels[RIM_UM:-RIM_UM, RIM_UM:-RIM_UM], RIM_UM, mode="edge")
    near = shapely.union_all(shapely.buffer(profiles, BETWEEN_UM)).buffer(RIM_UM - BETWEEN_UM)
    known = mask(near.buffer(0), *picture.shapes("background", "vessel")) | picture.is_complete
    known &= ~mask(*picture.shapes("unknown"))
    within = mask(slide.field_um)
    is_duct = mask(*picture.shapes("vessel")) if picture.is_testis else within
    # Outlines are sure only within the field, and the surround lies beyond its fringe.
    known &= within | ~mask(slide.field_um.buffer(0.03 * np.sqrt(slide.field_um.area)))
    x0, y0, x1, y1 = (np.array(slide.field_um.buffer(60).bounds) / 2).clip(0).astype(int)
    field = field_with_truth(pixels, distance_inside_um(labels, 1), known, is_duct)
    return TubuleField(field.pixels[y0:y1, x0:x1].copy(), field.truth[y0:y1, x0:x1].copy())


def carnivores(data: Path, kind: str) -> list[TubuleField]:
    """The fields of the bears or the mink that are not set aside for testing."""
    return [
        _labelled(BRIGHT_FIELD, read_rgb(path), datasets.carnivore_tubules(path), 0.4)
        for animal, images in datasets.carnivore_fields(data).items()
        if animal.startswith(kind) and animal not in TEST_ANIMALS
        for path in images
    ]


def mouse_fields(data: Path) -> list[TubuleField]:
    return [
        _labelled(
            BRIGHT_FIELD, read_rgb(path), datasets.label_image(path, "masks") > 0, 0.302, only_near=True
        )
        for path in sorted(data.glob("he/mouse_fields/images/*.jpg"))
    ]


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
        fields.append(field_with_truth(pixels, np.full(pixels.shape, 2 * CORE_UM), upper))
    return fields


def as_dapi(field: TubuleField) -> TubuleField:
    """A bright field in which the haematoxylin glows. No real DAPI picture of a duct is at hand."""
    density = -np.log(field.pixels[..., 0].clip(1) / 150)
    is_picture = cv2.erode((blur(density.astype(np.float32), 4) < 1.5).view(np.uint8), np.ones((9, 9)))
    light = (density.clip(0) * is_picture) ** 2.5
    pixels = DAPI.prepare(light, BRIGHT_FIELD.tubule_um_per_px, DAPI.tubule_um_per_px)
    return TubuleField(pixels, cv2.resize(field.truth, pixels.shape[::-1], interpolation=cv2.INTER_AREA))


def as_thick_section(rng: np.random.Generator, field: TubuleField) -> TubuleField:
    """A DAPI field whose nuclei lie over each other, and stand out little from cytoplasm and tails."""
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
            fields.append(field_with_truth(pixels, 0 * inside, 0 * inside, inside))
    return fields


def without_tubules(data: Path, spec: NetworkSpec) -> list[TubuleField]:
    """Other organs; and cultured cells for DAPI, or smears for bright field."""
    organs = [read_rgb(path) for path in datasets.nuinsseg_training_images(data)]
    if spec is BRIGHT_FIELD:
        smears = (read_rgb(data / "smear" / file) for file in datasets.smear_training_rows(data).file[::10])
        return _mosaics(spec, organs, datasets.NUINSSEG_UM_PER_PX) + [
            _empty(spec.prepare(own, 1, 2)) for own in smears
        ]
    cultures = [read_rgb(path)[:256, :256, 0] for path in sorted(data.glob("dapi/dsb2018/images/*"))[::3]]
    cultures = [tile for tile in cultures if tile.shape == (256, 256)]
    mosaics = _mosaics(spec, cultures, 0.5) + _mosaics(spec, [255 - tile[..., 0] for tile in organs], 0.25)
    # At low power they look like a tubule that fills the picture, so they must not teach that it is none.
    return [TubuleField(own.pixels, own.truth * FOREIGN_ALONE) for own in mosaics]


def static(run: Run, spec: NetworkSpec) -> list[TubuleField]:
    rng = np.random.default_rng(run.seed)
    grains = np.exp(rng.uniform(0, 4, 24))
    planes = (
        np.dstack([smooth_noise(rng, (400, 400), grain) for _ in range(spec.channels)]) for grain in grains
    )
    return [_empty(spec.prepare((150 + rng.uniform(3, 50) * noise).clip(0), 1, 2)) for noise in planes]


def _labelled(
    spec: NetworkSpec, pixels: np.ndarray, labels: np.ndarray, um_per_px: float, only_near: bool = False
) -> TubuleField:
    """With `only_near`, other tubules are unlabelled, so only a thin band outside the labels is known."""
    outside_um = cv2.distanceTransform((labels == 0).astype(np.uint8), cv2.DIST_L2, 5) * um_per_px
    known = outside_um < (RIM_UM if only_near else np.inf)
    stored = spec.prepare(pixels, um_per_px, spec.tubule_um_per_px)
    return field_with_truth(stored, distance_inside_um(labels.astype(np.uint16), um_per_px), known)


def _empty(pixels: np.ndarray) -> TubuleField:
    everywhere = np.ones(pixels.shape[:2])
    return field_with_truth(pixels, 0 * everywhere, everywhere, everywhere)


def _mosaics(spec: NetworkSpec, tiles: list[np.ndarray], um_per_px: float) -> list[TubuleField]:
    """Runs of nine small tiles, joined to fill a crop."""
    small = [rescale(tile, um_per_px) for tile in tiles]
    joined = (
        np.vstack([np.hstack(small[i + j : i + j + 3]) for j in (0, 3, 6)])
        for i in range(0, len(small) - 8, 9)
    )
    return [_empty(spec.prepare(mosaic, 1, spec.tubule_um_per_px)) for mosaic in joined]
