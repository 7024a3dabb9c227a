"""The DAPI model on the figures of Nakata et al. 2015 and Meikar et al. 2014, against their authors' labels.

python benchmarks/published_dapi.py DATA prints how Nakata's real antibodies fall on the cell types.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import typer
from other_labs import analysed, call_at
from scipy.spatial import KDTree
from scoring import Figure, share
from skimage.filters import threshold_otsu

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_rgb
from gonadia.models.folder import Model, load_model
from gonadia.testis.intensities import measured_columns
from gonadia.testis.markers import Marker
from gonadia.testis.nuclei import NucleusFinder, find_nuclei
from gonadia.testis.protocol import UNSTAGED, load_protocol
from gonadia.testis.slide import Tiling, survey
from gonadia.testis.tubules import Tubule

PROTOCOL = load_protocol("mouse-dapi")
ELONGATED = "elSpt"  # the authors' steps do not say where early ones end and late ones begin
# By the first word of the authors' type.
TYPES = {
    "Sertoli": "Sert",
    "spermatogonium": "Spg",
    **dict.fromkeys(["preleptotene", "leptotene", "zygotene"], "Spc-prePach"),
    **dict.fromkeys(["pachytene", "diplotene"], "Spc-Pach"),
    "meiosis": "m2m",
    "secondary": "Spc-sec",
    "round": "RS",
    **dict.fromkeys(["elongating", "elongated"], ELONGATED),
}
REACH_UM = 4
# The classes that overlap each of the authors' stages.
CLASSES = {
    "I-II": ["I-V"],
    "II-V": ["I-V"],
    "VII-VIII": ["VI-VIII"],
    "VIII-IX": ["VI-VIII", "IX"],
    "X-XI": ["X-XI"],
    "XII-I": ["XII", "I-V"],
}
MARKERS = {"GATA4": ("fig[45]", 1), "ZBTB16": ("fig4", 0), "SYCP3": ("fig5", 0)}  # figures and channel


def figures(data: Path, model: Model) -> Iterator[Figure]:
    marked, name = nakata_nuclei(data, model)[1], "Nuclei that Nakata et al. typed"
    alike = marked["type"] == marked.called
    yield share(name, "found and typed alike", int(alike.sum()), len(marked), "expert", floor=0.8)
    for kind in ("Spg", "Sert"):
        own = alike[marked["type"] == kind]
        yield share(name, f"recall, {kind}", int(own.sum()), len(own), "expert")
    yield from _meikar(data, model)


def nakata_nuclei(data: Path, model: Model) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every nucleus that is found, and the authors' nuclei, each with the `row` and type of the nearest.

    A panel is a strip without a whole membrane, so it is taken as one tubule, and types are the network's.
    """
    folder = data / "dapi" / "nakata"
    sizes = pd.read_csv(folder / "panels.csv", index_col="file").um_per_px
    marked, found = pd.read_csv(folder / "cells.csv").assign(row=-1), []
    for file, own in marked.groupby("file"):
        image = ArrayImage(_without_lettering(read_rgb(folder / file)), sizes[file])
        slide = survey(image, PROTOCOL, model.card.um_per_px["tubules"], None, "3", Tiling())
        finder, frame = NucleusFinder.of(model), Tubule(slide.field_um, slide.field_um.exterior)
        nuclei = find_nuclei(slide, [frame], finder, Tiling())
        away_um, nearest = KDTree(nuclei.xy_um).query(own[["x", "y"]] * sizes[file])
        marked.loc[own.index, "row"] = np.where(away_um <= REACH_UM, nearest + sum(map(len, found)), -1)
        found.append(
            pd.DataFrame(nuclei.channels, columns=measured_columns(3)).assign(
                file=file, type=np.take(PROTOCOL.types, nuclei.probabilities.argmax(1))
            )
        )
    cells = pd.concat(found, ignore_index=True).replace({"type": {f"{ELONGATED}.*": ELONGATED}}, regex=True)
    types = marked.cell_type.str.split().str[0].map(TYPES)
    return cells, marked.assign(type=types, called=marked.row.map(cells["type"]))


def _without_lettering(pixels: np.ndarray) -> np.ndarray:
    is_white = (pixels.min(axis=2) > 170) & (np.ptp(pixels, axis=2) < 25)
    return cv2.inpaint(
        pixels, cv2.dilate(is_white.view(np.uint8), np.ones((5, 5), np.uint8)), 3, cv2.INPAINT_TELEA
    )


def _meikar(data: Path, model: Model) -> Iterator[Figure]:
    """Each field as it is, mirrored both ways, and transposed."""
    folder, calls = data / "dapi" / "meikar", []
    for row in pd.read_csv(folder / "fields.csv").query("figure == 'S2'").itertuples():
        pixels = read_rgb(folder / row.dapi)
        for turned in (pixels, pixels[::-1], pixels[:, ::-1], pixels.transpose(1, 0, 2)):
            analysis = analysed(turned, row.um_per_px, model)
            call = call_at(analysis, analysis.slide.field_um.centroid.buffer(40))
            calls += [(CLASSES[row.stage], call)] if call and not call.excluded else []
    name, n = "Six fields of Meikar et al., each turned four ways", 4 * len(CLASSES)
    wrong = sum(call.stage not in (*right, UNSTAGED) and not call.flags for right, call in calls)
    yield share(name, "outlined and counted", len(calls), n, "expert", floor=0.9)
    yield share(
        name, "a stage in the authors' range", sum(c.stage in right for right, c in calls), n, "expert"
    )
    yield share(name, "another stage and no flag", wrong, n, "expert")


def main(data: Path = Path("../shared/data")) -> None:
    """One threshold serves all panels of a marker. Where no automatic one is found, Otsu's split is given."""
    cells, marked = nakata_nuclei(data, load_model("mouse-dapi"))
    kinds = list(dict.fromkeys(TYPES.values()))
    print(f"| Marker | Typed by | {' | '.join(kinds)} |\n|{'---|' * (len(kinds) + 2)}")
    for name, (panels, channel) in MARKERS.items():
        own = cells[cells.file.str.contains(panels)]
        marker = Marker(name, channel=channel).fitted(own, is_integer=True)
        if marker.threshold is None:
            marker = replace(
                marker, threshold=threshold_otsu(marker.means(own).dropna().to_numpy()), automatic=False
            )
        positive, how = marker.positive(own), "automatic" if marker.automatic else "given"
        theirs = marked[marked.row.isin(own.index)].set_index("row")
        for judge, types in (("the authors", theirs["type"]), ("the model", own["type"])):
            shares = (positive[types.index[types == kind]] for kind in kinds)
            print(f"| {name}, {how} | {judge} | {' | '.join(f'{one.sum()}/{len(one)}' for one in shares)} |")


if __name__ == "__main__":
    typer.run(main)
