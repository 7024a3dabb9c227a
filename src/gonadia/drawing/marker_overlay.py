"""Draw a marker over the nuclear stain, with the tubules' stages and a ring around each positive cell."""

from collections.abc import Iterable

import cv2
import numpy as np
import pandas as pd
import shapely

from gonadia.drawing.colours import colours_for
from gonadia.drawing.picture import SHIFT, WHITE, Picture
from gonadia.drawing.slide_overlays import CLOSE_UP_UM_PER_PX, Window, with_stages
from gonadia.images.base import Image
from gonadia.images.view import View
from gonadia.study.records import SlideInput, TubuleRecord
from gonadia.testis.contrast import Fluorescence
from gonadia.testis.markers import Marker
from gonadia.testis.protocol import UNSTAGED

RARE_SHARE, RARE_RING_UM = 0.05, 7  # when so few cells are positive, the ring is this far out, to be seen
_SIGNAL = (255, 0, 255)


def marker_overlay(
    image: Image,
    entry: SlideInput,
    calls: list[TubuleRecord],
    batches: Iterable[pd.DataFrame],
    marker: Marker,
) -> Picture:
    """Draw one marker. Of a large slide, the picture shows only the part amid the positive cells."""
    parts = [(len(own), own.loc[marker.positive(own), ["x_px", "y_px", "rays_um"]]) for own in batches]
    n_cells, positive = sum(n for n, _ in parts), pd.concat(own for _, own in parts)
    xy_um = positive[["x_px", "y_px"]].to_numpy() * entry.um_per_px
    view = View(image, CLOSE_UP_UM_PER_PX / entry.um_per_px, [entry.nuclear_channel or 0, marker.channel])
    centres_um = np.array([[call.x_px, call.y_px] for call in calls]) * entry.um_per_px
    window = Window(view, xy_um if len(xy_um) else centres_um)
    nuclear, signal = np.dsplit(view.read(*window.region), 2)
    pixels = Fluorescence.fit(nuclear[::4, ::4].reshape(-1, 1)).display(nuclear) // 2
    # Twice the threshold is full colour. Without one, an empty channel must not be stretched into a signal.
    dark = float(np.percentile(signal[::4, ::4], 5))
    full = 2 * marker.threshold if marker.threshold else 4 * float(np.percentile(signal[::4, ::4], 99))
    glow = cv2.convertScaleAbs((signal[..., 0] - dark).clip(0), alpha=255 / max(full - dark, 1e-9))
    pixels = cv2.add(pixels, np.dstack([glow, np.zeros_like(glow), glow]))
    colours = colours_for([*entry.protocol.stages, UNSTAGED])
    outlines = shapely.transform([c.outline for c in calls], lambda xy: window.place(xy * entry.um_per_px))
    pixels = with_stages(pixels, outlines, calls, colours, CLOSE_UP_UM_PER_PX, tint=0)
    if len(positive):
        margin_um, width = (RARE_RING_UM, 4) if len(positive) < RARE_SHARE * n_cells else (0.5, 2)
        rings = window.rings(xy_um, np.stack(list(positive.rays_um)) + margin_um)
        for colour, rim in (((0, 0, 0), 2), (WHITE, 0)):
            cv2.polylines(pixels, rings, True, colour, width + rim, cv2.LINE_AA, SHIFT)
    level, legend = "no threshold, so no cell is judged", {"signal": _SIGNAL}
    if marker.threshold is not None:
        level = f"threshold {marker.threshold:g}"
        legend[f"positive ({len(positive):,} of {n_cells:,})"] = WHITE
    return Picture(pixels, window.title(f"{marker.name}, {level}"), legend | colours, CLOSE_UP_UM_PER_PX)
