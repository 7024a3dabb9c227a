"""Measure a tubule's lumen and epithelium from where its nuclei lie."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from gonadia.testis.nuclei import Nuclei
from gonadia.testis.raster import STEP_UM, Raster, distance_um
from gonadia.testis.tubules import Tubule

NUCLEUS_RADIUS_UM = 3.5
MIN_LUMEN_RADIUS_UM = 12
STRAY_UM = 15  # a nucleus with under two others this near is adrift in the lumen
BARE_UM = 20  # outline this far from every basal nucleus has lost that layer

EXPOSED_UM = 9  # spermatids this near the outline line it
BASAL_UM = 15
# The fields of `Epithelium` that are columns of the table of tubules.
EPITHELIUM_MEASURES = ["lumen_um2", "epithelium_height_um", "basal_heads", "cells_in_lumen", "vacuoles_um2"]


@dataclass(frozen=True)
class Epithelium:
    lumen_um2: float
    epithelium_height_um: float | None  # None without a lumen
    bare_um: float  # the longest stretch of outline without its basal layer
    basal_heads: int = 0
    cells_in_lumen: int = 0
    vacuoles_um2: float | None = None


def measure_epithelium(
    tubule: Tubule, nuclei: Nuclei, is_head: np.ndarray, is_spermatid: np.ndarray
) -> Epithelium:
    """The lumen is the widest space without nuclei. Spermatid heads do not bound it, since they enter it."""
    raster = Raster(tubule.outline)
    membrane = shapely.get_coordinates(shapely.segmentize(tubule.membrane, STEP_UM))
    xy = nuclei.xy_um[~is_head]
    if len(xy) < 3 or not len(membrane):
        return Epithelium(0, None, 0)
    to_basal, to_spermatid = (
        raster.at(raster.distance_um(nuclei.xy_um[rows]), membrane) for rows in (~is_spermatid, is_spermatid)
    )
    # A tear leaves a stretch of outline with no nuclei, or lays the inner layers bare.
    bare = (to_basal > BARE_UM) & ((to_spermatid > BARE_UM) | (to_spermatid < EXPOSED_UM))
    bare_um = _longest_run(bare) * tubule.membrane.length / len(bare)

    settled = (KDTree(xy).query(xy, k=[3])[0][:, 0] < STRAY_UM) | (nuclei.depth_um[~is_head] < 25)
    depth = raster.distance_um(membrane)
    room = np.minimum(raster.distance_um(xy[settled]) - NUCLEUS_RADIUS_UM, depth)
    count, spaces = cv2.connectedComponents((raster.mask & (room > MIN_LUMEN_RADIUS_UM)).astype(np.uint8))
    areas = np.bincount(spaces.ravel())
    areas[0] = 0
    strays = int((is_head & (nuclei.depth_um < BASAL_UM)).sum()), int((~settled).sum())
    if count == 1 or areas.max() < 3:
        return Epithelium(0, None, bare_um, *strays)
    lumen = raster.mask & (distance_um((areas >= areas.max() / 4)[spaces]) <= MIN_LUMEN_RADIUS_UM)
    shore = lumen & (distance_um(raster.mask & ~lumen) < 1.2 * STEP_UM)
    height = round(float(np.median(depth[shore])), 1) if shore.any() else None
    lumen_um2 = round(float(lumen.sum() / raster.mask.sum() * tubule.outline.area), 1)
    return Epithelium(lumen_um2, height, bare_um, *strays)


def _longest_run(ring: np.ndarray) -> int:
    """The most True values in a row, going round. A nucleus missed here and there leaves only short runs."""
    breaks = np.flatnonzero(~ring)
    return int(np.diff(breaks, append=breaks[0] + len(ring)).max()) - 1 if len(breaks) else len(ring)
