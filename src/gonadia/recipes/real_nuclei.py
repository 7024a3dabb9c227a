"""Model-labelled nuclei of real testes. No person has checked them.

A file of `nuclei/` has one picture's nuclei as ellipses. They are a network's calls, which a vision-language
model corrected on overlays, or gave the type of their tubule's stage or of their place. An empty type could
not be told, and an `unsure` one may be no nucleus.
"""

from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely

from gonadia.recipes.lab_pictures import stored_slide
from gonadia.recipes.real_regions import real_slide, regions
from gonadia.testis.field import field_mask
from gonadia.training.network_specs import network_spec
from gonadia.training.nucleus_crops import NucleusField

_FOLDER = files("gonadia.recipes") / "nuclei"
UNSURE = "unsure"
ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)


def labelled_pictures(*starts: str) -> list[str]:
    """The names of the pictures that have a file of nuclei, and begin with one of `starts`."""
    names = (entry.name.removesuffix(".csv") for entry in _FOLDER.iterdir())
    return sorted(name for name in names if name.startswith(starts))


def real_nuclei(data: Path, name: str) -> NucleusField:
    slide = real_slide(data, name)
    scale, own = network_spec(slide.protocol).cell_um_per_px, regions()[regions().picture == name]
    pixels = stored_slide(slide, scale)

    def mask(kind: str) -> np.ndarray:
        shapes = shapely.geometrycollections(list(own.shape_um[own.kind == kind])) or shapely.Polygon()
        return field_mask(shapes, pixels.shape, 1 / scale)

    pixels[mask("kept-back")], known = pixels.max(), mask("listed").view(np.uint8)
    with (_FOLDER / f"{name}.csv").open("rb") as table:
        nuclei = pd.read_csv(table, keep_default_na=False)
    for row in nuclei[nuclei["type"] == UNSURE].itertuples():
        cv2.circle(
            known, (int(row.x_um / scale), int(row.y_um / scale)), int(row.width_um / 2 / scale), 0, -1
        )
    nuclei = nuclei[nuclei["type"] != UNSURE]
    kinds = nuclei["type"].to_numpy(str)[:, None] == np.array(slide.protocol.types)
    return NucleusField(pixels, _ellipses_um(nuclei) / scale - 0.5, kinds.astype(float), known)


def _ellipses_um(nuclei: pd.DataFrame) -> np.ndarray:
    """Return corners (n, 24, 2)."""
    x, y, length, width, angle = nuclei.drop(columns="type").to_numpy(float).T[..., None]
    ring = (length * np.cos(ANGLES) + 1j * width * np.sin(ANGLES)) / 2 * np.exp(1j * np.radians(angle))
    return np.dstack([x + ring.real, y + ring.imag])
