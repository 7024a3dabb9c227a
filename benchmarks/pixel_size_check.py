"""How often the nuclei expose a pixel size that is twofold wrong, and how often they doubt a right one.

python benchmarks/pixel_size_check.py DATA
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_pixels
from gonadia.models.folder import load_model
from gonadia.testis.nuclei import NucleusFinder
from gonadia.testis.protocol import load_protocol
from gonadia.testis.scale import fitting_um_per_px
from gonadia.testis.slide import Tiling, survey


def images(data: Path, protocol: str) -> Iterator[tuple[Path, float]]:
    if protocol == "mouse-dapi":
        yield from ((path, 0.161) for path in sorted(data.glob("dapi/strip/*.png")))
        staged = pd.read_csv(data / "dapi" / "staged" / "labels.csv")
        yield from ((data / "dapi" / "staged" / row.file, row.um_per_px) for row in staged.itertuples())
    else:
        yield from ((path, 0.4) for path in sorted(data.glob("he/carnivore/images/bear*")))
        yield from ((path, 0.302) for path in sorted(data.glob("he/mouse_fields/images/*")))


def main(data: Path) -> None:
    for name in ("mouse-dapi", "dog-he"):
        model, protocol = load_model(name), load_protocol(name)
        scales = model.card.um_per_px
        for error in (0.5, 1, 2):
            fits = []
            for path, um_per_px in images(data, name):
                image = ArrayImage(read_pixels(path), um_per_px * error)
                slide = survey(image, protocol, scales["tubules"], None, None, Tiling())
                fit = fitting_um_per_px(slide, NucleusFinder.of(model))
                fits.append(fit and fit / um_per_px)
            flagged = np.array([fit for fit in fits if fit])
            offered = f"; offered {flagged.min():.2f} to {flagged.max():.2f} times it" if len(flagged) else ""
            print(f"{name}, {error:g} times the true size: {len(flagged)} of {len(fits)} flagged{offered}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
