"""Draw a slide's tubules and nuclei over it."""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gonadia.drawing.colours import Colour
from gonadia.drawing.picture import SHIFT, Picture, fixed, resized
from gonadia.images.view import View
from gonadia.testis.analysis import Analysis
from gonadia.testis.nuclei import nucleus_outlines

MIN_MAP_PX = 1400
CLOSE_UP_UM_PER_PX = 0.3
CLOSE_UP_PX, BAND_PX = 4000, 500


def overview(analysis: Analysis) -> Picture:
    """The whole slide with nothing drawn on it, for the report to lay the reviewed stages over."""
    return Picture(analysis.slide.contrast.display(analysis.slide.overview), "", {})


def stage_map(analysis: Analysis, colours: dict[str, Colour], title: str) -> Picture:
    """The whole slide, with each tubule tinted by its stage. Excluded profiles have only a thin outline."""
    slide = analysis.slide
    pixels = slide.contrast.display(slide.overview)
    pixels = resized(pixels, max(1.0, MIN_MAP_PX / max(pixels.shape[:2])))
    um_per_px = slide.um_per_px * slide.image.info.width / pixels.shape[1]
    rings = [fixed(np.array(tubule.outline.exterior.coords) / um_per_px - 0.5) for tubule in analysis.tubules]
    tinted = pixels.copy()
    for ring, call in zip(rings, analysis.calls, strict=True):
        if not call.excluded:
            cv2.fillPoly(tinted, [ring], colours[call.stage], shift=SHIFT)
    cv2.addWeighted(pixels, 0.8, tinted, 0.2, 0, pixels)
    del tinted
    for ring, call in zip(rings, analysis.calls, strict=True):
        width = 1 if call.excluded else int(np.clip(3 / um_per_px, 1, 6))
        cv2.polylines(pixels, [ring], True, colours[call.stage], width, cv2.LINE_AA, SHIFT)
    return Picture(_labelled(pixels, analysis, um_per_px), title, colours, um_per_px)


class Window:
    """The whole of a field, or a part of a slide in the midst of the nuclei at `xy_um`."""

    def __init__(self, view: View, xy_um: np.ndarray) -> None:
        extent, xy = np.array([view.width, view.height]), xy_um / CLOSE_UP_UM_PER_PX
        size = np.minimum(extent, CLOSE_UP_PX)
        middle = xy[np.hypot(*(xy - np.median(xy, axis=0)).T).argmin()]
        corner = (middle - size / 2).clip(0, extent - size).astype(int)
        self._view, self._region = view, [*corner.tolist(), *size.tolist()]
        self._corner, self._size, self._is_whole = corner, size, (size == extent).all()

    def read(self) -> np.ndarray:
        return self._view.read(*self._region)

    def shown(self, display: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """As RGB, read a band at a time: in one piece it would set the command's peak of memory."""
        x, y, width, height = self._region
        picture = np.empty((height, width, 3), np.uint8)
        for top in range(0, height, BAND_PX):
            picture[top : top + BAND_PX] = display(
                self._view.read(x, y + top, width, min(BAND_PX, height - top))
            )
        return picture

    def rings(self, xy_um: np.ndarray, rays_um: np.ndarray) -> list[np.ndarray]:
        """For OpenCV, the outlines of those of the nuclei that lie in the window."""
        xy = xy_um / CLOSE_UP_UM_PER_PX - self._corner
        seen = ((xy >= 0) & (xy < self._size)).all(axis=1)
        return list(fixed(nucleus_outlines(xy[seen] - 0.5, rays_um[seen] / CLOSE_UP_UM_PER_PX)))

    def title(self, subject: str) -> str:
        return subject if self._is_whole else f"{subject}, part of the slide"


def cell_close_up(analysis: Analysis, colours: dict[str, Colour]) -> Picture:
    """Nuclei outlined by type."""
    xy_um = np.concatenate([nuclei.xy_um for _, nuclei in analysis.batches], dtype=np.float32)
    window = Window(analysis.slide.view(CLOSE_UP_UM_PER_PX), xy_um)
    rings: dict[str, list[np.ndarray]] = {name: [] for name in colours}
    for cells, nuclei in analysis.batches:
        for name in colours:
            chosen = (cells["type"] == name).to_numpy(bool)
            rings[name] += window.rings(nuclei.xy_um[chosen], nuclei.rays_um[chosen])
    pixels = window.shown(analysis.slide.contrast.display)
    for name, colour in colours.items():
        cv2.polylines(pixels, rings[name], True, colour, 2, cv2.LINE_AA, SHIFT)
    return Picture(pixels, window.title("Nuclei"), colours, CLOSE_UP_UM_PER_PX)


def _labelled(pixels: np.ndarray, analysis: Analysis, um_per_px: float) -> np.ndarray:
    """Write each tubule's number and stage in it, where there is room to read them."""
    em = min(40, round(26 / um_per_px))
    if em < 9:
        return pixels
    image, font = Image.fromarray(pixels), ImageFont.load_default(em)
    draw = ImageDraw.Draw(image)
    for number, (tubule, call) in enumerate(zip(analysis.tubules, analysis.calls, strict=True), 1):
        staged = f"\n{call.stage}{'?' * bool(call.flags)}" if call.probabilities else ""
        place = np.clip(tubule.centre_um / um_per_px, em, np.maximum(np.array(image.size) - em, em))
        draw.text(
            tuple(place),
            f"{number}{staged}",
            "white",
            font,
            "mm",
            2,
            "center",
            stroke_width=2,
            stroke_fill="black",
        )
    return np.asarray(image)
