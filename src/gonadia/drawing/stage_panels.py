"""Pictures of single tubules, plain and with their stage and nuclei marked."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
import shapely

from gonadia.drawing.colours import colours_for
from gonadia.drawing.gallery import crops_around
from gonadia.drawing.picture import SHIFT, fixed
from gonadia.images.base import Image
from gonadia.images.view import View
from gonadia.study.records import SlideInput, TubuleRecord
from gonadia.testis.nuclei import nucleus_outlines

PANEL_PX = 416


@dataclass(frozen=True)
class StagePanels:
    """Two square RGB pictures of each tubule, all at one scale."""

    plain: list[np.ndarray]
    marked: list[np.ndarray]
    um_per_px: float


def stage_panels(
    image: Image, entry: SlideInput, tubules: Sequence[TubuleRecord], cells: pd.DataFrame
) -> StagePanels:
    side_um = 1.3 * max(100, *(tubule.diameter_um for tubule in tubules))
    um_per_px = min(side_um, 1.1 * max(entry.width, entry.height) * entry.um_per_px) / PANEL_PX
    channels = None if entry.nuclear_channel is None else [entry.nuclear_channel]
    view = View(image, um_per_px / entry.um_per_px, channels)
    corners, plain = crops_around(view, entry, tubules, PANEL_PX)
    stage_colours, type_colours, marked = colours_for(entry.stages), colours_for(entry.cell_types), []
    for tubule, corner, pixels in zip(tubules, corners, plain, strict=True):
        drawn = pixels.copy()
        for name, nuclei in cells[cells.tubule == tubule.tubule].groupby("type", observed=True):
            xy = nuclei[["x_px", "y_px"]].to_numpy() / view.downsample - corner - 0.5
            for ring in fixed(nucleus_outlines(xy, np.stack(nuclei.rays_um.to_list()) / um_per_px)):
                cv2.fillPoly(drawn, [ring], type_colours[name], cv2.LINE_AA, SHIFT)
        drawn = cv2.addWeighted(drawn, 0.8, pixels, 0.2, 0)
        outline = fixed(shapely.get_coordinates(tubule.outline.exterior) / view.downsample - corner - 0.5)
        marked.append(
            cv2.polylines(drawn, [outline], True, stage_colours[tubule.stage], 4, cv2.LINE_AA, SHIFT)
        )
    return StagePanels(plain, marked, um_per_px)
