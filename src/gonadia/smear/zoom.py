"""Show a photograph to the cell network at the zoom that suits its cells."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from gonadia.images.tiles import ALIGN_PX
from gonadia.models.network import Maps, Network, find_objects
from gonadia.smear.lighting import flatten
from gonadia.smear.photo import MIN_SIDE_PX, Photo

# Box widths of the three types at the zoom that the network works at.
WORKING_WIDTH_PX = np.array([8.6, 24.0, 19.5])
THRESHOLD = 0.46
FIRST_LOOK_PX = 1_000_000
MAX_WORKING_PX = 6_000_000
TOO_SMALL = 0.7  # the network copes with cells of this share of the size that it expects
TOO_LARGE_WHEN_SOFT = 1.3  # a blur makes cells seem larger than they are
BAND_PX = 400_000  # a band of this many pixels stays in the processor's cache
HALO_PX = 16


@dataclass(frozen=True)
class _Search:
    """Sizes of cells are given as a share of what the network expects."""

    first_enlargement: float  # at most
    too_large: float
    too_small_in_a_megapixel: float  # crowded cells also seem small, and enlarging them breaks them up
    doubtful_from: float  # the size from which they may be leukocytes that are seen too close
    certain: float  # the certainty from which they are not
    surely_from: float  # the certainty that a look from farther off must have
    surer_by: float  # and what it must gain
    soft_from: float  # the blur from which a picture is soft, and that look is not taken
    keeps_blur: bool  # whether the worst blur of any look counts: from farther off, a blur seems to vanish


# A network that has learned only sharp, stained smears takes an enlarged picture's cells for larger ones.
_SHARP_ONLY = _Search(
    first_enlargement=1,
    too_large=1.3,
    too_small_in_a_megapixel=TOO_SMALL,
    doubtful_from=0,
    certain=0.6,
    surely_from=0,
    surer_by=0.04,
    soft_from=0.04,
    keeps_blur=False,
)
_ANY_CAMERA = _Search(
    first_enlargement=2.4,
    too_large=1.08,
    too_small_in_a_megapixel=0.5,
    doubtful_from=0.98,
    certain=0.7,
    surely_from=0.65,
    surer_by=0.09,
    soft_from=0.025,
    keeps_blur=True,
)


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
    search = _ANY_CAMERA if "unstained" in network.outputs else _SHARP_ONLY
    limits = MIN_SIDE_PX / min(height, width), (MAX_WORKING_PX / (height * width)) ** 0.5
    megapixel = (FIRST_LOOK_PX / (height * width)) ** 0.5
    look = Look.at(photo.pixels, min(search.first_enlargement, megapixel), network)
    for _ in range(3):
        wanted = float(np.clip(look.zoom / look.excess, *limits))
        too_small = search.too_small_in_a_megapixel if look.zoom >= megapixel else TOO_SMALL
        too_large = search.too_large if look.defocus < search.soft_from else TOO_LARGE_WHEN_SOFT
        if too_small < look.zoom / wanted < too_large:
            break
        blur, look = look.defocus, Look.at(photo.pixels, wanted, network)
        if search.keeps_blur:
            look.defocus = max(look.defocus, blur)
    # Leukocytes seen too close pass for small epithelial cells. It is surer of them from farther off.
    is_doubtful = look.certainty < search.certain and look.excess > search.doubtful_from
    if is_doubtful and look.defocus < search.soft_from and look.zoom / 2 >= limits[0]:
        farther = Look(_zoomed(look.working, 0.5), look.zoom / 2, network)
        is_surer = farther.certainty > max(search.surely_from, look.certainty + search.surer_by)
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
