"""Find and type the cells of a smear, whatever its zoom."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from gonadia.errors import InputError
from gonadia.images.base import Image
from gonadia.images.tiles import ALIGN_PX
from gonadia.images.view import View
from gonadia.models.network import Maps, Network, find_objects
from gonadia.smear.lighting import flatten

CELL_TYPES = ["leukocytes", "cornified", "nucleated"]
# Box widths of the three types at the zoom that the network works at.
WORKING_WIDTH_PX = np.array([12.5, 36.0, 29.0])
THRESHOLD = 0.3
MIN_SIDE_PX = 64
MAX_MEGAPIXELS = 150
READ_PX = 3072  # longest side; a larger photograph is shrunk as it is read
FIRST_LOOK_PX = 1024
MAX_WORKING_PX = 6_000_000


@dataclass(frozen=True)
class Field:
    """One photograph and its cells. Lengths are in pixels of the file."""

    photo: np.ndarray  # uint8 RGB
    photo_scale: float  # its pixels per pixel of the file
    xy_px: np.ndarray
    width_px: np.ndarray
    kinds: np.ndarray  # (n, 3) probabilities
    cover: np.ndarray  # per type, in cells: the area that it covers, clumps included, over a cell's area
    area_cells: float  # the whole field, in cornified cells
    foreign: float  # mean probability, over the stained parts, that they are no smear
    sharpness: float  # fine contrast over coarse contrast, at the working zoom

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.kinds.argmax(axis=1), minlength=len(CELL_TYPES))


def find_cells(image: Image, network: Network) -> Field:
    rgb, scale = _read(image)
    light = flatten(rgb)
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
    covered_px = (expit(maps["cover"]) * (maps["cover"] > -1.5)).sum(axis=(1, 2)) * 16
    white = max(float(np.percentile(rgb[::8, ::8], 99.5)), 1e-6)
    return Field(
        photo=cv2.convertScaleAbs(rgb, alpha=245 / white),
        photo_scale=scale,
        xy_px=found.xy / zoom / scale,
        width_px=found.sizes[:, 0] / zoom / scale,
        kinds=found.kinds,
        cover=covered_px / (0.57 * WORKING_WIDTH_PX**2),
        area_cells=working[..., 0].size / WORKING_WIDTH_PX[1] ** 2,
        foreign=_foreign(working, maps),
        sharpness=_sharpness(working),
    )


def _read(image: Image) -> tuple[np.ndarray, float]:
    info = image.info
    if info.channels not in (1, 3):
        raise InputError(f"it has {info.channels} channels; a smear is a colour or grey photograph")
    if info.width * info.height > MAX_MEGAPIXELS * 10**6:
        raise InputError(f"a smear may have {MAX_MEGAPIXELS} megapixels at most; export single fields")
    view = View(image, max(1, max(info.width, info.height) / READ_PX))
    if min(view.width, view.height) < MIN_SIDE_PX:
        raise InputError(f"{info.width} x {info.height} px is too small or too narrow for a smear")
    pixels = view.read(0, 0, view.width, view.height)
    return np.repeat(pixels, 3, axis=2) if info.channels == 1 else pixels, 1 / view.downsample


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
