"""Slides of any size for the speed benchmark: one piece of tissue, mirrored again and again."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

from gonadia.images.files import read_pixels
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi, render_he

DAPI_UM_PER_PX, HE_UM_PER_PX = 0.161, 0.25
TILE_PX = 512
SEED = 800_000
GLASS = 242


def real_strip(data: Path) -> np.ndarray:
    return np.hstack([read_pixels(path)[..., -1] for path in sorted((data / "dapi" / "strip").glob("*.png"))])


@cache
def simulated(species: str) -> np.ndarray:
    """A square millimetre, drawn at twice the pixel size and enlarged."""
    render, um_per_px = (render_dapi, DAPI_UM_PER_PX) if species == "mouse" else (render_he, HE_UM_PER_PX)
    pixels = render(simulate_section(species, SEED, (1000, 1000)), 2 * um_per_px, SEED).pixels
    return cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)


def _mirrored(piece: np.ndarray, x: int, y: int) -> np.ndarray:
    def folded(start: int, size: int) -> np.ndarray:
        places = np.arange(start, start + TILE_PX) % (2 * size)
        return np.minimum(places, 2 * size - 1 - places)

    return piece[folded(y, piece.shape[0])].take(folded(x, piece.shape[1]), axis=1)


def _corners(side_px: int) -> list[tuple[int, int]]:
    return [(x, y) for y in range(0, side_px, TILE_PX) for x in range(0, side_px, TILE_PX)]


def write_dapi(path: Path, piece: np.ndarray, side_px: int, channels: int = 1) -> None:
    """Solid tissue as a tiled 16-bit OME-TIFF without a pyramid. Further channels show other places."""
    deep = piece.astype(np.uint16) * 16
    tiles = (_mirrored(deep, x + 700 * c, y) for c in range(channels) for x, y in _corners(side_px))
    names = ["DAPI", "SOX9", "SCP3"][:channels]
    tifffile.imwrite(
        path,
        tiles,
        shape=(channels, side_px, side_px),
        dtype=np.uint16,
        tile=(TILE_PX, TILE_PX),
        compression="zstd",
        compressionargs={"level": 1},
        photometric="minisblack",
        bigtiff=True,
        ome=True,
        metadata={"axes": "CYX", "Channel": {"Name": names}, "PhysicalSizeX": DAPI_UM_PER_PX},
    )


def write_he(path: Path, piece: np.ndarray, side_px: int, tissue_px: int) -> None:
    """A square of tissue in the corner of grainy glass, as a scanner stores it: a pyramid of JPEG tiles."""
    piece = piece[: len(piece) // TILE_PX * TILE_PX, : len(piece) // TILE_PX * TILE_PX]  # so tiles repeat
    grain = np.random.default_rng(0).normal(GLASS, 1.5, (TILE_PX, TILE_PX, 3)).astype(np.uint8)
    glass = imagecodecs.jpeg8_encode(grain, level=80)

    def tiles(step: int) -> Iterator[bytes]:
        small, edge = (
            cv2.resize(piece, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA),
            tissue_px // step,
        )
        period = 2 * len(small)

        @cache
        def encoded(x: int, y: int, width: int, height: int) -> bytes:
            tile = _mirrored(small, x, y)
            tile[height:], tile[:, width:] = GLASS, GLASS
            return imagecodecs.jpeg8_encode(tile, level=80)

        for x, y in _corners(side_px // step):
            tissue = min(edge - x, TILE_PX), min(edge - y, TILE_PX)
            yield encoded(x % period, y % period, *tissue) if min(tissue) > 0 else glass

    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for step in (1, 4, 16):
            tiff.write(
                tiles(step),
                shape=(side_px // step, side_px // step, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                subfiletype=int(step > 1),
                resolution=(1e4 / HE_UM_PER_PX / step,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
            )
