"""The pictures of `he/labs` in the data folder, and their model-labelled outlines.

`lab_outlines.csv` holds the teacher's masks that a vision-language model judged right, some that it joined
or drew, and the stages that it read by eye. No person has checked them. A `background` row without corners
says that whatever no other row covers is background.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import shapely

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_rgb
from gonadia.recipes.datasets import OWN
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Slide, Tiling, survey
from gonadia.training.network_specs import BRIGHT_FIELD, NetworkSpec, as_stored

Use = Literal["train", "tuning", "test"]
# Pictures of the training sites that no network learns from. Errors are studied and thresholds fitted there.
TUNING = (
    "fyp_he_20x.png",
    "fyp_pas_duct.png",
    "kingdomms_depleted_low_a.jpg",
    "kingdomms_epi_low_b.jpg",
    "laminario_x40.jpg",
    "vetrini_orange_10x_b.jpg",
)


@dataclass(frozen=True)
class Outline:
    kind: str  # tubule, duct, vessel, background, unknown, or the chromosomes of a meiotic division
    stage: str  # a group of rat-he, or empty
    shape_um: shapely.Polygon


@dataclass(frozen=True)
class LabPicture:
    path: Path
    um_per_px: float
    is_testis: bool  # or else epididymis
    outlines: list[Outline]
    is_complete: bool  # whatever has no outline is background

    def shapes(self, *kinds: str) -> list[shapely.Polygon]:
        return [outline.shape_um for outline in self.outlines if outline.kind in kinds]

    def surveyed(self) -> Slide:
        return surveyed(read_rgb(self.path), self.um_per_px, BRIGHT_FIELD)


def lab_pictures(data: Path, use: Use) -> dict[str, LabPicture]:
    """By the name of its file, each picture that is set aside for `use`."""
    folder = data / "he" / "labs"
    labels, pictures = pd.read_csv(OWN / "lab_outlines.csv", keep_default_na=False), {}
    for row in pd.read_csv(folder / "pictures.csv").itertuples():
        if use == ("tuning" if row.file in TUNING else row.use):
            own = labels[labels.file == row.file]
            outlines = [
                Outline(kind, stage, polygon(corners, row.um_per_px))
                for kind, stage, corners in zip(own.kind, own.stage, own.corners_px, strict=True)
                if corners
            ]
            pictures[row.file] = LabPicture(
                folder / row.file, row.um_per_px, row.tissue == "testis", outlines, len(outlines) < len(own)
            )
    return pictures


def surveyed(pixels: np.ndarray, um_per_px: float, spec: NetworkSpec) -> Slide:
    image, protocol = ArrayImage(pixels, um_per_px), load_protocol(spec.protocol)
    return survey(image, protocol, spec.tubule_um_per_px, None, None, Tiling())


def stored_slide(slide: Slide, um_per_px: float) -> np.ndarray:
    """All of `slide` at `um_per_px`, stored as `NetworkSpec.prepare` stores it."""
    view = slide.view(um_per_px)
    return as_stored(slide.contrast.apply(view.read(0, 0, view.width, view.height)))


def polygon(corners: str, scale: float = 1) -> shapely.Polygon:
    return shapely.Polygon(np.array(corners.split(), float).reshape(-1, 2) * scale)
