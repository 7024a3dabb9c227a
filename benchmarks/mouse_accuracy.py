"""Mouse tubules, nuclei and stages against STAGETOOL's published output."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from PIL import Image
from scoring import Figure, exported_outlines, f1, matched_labels, matched_points, painted, share

from gonadia import api
from gonadia.images.files import read_pixels

TILE_PX = 1024


def figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    def run(image: Path, um_per_px: float) -> api.Outcome:
        return api.testis(
            image, scratch / image.stem, protocol="mouse-dapi", um_per_px=um_per_px, model=folder
        )

    dapi = data / "dapi"
    section = run(dapi / "section" / "section.png", 4.9)
    truth = read_pixels(dapi / "section" / "tubules.png")[..., 0]
    outlines = exported_outlines(section.folder / "qupath" / "section.geojson")
    hits = len(matched_labels(truth, painted(outlines, truth.shape)))
    units = np.repeat(
        np.eye(3, dtype=int), [hits, len(outlines) - hits, len(np.unique(truth)) - 1 - hits], axis=0
    )
    yield f1("Tubules of the DAPI section", "F1 at IoU 0.5", units, "another tool", floor=0.85)

    tiles = [read_pixels(path)[..., 0] for path in sorted(dapi.glob("strip/0?.png"))]
    Image.fromarray(np.hstack(tiles)).save(scratch / "strip.png")
    strip = run(scratch / "strip.png", 0.161)
    yield from _cells(dapi, pd.read_parquet(strip.folder / "tables" / "cells" / "strip.parquet"))

    marked = pd.read_csv(dapi / "strip" / "tubules.csv").dropna(subset="stage_model_labelled")
    calls = [_stage_at(strip, "strip", row.strip_x, row.strip_y) for row in marked.itertuples()]
    alike = int((marked.stage_model_labelled == calls).sum())
    yield share("Large tubules of the DAPI strip", "same stage", alike, len(marked), "model-labelled")

    staged, right = pd.read_csv(dapi / "staged" / "labels.csv"), 0
    for row in staged.itertuples():
        tubules = run(dapi / "staged" / row.file, row.um_per_px).tables["tubules"]
        right += tubules.nlargest(1, "area_um2").stage.tolist() == [row.stage]
    yield share(
        "STAGETOOL's example tubules, whose outlines were trained on",
        "same stage",
        right,
        len(staged),
        "expert",
    )


def _cells(dapi: Path, found: pd.DataFrame) -> Iterator[Figure]:
    truth = pd.read_csv(dapi / "strip" / "cells.csv")
    left = (truth.tile.str[:2].astype(int).to_numpy() - 1) * TILE_PX
    boxes = truth[["x0", "y0", "x1", "y1"]].to_numpy() + left[:, None] * [1, 0, 1, 0]
    rows, columns = matched_points(boxes, found[["x_px", "y_px"]].to_numpy())
    alike = int((truth["type"].to_numpy()[rows] == found["type"].to_numpy()[columns]).sum())
    data = "Cells of the DAPI strip"
    yield share(data, "found", len(rows), len(truth), "another tool", floor=0.9)
    yield share(data, "typed alike, of those found", alike, len(rows), "another tool", floor=0.8)


def _stage_at(outcome: api.Outcome, name: str, x: float, y: float) -> str | None:
    outlines = exported_outlines(outcome.folder / "qupath" / f"{name}.geojson")
    return next(iter(outcome.tables["tubules"].stage[shapely.contains_xy(outlines, x, y)]), None)
