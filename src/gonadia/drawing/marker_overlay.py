"""Draw a marker over the nuclear stain, with its positive cells outlined."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
import pandas as pd

from gonadia.drawing.picture import SHIFT, Picture
from gonadia.drawing.slide_overlays import CLOSE_UP_UM_PER_PX, Window
from gonadia.images.base import Image
from gonadia.images.view import View
from gonadia.testis.contrast import Fluorescence
from gonadia.testis.markers import Marker

_SIGNAL, _POSITIVE = (255, 0, 255), (60, 255, 120)


def marker_overlay(
    image: Image,
    um_per_px: float,
    nuclear_channel: int,
    batches: Callable[[], Iterable[pd.DataFrame]],
    marker: Marker,
) -> Picture:
    """Each call of `batches` goes through the slide's cells anew."""
    view = View(image, CLOSE_UP_UM_PER_PX / um_per_px, [nuclear_channel, marker.channel])
    xy_um = np.concatenate([cells[["x_px", "y_px"]].to_numpy() for cells in batches()]) * um_per_px
    window = Window(view, xy_um)
    nuclear, signal = np.dsplit(window.read(), 2)
    pixels = Fluorescence.fit(nuclear[::4, ::4].reshape(-1, 1)).display(nuclear) // 2
    # Twice the threshold is full colour. Without one, an empty channel must not be stretched into a signal.
    dark = float(np.percentile(signal[::4, ::4], 5))
    full = 2 * marker.threshold if marker.threshold else 4 * float(np.percentile(signal[::4, ::4], 99))
    glow = cv2.convertScaleAbs((signal[..., 0] - dark).clip(0), alpha=255 / max(full - dark, 1e-9))
    pixels = cv2.add(pixels, np.dstack([glow, np.zeros_like(glow), glow]))
    n_positive = 0
    for positive in (cells[marker.positive(cells)] for cells in batches()):
        if len(positive):
            rings = window.rings(
                positive[["x_px", "y_px"]].to_numpy() * um_per_px, np.stack(list(positive.rays_um))
            )
            cv2.polylines(pixels, rings, True, _POSITIVE, 1, cv2.LINE_AA, SHIFT)
        n_positive += len(positive)
    level = "no signal" if marker.threshold is None else f"threshold {marker.threshold:g}"
    legend = {"signal": _SIGNAL, f"positive ({n_positive:,} of {len(xy_um):,})": _POSITIVE}
    return Picture(pixels, window.title(f"{marker.name}, {level}"), legend, CLOSE_UP_UM_PER_PX)
