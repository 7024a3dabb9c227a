"""Find and type the cells of a smear, whatever its zoom."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from gonadia.models.network import Maps, Network
from gonadia.smear.appearance_features import look_maps
from gonadia.smear.photo import Photo
from gonadia.smear.zoom import CELL_AREA_PX, THRESHOLD, WORKING_WIDTH_PX, best_look, over_cells

CELL_TYPES = ["leukocytes", "cornified", "nucleated"]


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
    unstained: float  # probability; 0 if the network cannot say
    foreign: float  # 0 to 1: how much the stained parts look like something other than a smear
    defocus: float  # blur, as a share of a cornified cell's width
    area_px: int  # at the zoom that the network works at
    picture_px: int  # as it was read
    # Only a network that a lab has trained gives out its hidden layers; with the others, k is 0.
    look_maps: np.ndarray  # (k, rows, columns); see appearance_features.py
    cell_looks: np.ndarray  # (n, k): what the network typed each cell from

    @property
    def cover(self) -> np.ndarray:
        """The area that each type covers, in cells of that type."""
        return self.cover_maps.sum(axis=(1, 2)) * 16 / CELL_AREA_PX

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


def find_cells(photo: Photo, network: Network) -> Field:
    look = best_look(photo, network)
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
        unstained=float(expit(over_cells(maps, "unstained"))) if "unstained" in maps else 0.0,
        foreign=_foreign(working, maps),
        defocus=look.defocus,
        area_px=working.shape[0] * working.shape[1],
        picture_px=photo.pixels[..., 0].size,
        look_maps=look_maps(working, maps),
        cell_looks=hidden[:, *(found.xy // 4).astype(int).T[::-1]].T,
    )


def _foreign(working: np.ndarray, maps: Maps) -> float:
    """The score for "not a smear". It is lowered if the field is mostly glass: clumps resemble tissue."""
    rows, columns = (side // 16 for side in working.shape[:2])
    stained = (
        cv2.resize(working[: rows * 16, : columns * 16], (columns, rows), interpolation=cv2.INTER_AREA).mean(
            axis=2
        )
        < 0.9
    )
    mean = (expit(maps["foreign"][0, :rows, :columns]) * stained).sum() / (stained.sum() + 1)
    return float(mean * np.interp(stained.mean(), [0.3, 0.7], [0.6, 1]))


def _clumped(working: np.ndarray, cover: np.ndarray) -> float:
    grey = cv2.blur(working[::4, ::4, 1], (3, 3))[: cover.shape[1], : cover.shape[2]]
    two_cells = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(WORKING_WIDTH_PX[1] / 2) | 1,) * 2)
    masses = cv2.morphologyEx((grey < 0.55).astype(np.uint8), cv2.MORPH_OPEN, two_cells) > 0
    return float(masses.sum() / ((masses | (cover.max(axis=0) > 0)).sum() + 1))
