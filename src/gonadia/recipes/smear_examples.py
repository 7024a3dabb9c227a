"""The fields that the smear's stage classifier, calibration and gates are fitted to."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.parallel import core_count, ordered_map
from gonadia.recipes import datasets
from gonadia.recipes.smear_copies import Camera
from gonadia.simulate.lavage import simulate_lavage
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.cells import CELL_TYPES, Field, find_cells
from gonadia.smear.photo import Photo, read_photo
from gonadia.smear.stage import FOUR_STAGES, STAGES
from gonadia.smear.zoom import THRESHOLD

Finder = Callable[[Photo], Field]
BY_PEOPLE = ["secreit", "wet"]  # the sources whose stages people gave
WITH_LEUKOCYTES = "wet, with leukocytes"
ADDED_LEUKOCYTES = (0.2, 0.6)  # their share of all cells


def staged_rows(data: Path) -> pd.DataFrame:
    """Real smears with a stage: one that people gave, or one that follows from boxes or from cell shares.

    `stage` is one of three. `of_four` says whether a diestrus is metestrus, where the cells make that plain.
    """
    boxed = datasets.smear_training_rows(data).assign(for_network=True)
    counts = boxed[["n_leukocyte", "n_cornified", "n_nucleated"]].set_axis(CELL_TYPES, axis=1)
    shares = 100 * counts.div(counts.sum(axis=1), axis=0)[counts.sum(axis=1) >= 20].reindex(boxed.index)
    stages = datasets.plain_stages(boxed).mask(shares.leukocytes >= 50, "diestrus")
    boxed = boxed.assign(stage=stages, of_four=_of_four(shares))
    # Carpets of leukocytes are most of the lavages, and a few of them teach all that they can.
    lavages = datasets.lavage_training_rows(data).query("leukocytes < 75 or index % 4 == 0")
    rules = [
        lavages.leukocytes >= 25,
        lavages.nucleated >= 55,
        lavages.eval("cornified >= 65 and leukocytes < 5"),
    ]
    stages = pd.Series(np.select(rules, STAGES, ""), lavages.index)
    lavages = lavages.assign(
        source="wet, model-labelled", stage=stages.where(stages != ""), of_four=_of_four(lavages)
    )
    parts = [datasets.staged_by_people(data), boxed, lavages]
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(stage=rows.stage.mask(rows.of_four == "metestrus", "diestrus")).dropna(subset="stage")


def _of_four(percent: pd.DataFrame) -> pd.Series:
    """Metestrus is cornified cells with leukocytes, and diestrus is mostly leukocytes."""
    is_metestrus = percent.eval("leukocytes >= 25 and cornified >= 30 and cornified > 2 * nucleated")
    is_diestrus = percent.eval("leukocytes >= 50 and cornified < 15")
    return pd.Series("diestrus", percent.index).where(is_diestrus).mask(is_metestrus, "metestrus")


def examples(data: Path, network: Network, seed: int) -> pd.DataFrame:
    """Return the `staged_rows`, copies of them, simulated smears and sections, each with its `field`."""
    find = partial(find_cells, network=network)
    rng, rows = np.random.default_rng(seed), staged_rows(data).assign(camera=None, copy="")
    stained, unstained = (rows[rows.source == source] for source in BY_PEOPLE)

    def copies(of: pd.DataFrame, widths_px: tuple[int, int], least_area: float) -> pd.DataFrame:
        def camera() -> Camera:
            width_px, quality = round(np.exp(rng.uniform(*np.log(widths_px)))), int(rng.integers(55, 92))
            return Camera(width_px, quality, rng.uniform(least_area, 1), (rng.random(), rng.random()))

        return of.assign(camera=[camera() for _ in of.file], copy="camera")

    unseen = pd.concat([stained.query("not for_network")] * 4)
    blurs = [Camera(blur_px=np.exp(rng.uniform(0.2, 2.2))) for _ in unseen.file]
    real = [
        rows,
        copies(stained, (480, 720), 0.7),
        copies(stained, (600, 1280), 0.25),
        copies(unstained, (480, 1000), 0.5),
        unseen.assign(camera=blurs, copy="blurred"),
        section_rows(data, "train"),
    ]
    found = with_fields(data, pd.concat(real), find)
    return pd.concat([found, with_leukocytes(found, seed), _simulated(find, seed)], ignore_index=True)


def with_leukocytes(found: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Copy each unstained proestrus and estrus with added leukocytes, and label the copies diestrus.

    Few real lavages show leukocytes among many epithelial cells. Without these copies, the classifier goes by
    the epithelial cells until the leukocytes far outnumber them.
    """
    rng = np.random.default_rng(seed)

    def added(field: Field) -> Field:
        share = rng.uniform(*ADDED_LEUKOCYTES)
        count = round(len(field.kinds) * share / (1 - share))
        return replace(
            field,
            kinds=np.vstack([field.kinds, np.tile([0.9, 0.05, 0.05], (count, 1))]),
            scores=np.append(field.scores, rng.uniform(THRESHOLD, 0.8, count)),
            cover_maps=field.cover_maps + np.reshape([2 * count, 0, 0], (3, 1, 1)),
        )

    rows = pd.concat([found.query("source.str.startswith('wet') and stage != 'diestrus' and copy == ''")] * 3)
    return rows.assign(source=WITH_LEUKOCYTES, stage="diestrus", field=rows.field.map(added))


def section_rows(data: Path, use: str) -> pd.DataFrame:
    """Pictures of testis and epididymis from many labs, which the network never saw."""
    pictures = pd.read_csv(data / "he" / "labs" / "pictures.csv").query("use == @use")
    return pd.DataFrame(
        {"file": "../he/labs/" + pictures.file, "source": "section", "camera": None, "copy": ""}
    )


def with_fields(data: Path, rows: pd.DataFrame, find: Finder) -> pd.DataFrame:
    """Add the column `field`: what `find` finds in each row's image, or in its `camera`'s copy."""

    def look(job: tuple[str, Camera | None]) -> Field:
        file, camera = job
        rgb = read_rgb(data / "smear" / file)
        return _field(camera.copy(rgb) if camera else rgb, find)

    cameras = rows.camera if "camera" in rows else [None] * len(rows)
    return rows.assign(field=list(ordered_map(look, zip(rows.file, cameras, strict=True), core_count())))


def _simulated(find: Finder, seed: int) -> pd.DataFrame:
    """Simulate smears and lavages. Half are metestrus, because people staged no real field as metestrus."""
    rows = []
    for index, stage in enumerate([*FOUR_STAGES, "metestrus", "metestrus"] * 4):
        for source, simulate in (("simulated", simulate_smear), ("simulated lavage", simulate_lavage)):
            field = _field(simulate(stage, seed * 1000 + 20_000 + index, 576, 448).pixels, find)
            rows.append({"source": source, "of_four": stage, "field": field})
    table = pd.DataFrame(rows).assign(split_group="simulated", copy="")
    return table.assign(stage=table.of_four.replace("metestrus", "diestrus"))


def _field(rgb: np.ndarray, find: Finder) -> Field:
    """Find the cells of a picture. To save memory, only the totals of its maps are kept."""
    field = find(read_photo(ArrayImage(rgb)))
    return replace(field, cover_maps=field.cover_maps.sum(axis=(1, 2), keepdims=True))
