"""The real pictures whose nuclei or stages are model-labelled, and the regions that those labels are about.

`regions.csv` has regions of three kinds:

- `listed`: every nucleus in it is in the picture's file of nuclei. Elsewhere the files teach types alone.
- `tubule`: only its stage is known. A `listed` region may have a stage too.
- `kept-back`: a Sertoli-only tubule that no nucleus network learns from, so that it can score them.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from gonadia.images.files import read_pixels, read_rgb
from gonadia.recipes.datasets import OWN, nakata_training_panels
from gonadia.recipes.lab_pictures import lab_pictures, polygon, surveyed
from gonadia.testis.slide import Slide
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI

SERTOLI_ONLY = "kingdomms_depleted_mid"


@cache
def regions() -> pd.DataFrame:
    """The rows of `regions.csv`, each with its `shape_um`."""
    rows = pd.read_csv(OWN / "regions.csv", keep_default_na=False)
    return rows.assign(shape_um=rows.pop("corners_um").map(polygon))


def real_slide(data: Path, name: str) -> Slide:
    if name == "strip":  # tiles 02 and 03 are for testing
        tiles = [read_pixels(path)[..., 0] for path in sorted(data.glob("dapi/strip/0[4-7].png"))]
        return surveyed(np.hstack(tiles), 0.161, DAPI)
    if (path := data / "dapi" / "staged" / f"{name}.png").exists():
        um_per_px = pd.read_csv(path.with_name("labels.csv"), index_col="file").um_per_px[path.name]
        return surveyed(read_pixels(path)[..., 0], um_per_px, DAPI)
    for folder, um_per_px in {"mouse_fields": 0.302, "carnivore": 0.4}.items():
        if (path := data / "he" / folder / "images" / f"{name}.jpg").exists():
            return surveyed(read_rgb(path), um_per_px, BRIGHT_FIELD)
    return next(own for own in lab_pictures(data, "train").values() if own.path.stem == name).surveyed()


def nakata_slides(data: Path) -> list[Slide]:
    """The blue channel of the panels that may be trained on. They have no labels."""
    return [
        surveyed(read_rgb(data / "dapi" / "nakata" / row.file)[..., 2].copy(), row.um_per_px, DAPI)
        for row in nakata_training_panels(data).itertuples()
    ]
