"""Find vacuoles in bright field: round, empty spaces within the epithelium."""

import cv2
import numpy as np
import shapely
from scipy import ndimage

from gonadia.testis.field import field_mask
from gonadia.testis.slide import Slide

EMPTY = 0.3  # of the stain that the tubule's cytoplasm has
LEAST_WIDTH_UM = 11  # smaller spaces are common in sound tissue
MOST_SPRAWL = 2.2  # a vacuole's area, over that of the largest circle within it. A cleft sprawls more.
LUMEN_FROM = 0.7  # of the way from the outline to the tubule's middle


def vacuole_area(slide: Slide, outline: shapely.Polygon) -> float:
    """The area in um2 of a tubule's vacuoles. A space that opens into the lumen or outward is not one."""
    low, high = np.reshape(outline.bounds, (2, 2)).astype(int)
    pixels = slide.view(um_per_px=1).read(*low.tolist(), *(high - low + 1).tolist())
    stain = -np.log(slide.contrast.apply(pixels)[..., 1])
    inside = field_mask(shapely.transform(outline, lambda xy: xy - low), stain.shape)
    glass = min(np.percentile(stain, 0.5), 0.2)  # the light may be dimmer here than elsewhere on the slide
    is_empty = inside & (stain - glass < EMPTY * (np.percentile(stain[inside], 65) - glass))
    spaces, _ = ndimage.label(ndimage.binary_opening(is_empty, iterations=2))
    room_um, depth_um = (
        cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
        for mask in (spaces > 0, inside)
    )
    lumen_from_um, area_um2 = LUMEN_FROM * depth_um.max(), 0
    for number, box in enumerate(ndimage.find_objects(spaces), 1):
        room, depth = (plane[box][spaces[box] == number] for plane in (room_um, depth_um))
        is_round = 2 * room.max() >= LEAST_WIDTH_UM and len(room) <= MOST_SPRAWL * np.pi * room.max() ** 2
        if is_round and depth.min() > 1 and depth[room.argmax()] < lumen_from_um:
            area_um2 += len(room)
    return float(area_um2)
