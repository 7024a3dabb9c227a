"""Model-labelled nuclei of the real mouse tubules in DAPI whose stage is known.

They are a network's calls, with the corrections in `dapi_corrections.csv`, which a vision-language model made
on overlays. No person has checked them.
"""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from gonadia.images.files import read_pixels
from gonadia.models.network import Network
from gonadia.recipes.lab_pictures import surveyed
from gonadia.recipes.self_labelled import corrected, self_labelled
from gonadia.testis.slide import Slide, Tiling
from gonadia.testis.tubules import TubuleFinder, find_tubules
from gonadia.training.network_specs import DAPI
from gonadia.training.nucleus_crops import NucleusField

FIRST_TRAINING_TILE, TILE_PX = 4, 1024  # tiles 02 and 03 are for testing
REACH_UM = 3  # of a correction


def labelled_dapi(data: Path, tubules: Network, teacher: Network) -> list[NucleusField]:
    with (files("gonadia.recipes") / "dapi_corrections.csv").open("rb") as table:
        corrections = pd.read_csv(table)
    scale, fields = DAPI.cell_um_per_px, []
    for name, (slide, staged) in staged_dapi(data, tubules).items():
        own = corrections[corrections.image == name]
        field = self_labelled(slide, DAPI, teacher, staged, "mouse")
        field = corrected(
            field,
            own[["x_um", "y_um"]].to_numpy() / scale,
            own["type"].tolist(),
            slide.protocol.types,
            REACH_UM / scale,
        )
        fields += [field] * len(staged)
    return fields


def staged_dapi(data: Path, tubules: Network) -> dict[str, tuple[Slide, list[tuple[shapely.Polygon, str]]]]:
    """By name, each image with the outline and stage of each of its tubules whose stage is known."""
    finder, images = TubuleFinder(tubules, DAPI.tubule_um_per_px, min_core=0.8), {}
    for name, pixels, um_per_px, stages in _staged_images(data):
        slide = surveyed(pixels, um_per_px, DAPI)
        staged = [
            (tubule.outline, stage)
            for tubule in find_tubules(slide, finder, Tiling())
            for xy, stage in stages
            if shapely.contains_xy(tubule.outline, *xy * um_per_px)
        ]
        if staged:
            images[name] = slide, staged
    return images


def _staged_images(data: Path) -> Iterator[tuple[str, np.ndarray, float, list[tuple[np.ndarray, str]]]]:
    """Each image's name, pixels and pixel size, and a point and the stage of each staged tubule."""
    for row in pd.read_csv(data / "dapi" / "staged" / "labels.csv").itertuples():
        pixels = read_pixels(data / "dapi" / "staged" / row.file)[..., 0]
        yield row.file, pixels, row.um_per_px, [(np.array(pixels.shape[::-1]) / 2, row.stage)]
    tiles = [
        read_pixels(path)[..., 0] for path in sorted(data.glob(f"dapi/strip/0[{FIRST_TRAINING_TILE}-7].png"))
    ]
    marked = pd.read_csv(data / "dapi" / "strip" / "tubules.csv").dropna(subset="stage_model_labelled")
    points = marked[["strip_x", "strip_y"]].to_numpy() - [(FIRST_TRAINING_TILE - 1) * TILE_PX, 0]
    yield "strip", np.hstack(tiles), 0.161, list(zip(points, marked.stage_model_labelled, strict=True))
