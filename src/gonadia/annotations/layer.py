"""The result of every reader: the objects that a person marked on one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
import shapely
from scipy import ndimage
from shapely import affinity

from gonadia.study.label import Label

OBJECT_NAME = "object name"  # the key in `Label.classes` of the name that QuPath shows beside the class
FRACTIONS = (1, 1)  # the `size` of a layer whose shapes are fractions of the image's sides
# A reader gives one of these as the `kind` of an object that is no label. Each is worded as a cause.
DETECTIONS = "QuPath's detections, which are a program's calls (--confirm vouches for them)"
CROWDS = "an area of many objects (iscrowd)"


@dataclass(frozen=True)
class Layer:
    """The objects on one image. `image` is its name in the file, and `size` its size there, if known."""

    image: str
    annotations: list[Label] = field(default_factory=list)
    size: tuple[float, float] | None = None
    is_from_qupath: bool = False
    names_may_be_ids: bool = False


def classed(name: object) -> dict[str, str]:
    return {} if name in (None, "") else {"class": str(name)}


def box(x: float, y: float, width: float, height: float) -> shapely.Polygon:
    return shapely.box(x, y, x + width, y + height)


def ellipse(x: float, y: float, across: float, down: float, radians: float = 0) -> shapely.Polygon:
    """Return an ellipse around x and y, with the radii `across` and `down`."""
    upright = affinity.scale(shapely.Point(x, y).buffer(1, quad_segs=8), across, down)
    return affinity.rotate(upright, radians, use_radians=True)


def polygon(corners: Sequence | np.ndarray) -> shapely.Geometry:
    """Return the polygon with these corners. One corner, or a stroke between two, gives a point."""
    xy = np.reshape(np.array(corners, float), (-1, 2))
    return shapely.Polygon(xy) if len(xy) > 2 else shapely.MultiPoint(xy).centroid


def traced(mask: np.ndarray, corner: Sequence[float] = (0, 0)) -> list[shapely.Geometry]:
    """Return the outer outline of each piece of `mask`. The mask's top left lies at `corner`."""
    contours, _ = cv2.findContours(
        np.ascontiguousarray(mask, np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    # A contour runs through the centres of the outermost pixels.
    rings = [contour[:, 0] + np.add(corner, 0.5) for contour in contours if len(contour) > 2]
    # Where a piece is one pixel wide, its contour doubles back, and is not a valid polygon.
    grown = (shapely.make_valid(shapely.Polygon(ring)).buffer(0.5, join_style="mitre") for ring in rings)
    return [shapely.Polygon(shape.exterior).simplify(0.5) for shape in grown]


def traced_labels(labels: np.ndarray) -> Iterator[tuple[int, list[shapely.Geometry]]]:
    """Yield each value of a label image except 0, with the outlines of its pieces."""
    values = np.union1d(labels, [0])
    numbered = np.searchsorted(values, labels)
    for number, (rows, columns) in enumerate(ndimage.find_objects(numbered), 1):
        yield int(values[number]), traced(numbered[rows, columns] == number, (columns.start, rows.start))


def is_box(shape: shapely.Geometry) -> bool:
    return shape.area > 0.999 * shape.envelope.area > 0
