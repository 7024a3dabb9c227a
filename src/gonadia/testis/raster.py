"""One tubule on a coarse grid, for measures that are simpler on pixels than on polygons."""

import cv2
import numpy as np
import shapely
from shapely import Polygon

STEP_UM = 3


class Raster:
    def __init__(self, outline: Polygon) -> None:
        self._origin = np.array(outline.bounds[:2]) - 3 * STEP_UM
        width, height = self.cells(np.array([outline.bounds[2:]]))[0] + 4
        corners = ((np.array(outline.exterior.coords) - self._origin) / STEP_UM * 16).astype(np.int32)
        self.mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], 1, shift=4) > 0

    def cells(self, xy_um: np.ndarray) -> np.ndarray:
        """The column and row of each point."""
        return ((xy_um - self._origin) / STEP_UM).round().astype(int)

    def at(self, plane: np.ndarray, xy_um: np.ndarray) -> np.ndarray:
        columns, rows = self.cells(xy_um).T
        return plane[rows, columns]

    def distance_um(self, xy_um: np.ndarray) -> np.ndarray:
        """The distance from every cell of the grid to the nearest of the points."""
        marks = np.zeros_like(self.mask)
        marks[tuple(self.cells(xy_um).T[::-1])] = True
        return distance_um(marks)

    def polygon(self, region: np.ndarray) -> shapely.Geometry:
        contours, _ = cv2.findContours(region.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        rings = (contour[:, 0] * STEP_UM + self._origin for contour in contours if len(contour) >= 3)
        return shapely.union_all([Polygon(ring).buffer(0) for ring in rings])


def distance_um(region: np.ndarray) -> np.ndarray:
    """The distance from every cell of the grid to `region`. It is very large if `region` is empty."""
    return cv2.distanceTransform((~region).astype(np.uint8), cv2.DIST_L2, 5).clip(max=1e6) * STEP_UM
