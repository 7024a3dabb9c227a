"""The report's picture of a slide: its tubules as they stand after review, over the stored preview."""

import cv2
import numpy as np
import shapely

from gonadia.drawing.colours import colours_for
from gonadia.drawing.picture import SHIFT, Picture, fixed, resized
from gonadia.study.records import SlideInput, TubuleRecord
from gonadia.testis.protocol import UNSTAGED

MIN_SIDE_PX = 700


def reviewed_map(entry: SlideInput, preview: bytes, calls: list[TubuleRecord]) -> bytes:
    """A JPEG with legend and scale bar."""
    pixels = cv2.cvtColor(cv2.imdecode(np.frombuffer(preview, np.uint8), cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
    pixels = resized(pixels, max(1.0, MIN_SIDE_PX / max(pixels.shape[:2])))
    zoom, colours = pixels.shape[1] / entry.width, colours_for([*entry.protocol.stages, UNSTAGED])
    um_per_px = entry.um_per_px / zoom
    if entry.preview_shows_calls:
        calls = [call for call in calls if call.reviewed or call.drawn]
    rings = [fixed(shapely.get_coordinates(call.outline.exterior) * zoom - 0.5) for call in calls]
    tinted = pixels.copy()
    for ring, call in zip(rings, calls, strict=True):
        if not call.excluded:
            cv2.fillPoly(tinted, [ring], colours[call.stage], shift=SHIFT)
    pixels = cv2.addWeighted(pixels, 0.75, tinted, 0.25, 0)
    for ring, call in zip(rings, calls, strict=True):
        width = 1 if call.excluded else int(np.clip(4 / um_per_px, 1, 4))
        cv2.polylines(pixels, [ring], True, colours[call.stage], width, cv2.LINE_AA, SHIFT)
    return Picture(pixels, "Stages", colours, um_per_px).jpeg()
