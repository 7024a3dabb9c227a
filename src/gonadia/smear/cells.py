"""Find and type the cells of a smear, whatever its zoom."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from gonadia.images.tiles import ALIGN_PX
from gonadia.models.network import Maps, Network, find_objects
from gonadia.smear.lighting import flatten
from gonadia.smear.photo import MIN_SIDE_PX, Photo

CELL_TYPES = ["leukocytes", "cornified", "nucleated"]
# Box widths of the three types at the zoom that the network works at.
WORKING_WIDTH_PX = np.array([12.5, 36.0, 29.0])
THRESHOLD = 0.3
FIRST_LOOK_PX = 1024
MAX_WORKING_PX = 6_000_000


@dataclass(frozen=True)
class Field:
    """The cells of one photograph. Lengths are in pixels of the file."""

    xy_px: np.ndarray
    width_px: np.ndarray
    kinds: np.ndarray  # (n, 3) probabilities
    cover_maps: np.ndarray  # (3, rows, columns): where each type lies, clumps included
    map_scale: float  # their pixels per pixel of the file
    foreign: float  # mean probability, over the stained parts, that they are no smear
    sharpness: float  # fine contrast over coarse contrast, at the working zoom

    @property
    def cover(self) -> np.ndarray:
        """The area that each type covers, in cells of that type."""
        return self.cover_maps.sum(axis=(1, 2)) * 16 / (0.57 * WORKING_WIDTH_PX**2)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.kinds.argmax(axis=1), minlength=len(CELL_TYPES))


def find_cells(photo: Photo, network: Network) -> Field:
    light, scale = flatten(photo.pixels), photo.scale
    height, width = light.shape[:2]
    limits = MIN_SIDE_PX / min(height, width), (MAX_WORKING_PX / (height * width)) ** 0.5
    wanted = min(1.0, FIRST_LOOK_PX / max(height, width))
    for _ in range(3):
        zoom = wanted
        working, maps = _look(light, zoom, network)
        wanted = float(np.clip(zoom / _excess_zoom(maps), *limits))
        if abs(np.log(wanted / zoom)) < 0.15:
            break

    found = find_objects(maps, THRESHOLD)
    found = found.without_doubles(0.4 * found.sizes[:, 0])
    found = found[(found.xy[:, 0] < working.shape[1]) & (found.xy[:, 1] < working.shape[0])]
    cover = maps["cover"][:, : working.shape[0] // 4, : working.shape[1] // 4]
    return Field(
        xy_px=found.xy / zoom / scale,
        width_px=found.sizes[:, 0] / zoom / scale,
        kinds=found.kinds,
        cover_maps=expit(cover) * (cover > -1.5),
        map_scale=zoom * scale / 4,
        foreign=_foreign(working, maps),
        sharpness=_sharpness(working),
    )


def _look(light: np.ndarray, zoom: float, network: Network) -> tuple[np.ndarray, Maps]:
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    working = cv2.resize(light, None, fx=zoom, fy=zoom, interpolation=method)
    below, right = (-side % ALIGN_PX for side in working.shape[:2])
    return working, network(np.pad(working, ((0, below), (0, right), (0, 0)), constant_values=1))


def _excess_zoom(maps: Maps) -> float:
    """How many times larger the cells are than the network expects; 1 where there are none."""
    zoom = maps["zoom"][0]
    occupied = (
        cv2.resize(expit(maps["cover"].max(axis=0)), zoom.shape[::-1], interpolation=cv2.INTER_AREA) ** 2
    )
    return float(np.exp((zoom * occupied).sum() / (occupied.sum() + 0.5)))


def _foreign(working: np.ndarray, maps: Maps) -> float:
    rows, columns = (side // 16 for side in working.shape[:2])
    stained = cv2.resize(working, (columns, rows), interpolation=cv2.INTER_AREA).mean(axis=2) < 0.9
    return float((expit(maps["foreign"][0, :rows, :columns]) * stained).sum() / (stained.sum() + 1))


def _sharpness(working: np.ndarray) -> float:
    grey = cv2.cvtColor(working, cv2.COLOR_RGB2GRAY)
    fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1, 2, 6))
    return float((fine - middle).std() / ((middle - coarse).std() + 1e-6))
