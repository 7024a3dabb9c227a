"""A simulated lab's slides with their true stages, for the benchmarks of `gonadia train`."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import tifffile

from gonadia import api
from gonadia.parallel import core_count, ordered_map
from gonadia.simulate.anatomy import Anatomy
from gonadia.simulate.section import Section, simulate_section

SEED = 830_000
SIDE_UM, UM_PER_PX = 900, 0.4
Stain = Callable[[Section, float, int], np.ndarray]


def labelled_slides(folder: Path, anatomy: Anatomy, stain: Stain, animals: Iterable[int]) -> Path:
    """A slide per animal, and a sheet with the stage of each tubule that lies mostly within its frame."""

    def draw(animal: int) -> list[tuple]:
        section, file = simulate_section(anatomy, SEED + animal, (SIDE_UM, SIDE_UM)), f"{animal}.tif"
        scale = {"resolution": (1e4 / UM_PER_PX,) * 2, "resolutionunit": "CENTIMETER"}
        tifffile.imwrite(folder / file, stain(section, UM_PER_PX, SEED + animal), tile=(256, 256), **scale)
        return [
            (file, f"animal {animal}", *np.divide(part.point_on_surface().coords[0], UM_PER_PX), tubule.stage)
            for tubule in section.tubules
            if (part := tubule.outline & shapely.box(0, 0, SIDE_UM, SIDE_UM)).area > 0.6 * tubule.outline.area
        ]

    folder.mkdir()
    rows = [row for own in ordered_map(draw, animals, core_count()) for row in own]
    sheet = pd.DataFrame(rows, columns=["file", "animal", "x_px", "y_px", "stage"])
    sheet.to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def calls(labels: Path, **options: Path | str) -> pd.DataFrame:
    """Each label beside the model's call, from `gonadia evaluate`."""
    return api.evaluate("testis", labels, labels.with_name("validation"), **options).tables["calls"]
