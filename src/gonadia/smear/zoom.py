"""Show a photograph to the cell network at the zoom that suits its cells."""

from collections import defaultdict

import cv2
import numpy as np
from scipy.special import expit

from gonadia.images.tiles import ALIGN_PX
from gonadia.models.network import Maps, Network, find_objects
from gonadia.smear.lighting import flatten
from gonadia.smear.photo import MIN_SIDE_PX, Photo

# Box widths of the three types at the zoom that the network works at.
WORKING_WIDTH_PX = np.array([8.6, 24.0, 19.5])
CELL_AREA_PX = 0.57 * WORKING_WIDTH_PX**2  # a cell fills this share of its box
THRESHOLD = 0.46
FIRST_LOOK_PX = 1_000_000
FIRST_ENLARGEMENT = 2.4  # at most
MAX_WORKING_PX = 6_000_000
# The sizes of cells that the network copes with, as a share of the size that it expects.
TOO_SMALL, TOO_LARGE = 0.7, 1.08
TOO_SMALL_IN_A_MEGAPIXEL = 0.5  # crowded cells also seem small, and enlarging them breaks them up
TOO_LARGE_WHEN_SOFT = 1.3  # a blur makes cells seem larger than they are
SOFT = 0.025  # the blur from which a picture is soft
# Cells of this size or more, found with less than this certainty, may be leukocytes that are seen too close.
DOUBTFUL_SIZE, DOUBTFUL_CERTAINTY = 0.98, 0.7
SURE_ENOUGH, SURER_BY = 0.65, 0.09  # the certainty that a look from farther off must have, and must gain
BAND_PX = 400_000  # a band of this many pixels stays in the processor's cache
HALO_PX = 16


class Look:
    """What the network makes of a photograph at one zoom."""

    def __init__(self, working: np.ndarray, zoom: float, network: Network) -> None:
        self.working, self.zoom = working, zoom
        self.maps = _in_bands(self.working, network)
        self.excess = float(np.exp(over_cells(self.maps, "zoom")))  # how much too large its cells are
        self.defocus = float(np.expm1(over_cells(self.maps, "defocus")) / WORKING_WIDTH_PX[1])
        found = find_objects(self.maps, THRESHOLD)
        found = found.without_doubles(0.4 * found.sizes[:, 0])
        self.found = found[
            (found.xy[:, 0] < self.working.shape[1]) & (found.xy[:, 1] < self.working.shape[0])
        ]
        self.certainty = float(
            (self.found.scores * self.found.kinds.max(axis=1)).sum() / (len(self.found.xy) + 1)
        )

    @classmethod
    def at(cls, rgb: np.ndarray, zoom: float, network: Network) -> "Look":
        return cls(flatten(_zoomed(rgb, zoom)), zoom, network)


def best_look(photo: Photo, network: Network) -> Look:
    """Look at about a megapixel, and again at another zoom while the cells are not of a good size.

    A small picture is enlarged for that too. In its own pixels, epithelial cells pass for leukocytes.
    """
    height, width = photo.pixels.shape[:2]
    limits = MIN_SIDE_PX / min(height, width), (MAX_WORKING_PX / (height * width)) ** 0.5
    megapixel = (FIRST_LOOK_PX / (height * width)) ** 0.5
    look = Look.at(photo.pixels, min(FIRST_ENLARGEMENT, megapixel), network)
    for _ in range(3):
        wanted = float(np.clip(look.zoom / look.excess, *limits))
        too_small = TOO_SMALL_IN_A_MEGAPIXEL if look.zoom >= megapixel else TOO_SMALL
        too_large = TOO_LARGE if look.defocus < SOFT else TOO_LARGE_WHEN_SOFT
        if too_small < look.zoom / wanted < too_large:
            break
        blur, look = look.defocus, Look.at(photo.pixels, wanted, network)
        look.defocus = max(look.defocus, blur)  # from farther off, a blur seems to vanish
    # Leukocytes seen too close pass for small epithelial cells. It is surer of them from farther off.
    is_doubtful = look.certainty < DOUBTFUL_CERTAINTY and look.excess > DOUBTFUL_SIZE
    if is_doubtful and look.defocus < SOFT and look.zoom / 2 >= limits[0]:
        farther = Look(_zoomed(look.working, 0.5), look.zoom / 2, network)
        is_surer = farther.certainty > max(SURE_ENOUGH, look.certainty + SURER_BY)
        if is_surer and farther.excess > TOO_SMALL:
            return farther
    return look


def _zoomed(pixels: np.ndarray, zoom: float) -> np.ndarray:
    return cv2.resize(
        pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_LINEAR
    )


def _in_bands(working: np.ndarray, network: Network) -> Maps:
    """The network's maps of `working`, which is padded with glass to a multiple of `ALIGN_PX`."""
    below, right = (-side % ALIGN_PX for side in working.shape[:2])
    padded = cv2.copyMakeBorder(working, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(1, 1, 1))
    step = max(8, BAND_PX // padded.shape[1] // ALIGN_PX) * ALIGN_PX
    parts = defaultdict(list)
    for top in range(0, max(1, len(padded) - 2 * HALO_PX), step):
        band = padded[top : top + step + 2 * HALO_PX]
        for name, plane in network(band).items():
            halo = HALO_PX * plane.shape[1] // len(band)
            parts[name].append(
                plane[:, halo if top else 0 : None if top + len(band) == len(padded) else -halo]
            )
    return {name: np.concatenate(planes, axis=1) for name, planes in parts.items()}


def over_cells(maps: Maps, name: str) -> float:
    """The mean of a coarse map where there are cells; 0 where there are none."""
    plane = maps[name][0]
    occupied = (
        cv2.resize(expit(maps["cover"].max(axis=0)), plane.shape[::-1], interpolation=cv2.INTER_AREA) ** 2
    )
    return float((plane * occupied).sum() / (occupied.sum() + 0.5))
