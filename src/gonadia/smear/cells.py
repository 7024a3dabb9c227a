"""Find and type the cells of a smear, whatever its zoom."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from gonadia.images.tiles import ALIGN_PX
from gonadia.models.network import Maps, Network, find_objects
from gonadia.smear.appearance_features import look_maps
from gonadia.smear.lighting import flatten
from gonadia.smear.photo import MIN_SIDE_PX, Photo

CELL_TYPES = ["leukocytes", "cornified", "nucleated"]
# Box widths of the three types at the zoom that the network works at.
WORKING_WIDTH_PX = np.array([8.6, 24.0, 19.5])
THRESHOLD = 0.46
FIRST_LOOK_PX = 1_000_000
MAX_WORKING_PX = 6_000_000
# The network copes with cells this much larger, or smaller, than it expects.
TOO_LARGE, TOO_SMALL = 1.3, 0.7
FAR_TOO_SMALL = 0.5
CLOSE_ENOUGH = 1.15  # once a look is cheap, the zoom is set this exactly
CHEAP_PX = 500_000
CERTAIN = 0.6
COARSE_DEFOCUS, SOFT_DEFOCUS = 0.028, 0.04
BAND_PX = 400_000  # a band of this many pixels stays in the processor's cache
HALO_PX = 16


@dataclass(frozen=True)
class Field:
    """The cells of one photograph. Lengths are in pixels of the file."""

    xy_px: np.ndarray
    width_px: np.ndarray
    kinds: np.ndarray  # (n, 3) probabilities
    scores: np.ndarray  # how sure the network is that each is a cell
    cover_maps: np.ndarray  # (3, rows, columns): where each type lies, clumps included
    map_scale: float  # their pixels per pixel of the file
    clumped: float  # share of the cells' area that lies in dark masses, where few can be told apart
    bright: float  # share of the cells that are brighter than the glass, as only unstained ones are
    foreign: float  # 0 to 1: how much the stained parts look like something other than a smear
    defocus: float  # blur, as a share of a cornified cell's width
    area_px: int  # at the zoom that the network works at
    # Only a network that a lab has trained gives out its hidden layers; with the others, k is 0.
    look_maps: np.ndarray  # (k, rows, columns); see looks.py
    cell_looks: np.ndarray  # (n, k): what the network typed each cell from
    by_fallback: bool = False  # whether the network for unstained and coarse smears found them

    @property
    def cover(self) -> np.ndarray:
        """The area that each type covers, in cells of that type."""
        return self.cover_maps.sum(axis=(1, 2)) * 16 / (0.57 * WORKING_WIDTH_PX**2)

    @property
    def sureness(self) -> np.ndarray:
        """From 0 for a cell that was only just found, to 1."""
        return ((self.scores - THRESHOLD) / (1 - THRESHOLD)) ** 2

    @property
    def unmistakable(self) -> np.ndarray:
        """Near 1 for a cell whose score no speck of stain reaches, and else near 0."""
        return expit((self.scores - 0.82) / 0.03)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.kinds.argmax(axis=1), minlength=len(CELL_TYPES))


class _Look:
    """What the network makes of a photograph at one zoom."""

    def __init__(self, working: np.ndarray, zoom: float, network: Network) -> None:
        self.working, self.zoom = working, zoom
        self.maps = _in_bands(self.working, network)
        self.excess = float(np.exp(_over_cells(self.maps, "zoom")))  # how much too large its cells are
        self.defocus = float(np.expm1(_over_cells(self.maps, "defocus")) / WORKING_WIDTH_PX[1])
        found = find_objects(self.maps, THRESHOLD)
        found = found.without_doubles(0.4 * found.sizes[:, 0])
        self.found = found[
            (found.xy[:, 0] < self.working.shape[1]) & (found.xy[:, 1] < self.working.shape[0])
        ]
        self.certainty = float(
            (self.found.scores * self.found.kinds.max(axis=1)).sum() / (len(self.found.xy) + 1)
        )

    @property
    def is_mostly_leukocytes(self) -> bool:
        return bool(2 * self.found.kinds[:, 0].sum() > len(self.found.xy))


def _best_look(photo: Photo, network: Network, is_fallback: bool) -> _Look:
    """Look at about a megapixel, and again at another zoom while the cells are not of a good size.

    Only the fallback network has learned coarse pictures well enough for a finer search.
    """
    height, width = photo.pixels.shape[:2]
    limits = MIN_SIDE_PX / min(height, width), (MAX_WORKING_PX / (height * width)) ** 0.5
    megapixel = (FIRST_LOOK_PX / (height * width)) ** 0.5

    def at(zoom: float) -> _Look:
        return _Look(flatten(_zoomed(photo.pixels, zoom)), zoom, network)

    def is_large_and_coarse(look: _Look) -> bool:
        """As a photograph at low power is."""
        return megapixel <= 1 and look.defocus > COARSE_DEFOCUS

    def settled(look: _Look) -> _Look:
        for attempt in range(3):
            wanted = float(np.clip(look.zoom / look.excess, *limits))
            # Beyond a megapixel, enlarging slightly small cells only breaks them into several.
            if is_fallback and FAR_TOO_SMALL * wanted < megapixel < wanted and not is_large_and_coarse(look):
                wanted = megapixel
            is_cheap = is_fallback and attempt > 0 and height * width * wanted**2 < CHEAP_PX
            least, most = (1 / CLOSE_ENOUGH, CLOSE_ENOUGH) if is_cheap else (TOO_SMALL, TOO_LARGE)
            if least < look.zoom / wanted < most:
                break
            look = at(wanted)
        return look

    first = min(1.0, megapixel)
    look = settled(at(first))
    # In a coarse picture, epithelial cells pass for leukocytes. True ones are too large at twice the zoom.
    may_be_coarse = height * width * look.zoom**2 < CHEAP_PX or is_large_and_coarse(look)
    if is_fallback and look.is_mostly_leukocytes and may_be_coarse and first <= look.zoom <= limits[1] / 2:
        closer = at(2 * look.zoom)
        if closer.excess < CLOSE_ENOUGH:
            return settled(closer)
    # Leukocytes seen too close pass for small epithelial cells. It is surer of them from farther off.
    if look.certainty < CERTAIN and look.defocus < SOFT_DEFOCUS and look.zoom / 2 >= limits[0]:
        farther = _Look(_zoomed(look.working, 0.5), look.zoom / 2, network)
        if farther.certainty > look.certainty + 0.04 and farther.excess > TOO_SMALL:
            return farther
    return look


def find_cells(photo: Photo, network: Network, is_fallback: bool = False) -> Field:
    look = _best_look(photo, network, is_fallback)
    zoom, working, maps, found = look.zoom, look.working, look.maps, look.found
    cover = maps["cover"][:, : working.shape[0] // 4, : working.shape[1] // 4]
    hidden = maps.get("features", maps["kind"][:0])
    return Field(
        xy_px=found.xy / zoom / photo.scale,
        width_px=found.sizes[:, 0] / zoom / photo.scale,
        kinds=found.kinds,
        scores=found.scores,
        cover_maps=expit(cover) * (cover > -1.5),
        map_scale=zoom * photo.scale / 4,
        clumped=_clumped(working, cover),
        bright=_bright(working, found.xy),
        foreign=_foreign(working, maps),
        defocus=look.defocus,
        area_px=working.shape[0] * working.shape[1],
        look_maps=look_maps(working, maps),
        cell_looks=hidden[:, *(found.xy // 4).astype(int).T[::-1]].T,
        by_fallback=is_fallback,
    )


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


def _over_cells(maps: Maps, name: str) -> float:
    """The mean of a coarse map where there are cells; 0 where there are none."""
    plane = maps[name][0]
    occupied = (
        cv2.resize(expit(maps["cover"].max(axis=0)), plane.shape[::-1], interpolation=cv2.INTER_AREA) ** 2
    )
    return float((plane * occupied).sum() / (occupied.sum() + 0.5))


def _foreign(working: np.ndarray, maps: Maps) -> float:
    """A clump of cells resembles tissue, so it counts less where most of the field is bare glass."""
    rows, columns = (side // 16 for side in working.shape[:2])
    stained = (
        cv2.resize(working[: rows * 16, : columns * 16], (columns, rows), interpolation=cv2.INTER_AREA).mean(
            axis=2
        )
        < 0.9
    )
    mean = (expit(maps["foreign"][0, :rows, :columns]) * stained).sum() / (stained.sum() + 1)
    return float(mean * np.interp(stained.mean(), [0.3, 0.7], [0.6, 1]))


def _bright(working: np.ndarray, xy: np.ndarray) -> float:
    around = (xy[:, None] + np.argwhere(np.ones((3, 3))) - 1).astype(int)
    columns, rows = around.clip(0, np.array(working.shape[1::-1]) - 1).T
    return float((working[rows, columns].mean(axis=2).max(axis=0) > 1.03).sum() / max(len(xy), 1))


def _clumped(working: np.ndarray, cover: np.ndarray) -> float:
    grey = cv2.blur(working[::4, ::4, 1], (3, 3))[: cover.shape[1], : cover.shape[2]]
    two_cells = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(WORKING_WIDTH_PX[1] / 2) | 1,) * 2)
    masses = cv2.morphologyEx((grey < 0.55).astype(np.uint8), cv2.MORPH_OPEN, two_cells) > 0
    return float(masses.sum() / ((masses | (cover.max(axis=0) > 0)).sum() + 1))
