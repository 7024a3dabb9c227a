"""Time `gonadia smear` against SECREIT's VGG16 in one run. Needs the train extra and an idle machine."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from gonadia import api
from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.smear.quadrants import HEIGHT_PX, WIDTH_PX, judge_quadrants
from gonadia.training.networks import export
from gonadia.training.quadrant_networks import Secreit


def main(data: Path, repeats: int = 3) -> None:
    """Both run in ONNX Runtime. Our time includes reading, overlays, heat maps, tables and the report."""
    images = data / "smear" / "secreit" / "images"
    photos = [read_rgb(path) for path in sorted(images.iterdir())[:5]]
    rows = []
    with TemporaryDirectory() as scratch:
        vgg = Network(export(Secreit(pretrained=False), 3, (HEIGHT_PX, WIDTH_PX)))
        judge_quadrants(photos[0], vgg)
        for repeat in range(repeats):
            start = time.process_time()
            for photo in photos:
                judge_quadrants(photo, vgg)
            theirs = (time.process_time() - start) / len(photos)
            start, clock = time.process_time(), time.perf_counter()
            fields = len(api.smear(images, Path(scratch, str(repeat))).analysed)
            ours = time.process_time() - start
            rows.append(
                (theirs, ours / fields, theirs / (ours / fields), ours / (time.perf_counter() - clock))
            )
    print(
        "CPU seconds per field: VGG16 {:.2f}, gonadia {:.3f}; ratio {:.1f}; {:.1f} cores busy".format(
            *np.median(rows, axis=0)
        )
    )


if __name__ == "__main__":
    typer.run(main)
