"""Studies of any size for the review app's benchmark: one analysed square of tissue, repeated.

Every slide then shows the same views, and differs from the others only in how much lies outside them.
"""

import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pandas as pd
import shapely
import tifffile

from gonadia import api
from gonadia.images.sources import content_hash
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi
from gonadia.study.store import open_study

PIECE_PX, TILE_PX, UM_PER_PX = 2048, 256, 0.32
SEED = 820_000


def analysed_piece(folder: Path) -> Path:
    side_um = round(PIECE_PX * UM_PER_PX) + 2
    pixels = render_dapi(simulate_section("mouse", SEED, (side_um, side_um)), UM_PER_PX, SEED).pixels
    tifffile.imwrite(folder / "piece.tif", pixels[:PIECE_PX, :PIECE_PX])
    return api.testis(
        folder / "piece.tif", folder / "piece", protocol="mouse-dapi", um_per_px=UM_PER_PX
    ).folder


def _write_image(path: Path, piece: np.ndarray, repeats: int, steps: tuple[int, ...]) -> None:
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for step in steps:
            small = cv2.resize(piece, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
            side_px, small = len(small) * repeats, np.tile(small, (max(1, TILE_PX // len(small)),) * 2)
            coded = {
                (y, x): imagecodecs.jpeg8_encode(small[y : y + TILE_PX, x : x + TILE_PX].copy(), level=85)
                for y, x in product(range(0, len(small), TILE_PX), repeat=2)
            }
            corners = product(range(0, side_px, TILE_PX), repeat=2)
            tiff.write(
                (coded[y % len(small), x % len(small)] for y, x in corners),
                shape=(side_px, side_px),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                subfiletype=int(step > 1),
                metadata=None,
            )


def repeated(piece: Path, repeats: int, has_pyramid: bool) -> Path:
    """A study whose slide is the piece `repeats` times across and down."""
    folder, path = piece.with_name(f"study-{repeats}"), piece.with_name(f"slide-{repeats}.tif")
    _write_image(
        path, tifffile.imread(piece.with_suffix(".tif")), repeats, (1, 4, 16, 64) if has_pyramid else (1,)
    )
    with open_study(shutil.copytree(piece, folder)) as study:
        (entry,) = study.inputs()
        own_calls, own_cells, calls, parts = study.tubules(entry), study.cells(entry), [], []
        for y, x in product(range(0, repeats * PIECE_PX, PIECE_PX), repeat=2):
            moves = {"tubule": len(calls), "x_px": x, "y_px": y}
            parts.append(own_cells.assign(**{name: own_cells[name] + by for name, by in moves.items()}))
            for call in own_calls:
                outline = shapely.affinity.translate(call.outline, x, y)
                calls.append(
                    replace(
                        call,
                        outline=outline,
                        **{name: getattr(call, name) + by for name, by in moves.items()},
                    )
                )
        cells = pd.concat(parts, ignore_index=True)
        cells["cell"] = cells.index + 1
        size = dict.fromkeys(["width", "height"], repeats * PIECE_PX)
        entry = replace(entry, path=path.absolute(), sha256=content_hash(path), **size)
        study.save(entry, calls, cells.to_parquet(index=False), study.preview(entry))
    return folder
