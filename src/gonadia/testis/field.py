"""Find the lit field of a bright-field picture that has a dark surround, as one taken through an eyepiece."""

import cv2
import numpy as np
import shapely
from scipy import ndimage

SIDE_PX = 400  # the picture is judged at this size
DARK = 0.2  # of the brightest light; no stain is this dark over a wide area
MIN_SURROUND, MIN_FIELD = 0.004, 0.02  # shares of the picture
SOLID = 0.85  # share of its convex hull that the field of an eyepiece fills
FRINGE = 0.012  # of the field's width, where an eyepiece's rim dims and colours the light


def lit_field(pixels: np.ndarray) -> shapely.Geometry | None:
    """The field's shape, in the pixels of `pixels` (height, width, 3). None if there is no surround."""
    zoom = min(1, SIDE_PX / max(pixels.shape[:2]))
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    small = cv2.resize(pixels.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)
    # Red and green pass through any of the stains. A surround may glow blue with the light of the room.
    light = small[..., :2].max(axis=2)
    dark, _ = ndimage.label(ndimage.binary_opening(light <= DARK * np.percentile(light, 99), np.ones((3, 3))))
    at_frame = np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]])
    surround = np.isin(dark, at_frame[at_frame > 0])
    if surround.mean() < MIN_SURROUND:
        return None
    mask = _lit_regions(light, surround)
    if mask.mean() < MIN_FIELD or not _is_transmitted_light(small[mask]):
        return None
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    field = shapely.union_all(
        [shapely.Polygon(ring[:, 0] + 0.5).buffer(0.5, quad_segs=1) for ring in contours]
    )
    if len(contours) == 1 and field.area >= SOLID * field.convex_hull.area:
        field = field.convex_hull  # dark tissue at the rim belongs to the field
    # Where the field runs out of the picture it has no rim, so only the surround is widened.
    frame = shapely.box(0, 0, *size)
    outside = frame.difference(field).buffer(-0.6).buffer(0.6 + FRINGE * np.sqrt(field.area), quad_segs=2)
    scale = np.divide(pixels.shape[1::-1], size)
    return shapely.transform(frame.difference(outside).simplify(0.3), lambda xy: xy * scale) or None


def field_mask(field: shapely.Geometry, shape: tuple[int, ...], zoom: float = 1) -> np.ndarray:
    """True within `field`, on a raster of `shape` whose pixels are 1 / `zoom` of the field's units."""
    mask = np.zeros(shape[:2], np.uint8)
    for part in shapely.get_parts(field):
        corners = (shapely.get_coordinates(part.exterior) * zoom - 0.5) * 8
        if len(corners):
            cv2.fillPoly(mask, [corners.round().astype(np.int32)], 1, shift=3)
    return mask.view(bool)


def _lit_regions(light: np.ndarray, surround: np.ndarray) -> np.ndarray:
    """The main region within the surround, and any that is as bright, as on a slide of several sections."""
    # Closing bridges an eyepiece's pointer. Opening parts the field from reflections beside it.
    bridged = cv2.morphologyEx((~surround).view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    regions, _ = ndimage.label(cv2.morphologyEx(bridged, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)))
    sums, areas = np.bincount(regions.ravel(), light.ravel()), np.bincount(regions.ravel()).clip(1)
    sums[0] = 0
    level = sums[sums.argmax()] / areas[sums.argmax()]
    kept = ((sums / areas > 0.75 * level) & (sums > 0.02 * sums.max()))[regions]
    return ndimage.binary_opening(kept & ndimage.binary_fill_holes(light > 2 * DARK * level), np.ones((5, 5)))


def _is_transmitted_light(sample: np.ndarray) -> bool:
    """Whether these pixels are bright field. Fluorescence is dark around too, but is grey or lacks red."""
    brightest = np.percentile(sample, 99, axis=0)
    is_coloured = np.percentile(np.ptp(sample, axis=1), 99) > 0.02 * brightest.max()
    return bool(is_coloured and brightest[0] > 0.5 * brightest.max())
