"""Pictures of single tubules: cut from the slide, marked, and laid side by side."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import shapely

from gonadia.drawing.colours import Colour
from gonadia.drawing.picture import SHIFT, WHITE, fixed, lettered
from gonadia.images.base import Image
from gonadia.images.view import View
from gonadia.study.records import SlideInput, TubuleRecord
from gonadia.testis.contrast import BrightField, Fluorescence
from gonadia.testis.nuclei import nucleus_outlines

GUTTER_PX, BAR_UM = 8, 50


class Crop(NamedTuple):
    """A square of RGB pixels around a tubule. The outlines are in OpenCV's fixed point."""

    pixels: np.ndarray
    outline: np.ndarray
    nuclei: dict[str, list[np.ndarray]]  # by type


def crops_around(
    image: Image,
    entry: SlideInput,
    tubules: Sequence[TubuleRecord],
    cells: pd.DataFrame,
    um_per_px: float,
    side_px: int,
) -> list[Crop]:
    """Cut a square around each tubule. All have one contrast, and are white beyond the image's edge."""
    channels = None if entry.nuclear_channel is None else [entry.nuclear_channel]
    view = View(image, um_per_px / entry.um_per_px, channels)
    centres = np.array([[own.x_px, own.y_px] for own in tubules]) / view.downsample
    corners = (centres - side_px / 2).astype(int)
    starts, ends = corners.clip(0), np.minimum(corners + side_px, [view.width, view.height])
    parts = [view.read(*box) for box in np.hstack([starts, ends - starts]).tolist()]
    sampled = np.concatenate([part[::4, ::4].reshape(-1, part.shape[2]) for part in parts])
    contrast, crops = (Fluorescence if entry.protocol.fluorescent else BrightField).fit(sampled), []
    for tubule, corner, (left, top), part in zip(tubules, corners, starts - corners, parts, strict=True):
        pixels, nuclei = np.full((side_px, side_px, 3), 255, np.uint8), {}
        pixels[top : top + len(part), left : left + part.shape[1]] = contrast.display(part)
        for kind, own in cells[cells.tubule == tubule.tubule].groupby("type", observed=True):
            xy = own[["x_px", "y_px"]].to_numpy() / view.downsample - corner - 0.5
            nuclei[kind] = list(fixed(nucleus_outlines(xy, np.stack(own.rays_um.to_list()) / um_per_px + 1)))
        outline = shapely.get_coordinates(tubule.outline.exterior) / view.downsample - corner - 0.5
        crops.append(Crop(pixels, fixed(outline), nuclei))
    return crops


def picked_out(crop: Crop, kind: str = "", colour: Colour = WHITE) -> np.ndarray:
    """The tubule with its surroundings faded, and a ring around each nucleus of one `kind`."""
    inside = cv2.fillPoly(np.zeros(crop.pixels.shape[:2], np.uint8), [crop.outline], 1, shift=SHIFT) > 0
    pixels = np.where(inside[..., None], crop.pixels, crop.pixels // 4 + 192).astype(np.uint8)
    for line, width in ((WHITE, 5), (colour, 3)):  # the white rim stands out from either stain
        cv2.polylines(pixels, crop.nuclei.get(kind, []), True, line, width, cv2.LINE_AA, SHIFT)
    return pixels


def marked(crop: Crop, stage_colour: Colour, type_colours: Mapping[str, Colour]) -> np.ndarray:
    """The tubule outlined in its stage's colour, with its nuclei filled by type."""
    drawn = crop.pixels.copy()
    for kind, rings in crop.nuclei.items():
        for ring in rings:  # one at a time, or their overlaps would stay empty
            cv2.fillPoly(drawn, [ring], type_colours[kind], cv2.LINE_AA, SHIFT)
    drawn = cv2.addWeighted(drawn, 0.8, crop.pixels, 0.2, 0)
    return cv2.polylines(drawn, [crop.outline], True, stage_colour, 4, cv2.LINE_AA, SHIFT)


def tiled(panels: Sequence[np.ndarray], columns: int, um_per_px: float) -> np.ndarray:
    """Squares of one size in rows. The first gets a scale bar."""
    side, step = len(panels[0]), len(panels[0]) + GUTTER_PX
    page = np.full((-(-len(panels) // columns) * step, columns * step, 3), 255, np.uint8)
    for index, panel in enumerate(panels):
        top, left = index // columns * step, index % columns * step
        page[top : top + side, left : left + side] = panel
    right = 12 + round(BAR_UM / um_per_px)
    page[side - 28 : side - 16, 10 : right + 2], page[side - 26 : side - 18, 12:right] = 255, 0
    return lettered(page[:-GUTTER_PX, :-GUTTER_PX], [((right + 12, side - 22), f"{BAR_UM} um")], 26, "lm")
