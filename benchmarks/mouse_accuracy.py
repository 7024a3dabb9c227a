"""Mouse tubules, nuclei, stages and markers against STAGETOOL's published images and output."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import published_dapi
import shapely
import tifffile
from scipy.spatial import KDTree
from scoring import Figure, exported_outlines, f1, matched_labels, matched_points, painted, share

from gonadia import api
from gonadia.images.files import read_pixels
from gonadia.models.folder import load_model

TILE_PX = 1024
PLANTED = ["Sert", "Spc-Pach", "RS"]
# Verdicts on 200 random detections of the shipped model in tiles 02 and 03; model-labelled.
VERDICTS = Path(__file__).parent / "strip_detections.csv"
CELLS = "Cells of strip tiles 02 and 03"


def figures(data: Path, folder: Path, scratch: Path) -> Iterator[Figure]:
    dapi = data / "dapi"
    options = {"protocol": "mouse-dapi", "model": folder}
    api.testis(dapi / "section" / "section.png", scratch / "section", um_per_px=4.9, **options)
    truth = read_pixels(dapi / "section" / "tubules.png")[..., 0]
    outlines = exported_outlines(scratch / "section" / "qupath" / "section.geojson")
    hits = len(matched_labels(truth, painted(outlines, truth.shape)))
    units = np.repeat(
        np.eye(3, dtype=int), [hits, len(outlines) - hits, len(np.unique(truth)) - 1 - hits], axis=0
    )
    yield f1("Tubules of the DAPI section", "F1 at IoU 0.5", units, "another tool", floor=0.85)

    cells = pd.read_csv(dapi / "strip" / "cells.csv")
    cells[["x0", "x1"]] += ((cells.tile.str[:2].astype(int) - 1) * TILE_PX).to_numpy()[:, None]
    _write_strip(dapi, cells, scratch / "strip.tif")
    strip = api.testis(scratch / "strip.tif", scratch / "strip", um_per_px=0.161, markers=PLANTED, **options)
    found = pd.read_parquet(strip.folder / "tables" / "cells" / "strip.parquet")
    found = found[found.x_px.between(TILE_PX, 3 * TILE_PX)]
    rows, columns = matched_points(
        cells[["x0", "y0", "x1", "y1"]].to_numpy(), found[["x_px", "y_px"]].to_numpy()
    )
    reference = pd.Series(cells["type"].to_numpy()[rows], found.index[columns]).reindex(found.index)
    yield from _cells(cells, found.assign(reference=reference))

    marked = pd.read_csv(dapi / "strip" / "tubules.csv").query("tubule in ['A', 'B']")
    outlines = exported_outlines(strip.folder / "qupath" / "strip.geojson")
    alike = sum(
        strip.tables["tubules"].stage[shapely.contains_xy(outlines, row.strip_x, row.strip_y)].tolist()
        == [row.stage_by_stagetool]
        for row in marked.itertuples()
    )
    yield share("Tubules A and B of the strip", "same stage", alike, len(marked), "another tool")
    yield from published_dapi.figures(data, load_model("mouse-dapi", folder))


def _write_strip(dapi: Path, cells: pd.DataFrame, path: Path) -> None:
    """The joined tiles, and a noisy channel per planted type, lit in the ellipses of STAGETOOL's boxes."""
    rng = np.random.default_rng(0)
    channels = [np.hstack([read_pixels(tile)[..., 0] for tile in sorted(dapi.glob("strip/0?.png"))])]
    for name in PLANTED:
        signal = np.zeros_like(channels[0])
        for box in cells[cells["type"] == name].itertuples():
            ellipse = ((box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2), (box.x1 - box.x0, box.y1 - box.y0), 0
            cv2.ellipse(signal, ellipse, rng.uniform(80, 160), -1)
        glow = 12 + 0.05 * channels[0] + cv2.GaussianBlur(signal, (0, 0), 2)
        channels.append(rng.poisson(glow).clip(0, 255).astype(np.uint8))
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", *PLANTED]}}
    tifffile.imwrite(path, np.stack(channels), photometric="minisblack", ome=True, metadata=metadata)


def _cells(truth: pd.DataFrame, found: pd.DataFrame) -> Iterator[Figure]:
    """`found.reference` is the type of the matched reference cell, where there is one."""
    matched, alike = int(found.reference.notna().sum()), found.reference[found["type"] == found.reference]
    yield share(CELLS, "found", matched, len(truth), "another tool", floor=0.9)
    yield share(CELLS, "typed alike, of those found", len(alike), matched, "another tool", floor=0.8)
    for name, n in truth["type"].value_counts().items():
        yield share(CELLS, f"recall, {name}", int((alike == name).sum()), n, "another tool")

    verdicts = pd.read_csv(VERDICTS)
    distance, _ = KDTree(found[["x_px", "y_px"]]).query(verdicts[["x_px", "y_px"]])
    if len(judged := verdicts.verdict[distance < 6]) >= 0.9 * len(verdicts):  # else they are another model's
        false = int((judged != "nucleus").sum())
        yield share(
            "Random detections in those tiles", "doubles or no nucleus", false, len(judged), "model-labelled"
        )

    lit = np.array([found.reference == name for name in PLANTED])
    positive = np.array([found[f"{name}_positive"] for name in PLANTED])
    data = "Markers planted in three cell types of those tiles"
    yield share(data, "their cells positive", int(positive[lit].sum()), int(lit.sum()), "simulated")
    yield share(data, "other cells positive", int(positive[~lit].sum()), int((~lit).sum()), "simulated")
