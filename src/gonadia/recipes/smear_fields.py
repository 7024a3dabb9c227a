"""The real and simulated pictures that the smear network learns from.

`smear_crops.csv` is model-labelled: squares in which an earlier network was wrong, with what they hold.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gonadia.images.files import read_rgb
from gonadia.recipes import datasets
from gonadia.recipes.lavages import LAVAGE_ZOOM, training_lavages, unboxed
from gonadia.simulate.lavage import simulate_lavage
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.stage import FOUR_STAGES
from gonadia.training.network_specs import rescale
from gonadia.training.run import Run
from gonadia.training.smear_crops import (
    NO_CELLS,
    SmearField,
    at_working_zoom,
    simulated_sections,
    static_field,
    stored_smear,
)

Sets = dict[str, list[SmearField]]  # a field that is listed twice is drawn twice as often
FLOORS = {
    "diestrus": (0.35, 0, 0, 0),
    "proestrus": (0, 0.9, 0, 0.55),
    "estrus": (0, 0.97, 0.85, 0),
    "leukocytes": (0.9, 0, 0, 0),
    "no-leukocytes": (0, 0.99, 0, 0),
    "cornified": (0, 0, 0.85, 0),
    "nucleated": (0, 0, 0, 0.75),
}
LAVAGE_UM_PER_PX = 1.19  # at the working zoom
SECREIT_ZOOM = 0.9  # brings its pictures to the working zoom
MARGIN_PX = 50  # around a labelled square, at that zoom


def smear_sets(run: Run) -> Sets:
    """Return the sets that no network has labelled. Real lavages are balanced by their commonest type."""
    rng, boxed = np.random.default_rng(run.seed), []
    for row in datasets.smear_training_rows(run.data).itertuples():
        rgb = read_rgb(run.data / "smear" / row.file)
        if len(cells := datasets.smear_boxes(run.data / "smear" / row.boxes, rgb.shape)):
            boxed.append(at_working_zoom(stored_smear(rgb), cells))
    diestrus = [own for own in boxed if (own.cells[:, 0] == 0).sum() > 5 + 0.6 * len(own.cells)]
    lavages = [(shares.argmax(), unboxed(rgb, shares)) for rgb, shares in training_lavages(run.data)]
    smears = [
        simulate_smear(["diestrus", *FOUR_STAGES][n % 5], n, 640, 640) for n in run.seeds("smears", 100)
    ]
    carpets = [
        simulate_smear("diestrus", n, 400, 400, covered=0.6 + n % 4 / 2) for n in run.seeds("full", 16)
    ]
    wet = (simulate_lavage(FOUR_STAGES[n % 4], n, 512, 512, 0.6) for n in run.seeds("lavages", 280))
    return {
        "boxed": [own for own in boxed for _ in range(round(len(own.cells) ** 0.5))],
        "diestrus": diestrus + [_paler(own) for own in diestrus],
        "simulated": [at_working_zoom(stored_smear(own.pixels), own.cells) for own in smears + carpets * 2],
        "simulated lavages": [
            at_working_zoom(stored_smear(own.pixels), own.cells, 0.6 / LAVAGE_UM_PER_PX, "unstained")
            for own in wet
        ],
        "lavages": _evenly(lavages),
        "unlabelled lavages": _evenly((most, replace(own, floors=(0, 0, 0, 0))) for most, own in lavages),
        "other tissue": _other_tissue(run.data),
        "sections": simulated_sections(run),
        "static": [static_field(rng) for _ in range(run.scaled(100))],
    }


def with_known_shares(data: Path) -> list[SmearField]:
    """The fields that people staged, and the model-labelled squares. Each label is drawn equally often."""
    staged = datasets.staged_by_people(data).query("for_network").itertuples()
    fields = [(f"{row.source} {row.stage}", _holding(data, row.file, row.stage)) for row in staged]
    for file, *square, holds in pd.read_csv(datasets.OWN / "smear_crops.csv").itertuples(index=False):
        fields.append((holds, _holding(data, file, holds, square)))
    return _evenly(fields)


def _holding(data: Path, file: str, holds: str, square: list[int] | None = None) -> SmearField:
    """Give a picture the `FLOORS` of what it `holds`. `square` (x, y and side) limits them to a part."""
    is_wet, stored = file.startswith("wet/"), stored_smear(read_rgb(data / "smear" / file))
    zoom = LAVAGE_ZOOM if is_wet else SECREIT_ZOOM
    pixels = np.dstack([stored, np.full(stored.shape[:2], 200 if square else 0, np.uint8)])
    if square:
        (x, y, side), margin = square, round(MARGIN_PX / zoom)
        pixels[y : y + side, x : x + side, 3] = 0
        pixels = pixels[max(0, y - margin) : y + side + margin, max(0, x - margin) : x + side + margin]
    field = at_working_zoom(pixels, NO_CELLS, zoom, "unstained" if is_wet else "stained")
    return replace(field, floors=FLOORS[holds])


def _evenly(grouped: Iterable[tuple[object, SmearField]]) -> list[SmearField]:
    """Repeat the fields, so that each group has about as many."""
    groups, fields = zip(*grouped, strict=True)
    return [
        own for group, own in zip(groups, fields, strict=True) for _ in range(1000 // groups.count(group))
    ]


def _paler(field: SmearField) -> SmearField:
    pixels = (200 * (field.pixels / 200) ** 0.45).round().astype(np.uint8)
    return replace(field, pixels=pixels, fine=field.fine and _paler(field.fine))


def _other_tissue(data: Path) -> list[SmearField]:
    paths = datasets.nuinsseg_training_images(data)[::6] + sorted(data.glob("he/carnivore/images/*.jpg"))[::3]
    paths += sorted(data.glob("he/mouse_fields/images/*")) + sorted(data.glob("dapi/dsb2018/images/*"))[::25]
    images = [stored_smear(read_rgb(path)) for path in paths + sorted(data.glob("dapi/strip/0[4-7].png"))]
    # Sections come at low power too, where their nuclei are as small as leukocytes.
    images += [rescale(image, 0.4) for image in images if min(image.shape[:2]) > 600] * 2
    return [SmearField(image, NO_CELLS, "foreign") for image in images]
