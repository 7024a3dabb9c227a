"""A picture of some tubules of one stage, with the nuclei of one type picked out."""

from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd
import shapely
from PIL import Image as Drawing
from PIL import ImageDraw, ImageFont

from gonadia.drawing.colours import Colour, colours_for
from gonadia.drawing.picture import SHIFT, Picture, fixed
from gonadia.images.view import View
from gonadia.study.records import SlideInput, TubuleRecord
from gonadia.testis.contrast import BrightField, Fluorescence
from gonadia.testis.nuclei import nucleus_outlines

COLUMNS, PANELS = 4, 8
PANEL_PX, GUTTER_PX = 560, 6
UM_PER_PX, BAR_UM = 0.5, 50


def sample(tubules: list[TubuleRecord]) -> list[TubuleRecord]:
    """Evenly spaced across the slide, whatever they hold. Whole cross-sections come first."""
    fitting = [t for t in tubules if not t.touches_edge and t.area_um2 < 1.5 * t.diameter_um**2]
    pool = fitting if len(fitting) >= PANELS else tubules
    return [
        pool[index] for index in np.linspace(0, len(pool) - 1, min(PANELS, len(pool))).round().astype(int)
    ]


def gallery(
    view: View, entry: SlideInput, tubules: list[TubuleRecord], cells: pd.DataFrame, title: str, kind: str
) -> Picture:
    """`view` shows the slide at `UM_PER_PX`, and `cells` are the nuclei to pick out."""
    corners, crops = crops_around(view, entry, tubules, PANEL_PX)
    colour, step = colours_for(entry.cell_types)[kind], PANEL_PX + GUTTER_PX
    page = np.full((-(-len(tubules) // COLUMNS) * step, COLUMNS * step, 3), 255, np.uint8)
    for index, (tubule, corner, crop) in enumerate(zip(tubules, corners, crops, strict=True)):
        picked = cells[cells.tubule == tubule.tubule]
        outline = shapely.get_coordinates(tubule.outline) / view.downsample - corner
        xy = picked[["x_px", "y_px"]].to_numpy() / view.downsample - corner
        rings = (
            nucleus_outlines(xy, np.stack(picked.rays_um.to_list()) / UM_PER_PX + 2)
            if len(picked)
            else np.empty(0)
        )
        top, left = index // COLUMNS * step, index % COLUMNS * step
        label = f"Tubule {tubule.tubule}: {len(picked)} {kind}"
        page[top : top + PANEL_PX, left : left + PANEL_PX] = _panel(crop, outline, rings, colour, label)
    return Picture(page[:-GUTTER_PX, :-GUTTER_PX], title, {kind: colour})


def crops_around(
    view: View, entry: SlideInput, tubules: Sequence[TubuleRecord], side_px: int
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each tubule's square: its top left corner in `view`, and its RGB pixels, white beyond the image."""
    corners = [(np.array([t.x_px, t.y_px]) / view.downsample - side_px / 2).astype(int) for t in tubules]
    starts = [corner.clip(0) for corner in corners]
    ends = [np.minimum(corner + side_px, [view.width, view.height]) for corner in corners]
    parts = [
        view.read(*start.tolist(), *(end - start).tolist()) for start, end in zip(starts, ends, strict=True)
    ]
    pixels = np.concatenate([part[::4, ::4].reshape(-1, part.shape[2]) for part in parts])
    contrast, crops = (Fluorescence if entry.protocol.fluorescent else BrightField).fit(pixels), []
    for corner, start, part in zip(corners, starts, parts, strict=True):
        (left, top), (height, width) = start - corner, part.shape[:2]
        crops.append(np.full((side_px, side_px, 3), 255, np.uint8))
        crops[-1][top : top + height, left : left + width] = contrast.display(part)
    return corners, crops


def _panel(
    pixels: np.ndarray, outline: np.ndarray, rings: np.ndarray, colour: Colour, label: str
) -> np.ndarray:
    inside = cv2.fillPoly(np.zeros(pixels.shape[:2], np.uint8), [fixed(outline)], 1, shift=SHIFT) > 0
    pixels = np.where(inside[..., None], pixels, pixels // 4 + 192).astype(np.uint8)
    for line, width in (((255, 255, 255), 5), (colour, 3)):  # the white rim stands out from either stain
        cv2.polylines(pixels, list(fixed(rings - 0.5)), True, line, width, cv2.LINE_AA, SHIFT)
    drawing = Drawing.fromarray(pixels)
    draw, font, bar_px = ImageDraw.Draw(drawing), ImageFont.load_default(30), BAR_UM / UM_PER_PX
    draw.text((10, 8), label, "black", font, stroke_width=3, stroke_fill="white")
    draw.rectangle((10, PANEL_PX - 26, 10 + bar_px, PANEL_PX - 16), "black", "white")
    draw.text(
        (bar_px + 20, PANEL_PX - 21), f"{BAR_UM} um", "black", font, "lm", stroke_width=3, stroke_fill="white"
    )
    return np.asarray(drawing)
