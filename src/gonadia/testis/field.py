"""Find the lit field of a bright-field picture that has a dark surround, as one taken through an eyepiece."""

import cv2
import numpy as np
import shapely
from scipy import ndimage

SIDE_PX = 400  # the picture is judged at this size
DARK = 0.2  # of the brightest light; no stain is this dark over a wide area
MIN_SURROUND = 0.004  # share of the picture
MIN_FIELD = 0.05
SOLID = 0.85  # share of its convex hull that the field of an eyepiece fills
FRINGE = 0.012  # of the field's width, where an eyepiece's rim dims and colours the light


def lit_field(pixels: np.ndarray) -> shapely.Polygon | None:
    """The field's outline, in the pixels of `pixels` (height, width, 3). None if there is no surround."""
    zoom = min(1, SIDE_PX / max(pixels.shape[:2]))
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    small = cv2.resize(pixels.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)
    # Red and green pass through any of the stains. A surround may glow blue with the light of the room.
    light = small[..., :2].max(axis=2)
    lit = light > DARK * np.percentile(light, 99)
    dark, _ = ndimage.label(ndimage.binary_opening(~lit, np.ones((3, 3))))
    at_frame = np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]])
    surround = np.isin(dark, at_frame[at_frame > 0])
    if surround.mean() < MIN_SURROUND:
        return None
    # Closing bridges the eyepiece's pointer. Opening parts the field from reflections beside it.
    bridged = cv2.morphologyEx((~surround).view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    regions, count = ndimage.label(cv2.morphologyEx(bridged, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)))
    if not count:
        return None
    field = regions == np.bincount(regions.ravel(), np.where(regions > 0, light, 0).ravel()).argmax()
    field &= ndimage.binary_fill_holes(light > 2 * DARK * np.percentile(light[field], 50))
    rows, columns = np.nonzero(ndimage.binary_opening(field, np.ones((5, 5))))
    if len(rows) < MIN_FIELD * field.size:
        return None
    hull = shapely.multipoints(np.column_stack([columns, rows]) + 0.5).convex_hull.buffer(0.5, quad_segs=1)
    if len(rows) < SOLID * hull.area:
        return None
    # Where the field runs out of the picture it has no rim, so only the surround is widened.
    frame = shapely.box(0, 0, *size)
    outside = frame.difference(hull).buffer(-0.6).buffer(0.6 + FRINGE * np.sqrt(hull.area), quad_segs=2)
    inner = max(shapely.get_parts(frame.difference(outside)), key=lambda part: part.area)
    return shapely.transform(inner.simplify(0.3), lambda xy: xy * np.divide(pixels.shape[1::-1], size))
