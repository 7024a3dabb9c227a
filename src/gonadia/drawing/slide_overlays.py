"""Draw a slide's tubules and nuclei over it."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from gonadia.drawing.colours import Colour, colours_for
from gonadia.drawing.picture import SHIFT, Picture, fixed, lettered, resized
from gonadia.images.view import View
from gonadia.study.records import SlideFacts, SlideInput, TubuleRecord
from gonadia.testis.analysis import Analysis
from gonadia.testis.nuclei import nucleus_outlines
from gonadia.testis.protocol import UNSTAGED

MAP_PX, SMALL_MAP_PX = 1400, 700  # a smaller picture of a slide is enlarged to this
CLOSE_UP_UM_PER_PX = 0.3
CLOSE_UP_PX, BAND_PX = 4000, 500


def overview(analysis: Analysis) -> Picture:
    """The whole slide, with nothing drawn on it."""
    return Picture(analysis.slide.contrast.display(analysis.slide.overview), "", {})


def stage_map(
    whole: np.ndarray, facts: SlideFacts, calls: Sequence[TubuleRecord], title: str, is_small: bool = False
) -> Picture:
    """The tubules by stage, over a picture of the `whole` slide. A small map does not number them."""
    pixels = resized(whole, max(1.0, (SMALL_MAP_PX if is_small else MAP_PX) / max(whole.shape[:2])))
    zoom, colours = pixels.shape[1] / facts.width, colours_for([*facts.protocol.stages, UNSTAGED])
    outlines = [shapely.transform(call.outline, lambda xy: xy * zoom) for call in calls]
    pixels = with_stages(pixels, outlines, calls, colours, facts.um_per_px / zoom, 0.2, not is_small)
    return Picture(pixels, title, colours, facts.um_per_px / zoom)


def reviewed_map(entry: SlideInput, preview: bytes, calls: list[TubuleRecord]) -> bytes:
    """The report's JPEG of a slide: its tubules as they stand after review, over the stored preview."""
    pixels = cv2.cvtColor(cv2.imdecode(np.frombuffer(preview, np.uint8), cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
    calls = [call for call in calls if call.reviewed or call.drawn or not entry.preview_shows_calls]
    return stage_map(pixels, entry, calls, "Stages", is_small=True).jpeg()


def with_stages(
    pixels: np.ndarray,
    outlines: Sequence[shapely.Polygon],
    calls: Sequence[TubuleRecord],
    colours: dict[str, Colour],
    um_per_px: float,
    tint: float,
    is_numbered: bool = True,
) -> np.ndarray:
    """Outline and tint each tubule by its stage. An excluded profile has only a thin outline.

    A tubule's number and stage are written in it only if there is room to read them.
    """
    rings = [fixed(shapely.get_coordinates(outline.exterior) - 0.5) for outline in outlines]
    tinted = pixels.copy()
    for ring, call in zip(rings, calls, strict=True):
        if not call.excluded:
            cv2.fillPoly(tinted, [ring], colours[call.stage], shift=SHIFT)
    cv2.addWeighted(pixels, 1 - tint, tinted, tint, 0, pixels)
    del tinted
    for ring, call in zip(rings, calls, strict=True):
        width = 1 if call.excluded else int(np.clip(3 / um_per_px, 1, 6))
        cv2.polylines(pixels, [ring], True, colours[call.stage], width, cv2.LINE_AA, SHIFT)
    em, size, texts = min(28, round(26 / um_per_px)), np.array(pixels.shape[1::-1]), []
    for outline, call in zip(outlines, calls, strict=True) if is_numbered and em >= 9 else ():
        if ((centre := np.array(outline.centroid.coords[0])) >= 0).all() and (centre <= size).all():
            doubt = "?" if call.flags and not call.reviewed else ""
            stage = "" if call.stage == UNSTAGED else f"\n{call.stage}{doubt}"
            texts.append((tuple(centre.clip(em, size - em)), f"{call.tubule}{stage}"))
    return lettered(pixels, texts, em, "mm") if texts else pixels


class Window:
    """The whole of a field, or a part of a slide in the midst of the points `xy_um`."""

    def __init__(self, view: View, xy_um: np.ndarray) -> None:
        extent, xy = np.array([view.width, view.height]), xy_um / CLOSE_UP_UM_PER_PX
        self._size = np.minimum(extent, CLOSE_UP_PX)
        middle = xy[np.hypot(*(xy - np.median(xy, axis=0)).T).argmin()]
        self._corner = (middle - self._size / 2).clip(0, extent - self._size).astype(int)
        self._is_whole = (self._size == extent).all()
        self.region = [*self._corner.tolist(), *self._size.tolist()]  # x, y, width and height in `view`

    def place(self, xy_um: np.ndarray) -> np.ndarray:
        return xy_um / CLOSE_UP_UM_PER_PX - self._corner

    def rings(self, xy_um: np.ndarray, rays_um: np.ndarray) -> list[np.ndarray]:
        """For OpenCV, the outlines of the nuclei that lie in the window."""
        xy = self.place(xy_um)
        seen = ((xy >= 0) & (xy < self._size)).all(axis=1)
        return list(fixed(nucleus_outlines(xy[seen] - 0.5, rays_um[seen] / CLOSE_UP_UM_PER_PX)))

    def title(self, subject: str) -> str:
        return subject if self._is_whole else f"{subject}, part of the slide"


def cell_close_up(analysis: Analysis, colours: dict[str, Colour]) -> Picture:
    """Nuclei outlined by type."""
    xy_um = np.concatenate([nuclei.xy_um for _, nuclei in analysis.batches], dtype=np.float32)
    window = Window(view := analysis.slide.view(CLOSE_UP_UM_PER_PX), xy_um)
    x, y, width, height = window.region
    pixels = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, BAND_PX):  # read in one piece, it would set the command's peak of memory
        band = view.read(x, y + top, width, min(BAND_PX, height - top))
        pixels[top : top + BAND_PX] = analysis.slide.contrast.display(band)
    for cells, nuclei in analysis.batches:
        for name, rows in cells.groupby("type").indices.items():
            rings = window.rings(nuclei.xy_um[rows], nuclei.rays_um[rows])
            cv2.polylines(pixels, rings, True, colours[name], 2, cv2.LINE_AA, SHIFT)
    return Picture(pixels, window.title("Nuclei"), colours, CLOSE_UP_UM_PER_PX)
