"""Whether the report names the arrest of a simulated knockout, and none in real tissue that has no arrest.

python benchmarks/arrests.py [DATA] takes about two CPU minutes.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import gonadia
from gonadia.analysis.arrests import arrests
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi, render_he
from gonadia.testis.protocol import load_protocol

SEED, ANIMALS, FIELD_UM = 820_000, 3, (600, 560)
ELONGATED = ["elSpt-early", "elSpt-late"]
LOST = {"wild type": [], "no elongation": ELONGATED, "no spermatids": ["m2m", "Spc-sec", "RS", *ELONGATED]}
Field = tuple[str, str, str, np.ndarray | Path, float]  # protocol, group, animal, image and pixel size


def simulated() -> Iterator[Field]:
    for number, group in enumerate(group for group in LOST for _ in range(ANIMALS)):
        section = simulate_section("mouse", SEED + number, FIELD_UM, losses=dict.fromkeys(LOST[group], 1))
        yield "mouse-dapi", group, str(number), render_dapi(section, 0.4, SEED + number).pixels, 0.4
        yield "mouse-he", group, str(number), render_he(section, 0.5, SEED + number).pixels, 0.5


def real(data: Path) -> Iterator[Field]:
    """Each source is one group. One has lost its germ cells, and the others have spermatids."""
    for path in sorted((data / "he" / "mouse_fields" / "images").iterdir()):
        yield "mouse-he", "mouse fields", "mouse fields", path, 0.302
    figure = np.asarray(Image.open(data / "he" / "lesions" / "snyder_fig1.jpg").convert("RGB"))
    for top in (482, 978, 1474):
        yield "mouse-he", "Snyder's mice", "Snyder's mice", figure[top : top + 480, 178:822], 0.6
    pictures = pd.read_csv(data / "he" / "labs" / "pictures.csv")
    for row in pictures.query("site in ['fyp', 'laminario', 'kingdomms'] and um_per_px < 0.8").itertuples():
        if row.tissue == "testis":
            protocol = "rat-he" if row.species.startswith("rat") else "dog-he"
            yield protocol, row.site, row.site, data / "he" / "labs" / row.file, row.um_per_px


def show(fields: Iterator[Field], control: str | None) -> None:
    tables = [
        gonadia.analyse_testis(image, name, um_per_px=um_per_px).tubules.assign(group=group, animal=animal)
        for name, group, animal, image, um_per_px in fields
    ]
    for name, tubules in pd.concat(tables, ignore_index=True).query("not excluded").groupby("protocol"):
        found = {row["group"]: row for row in arrests(tubules, load_protocol(name), control)}
        for group, own in tubules.groupby("group"):
            arrest = (
                "before {before}, {pct_reached:.0f}%".format(**found[group]) if group in found else "none"
            )
            print(
                f"{name}, {group}: arrest {arrest}; {own.most_advanced.value_counts().to_dict()}", flush=True
            )


if __name__ == "__main__":
    show(simulated(), "wild type")
    if len(sys.argv) > 1:
        show(real(Path(sys.argv[1])), None)
