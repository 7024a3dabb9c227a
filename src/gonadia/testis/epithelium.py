"""Measure a tubule's epithelium and lumen, and the cells that are out of place, from where its nuclei lie."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import OTHER, Protocol
from gonadia.testis.raster import STEP_UM, Raster, distance_um
from gonadia.testis.tubules import Tubule

NUCLEUS_RADIUS_UM = 3.5
MIN_LUMEN_RADIUS_UM = 12
STRAY_UM = 15  # a nucleus with under two others this near does not bound the lumen
BARE_UM = 20  # outline this far from every basal nucleus has lost that layer
EXPOSED_UM = 9  # spermatids this near the outline line it
BASE_UM = 2.5, 15  # the depth of the epithelium's base. Myoid nuclei lie farther out.
HEAD_UM2 = 20  # a mature head is smaller than this
SURE_SCORE = 0.6  # fainter objects in the lumen are mostly residual bodies
# The fields of `Epithelium` that are columns of the table of tubules.
EPITHELIUM_MEASURES = ["lumen_um2", "epithelium_height_um", "basal_heads", "cells_in_lumen", "vacuoles_um2"]


@dataclass(frozen=True)
class Epithelium:
    lumen_um2: float = 0
    epithelium_height_um: float | None = None  # None without a lumen
    bare_um: float = 0  # the longest stretch of outline without its basal layer
    basal_heads: int = 0
    cells_in_lumen: int = 0
    vacuoles_um2: float | None = None  # measured in the picture, and in bright field only


def measure_epithelium(tubule: Tubule, nuclei: Nuclei, types: np.ndarray, protocol: Protocol) -> Epithelium:
    """Measure one tubule from its `nuclei`. `types` has the name of each one's type."""
    raster, is_spermatid = Raster(tubule.outline), np.isin(types, protocol.spermatids)
    membrane = shapely.get_coordinates(shapely.segmentize(tubule.membrane, STEP_UM))
    if (types != protocol.heads).sum() < 3 or not len(membrane):
        return Epithelium()
    to_basal, to_spermatid = (
        raster.at(raster.distance_um(nuclei.xy_um[rows]), membrane) for rows in (~is_spermatid, is_spermatid)
    )
    # A tear leaves a stretch of outline with no nuclei, or lays the inner layers bare.
    bare = (to_basal > BARE_UM) & ((to_spermatid > BARE_UM) | (to_spermatid < EXPOSED_UM))
    return Epithelium(
        *_lumen(tubule, raster, raster.distance_um(membrane), nuclei[types != protocol.heads]),
        _longest_run(bare) * tubule.membrane.length / len(bare),
        *_out_of_place(nuclei, types, protocol),
    )


def _lumen(tubule: Tubule, raster: Raster, depth: np.ndarray, nuclei: Nuclei) -> tuple[float, float | None]:
    """The area of the widest space between `nuclei`, and its distance from the membrane.

    Spermatid heads are not among them, since they enter the lumen.
    """
    xy = nuclei.xy_um
    settled = (KDTree(xy).query(xy, k=[3])[0][:, 0] < STRAY_UM) | (nuclei.depth_um < 25)
    room = np.minimum(raster.distance_um(xy[settled]) - NUCLEUS_RADIUS_UM, depth)
    _, spaces = cv2.connectedComponents((raster.mask & (room > MIN_LUMEN_RADIUS_UM)).astype(np.uint8))
    areas = np.bincount(spaces.ravel())
    areas[0] = 0
    if areas.max() < 3:
        return 0, None
    lumen = raster.mask & (distance_um((areas >= areas.max() / 4)[spaces]) <= MIN_LUMEN_RADIUS_UM)
    shore = lumen & (distance_um(raster.mask & ~lumen) < 1.2 * STEP_UM)
    height_um = round(float(np.median(depth[shore])), 1) if shore.any() else None
    return round(float(lumen.sum() / raster.mask.sum() * tubule.outline.area), 1), height_um


def _out_of_place(nuclei: Nuclei, types: np.ndarray, protocol: Protocol) -> tuple[int, int]:
    """Count the heads at the base, and the round germ cells that lie well beyond all the layers."""
    depth_um, is_small = nuclei.depth_um, nuclei.area_um2 < HEAD_UM2
    is_germ, is_elongated = np.isin(types, protocol.germ_types), np.isin(types, protocol.spermatids[1:])
    # The network expects no head at the base, and takes many there for small myoid nuclei.
    is_head = is_small & (is_elongated | (types == OTHER))
    top_um = np.percentile(depth_um[is_germ], 80) + STRAY_UM if is_germ.any() else np.inf
    is_adrift = is_germ & ~is_elongated & ~is_small & (nuclei.scores > SURE_SCORE) & (depth_um > top_um)
    return int((is_head & (depth_um > BASE_UM[0]) & (depth_um < BASE_UM[1])).sum()), int(is_adrift.sum())


def _longest_run(ring: np.ndarray) -> int:
    """The most True values in a row, where the end of `ring` joins its start."""
    breaks = np.flatnonzero(~ring)
    return int(np.diff(breaks, append=breaks[0] + len(ring)).max()) - 1 if len(breaks) else len(ring)
