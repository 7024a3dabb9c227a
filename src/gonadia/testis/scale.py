"""Check a slide's pixel size against the size of its nuclei."""

import numpy as np

from gonadia.models.network import find_objects
from gonadia.testis.nuclei import RAY_UNIT_PX, NucleusFinder
from gonadia.testis.slide import COARSEST_UM_PER_PX, Slide

FLAG = "pixel-size"
PLACES, PATCH_PX = 3, 320
MIN_NUCLEI = 25
SMALL_UM = 5.6  # a median diameter below which a larger pixel size is tried
LEAST_SHARE = 0.79  # of the protocol's usual diameter, whatever the stage
LEAST_ERROR = 1.5  # times too large or too small


def fitting_um_per_px(slide: Slide, finder: NucleusFinder) -> float | None:
    """The pixel size that the nuclei would fit, if they contradict the slide's own.

    The network can measure nuclei that look too small, but it breaks up those that look too large. So half
    the pixel size is always tried. Another size counts only if the network is surer of the nuclei there.
    """
    given, places, usual_um = slide.um_per_px, slide.places_px(PLACES), slide.protocol.nucleus_um
    if given > 2 * COARSEST_UM_PER_PX or not len(places):
        return None

    def look(um_per_px: float) -> tuple[float, float]:
        """The nuclei's median diameter and mean score at this pixel size. Both are 0 if they are few."""
        view = slide.view(finder.um_per_px * given / um_per_px)
        size = np.array([view.width, view.height])
        corners = (places / view.downsample - PATCH_PX / 2).clip(0, (size - PATCH_PX).clip(0)).astype(int)
        patches = (view.read(x, y, PATCH_PX, PATCH_PX) for x, y in corners.tolist())
        found = [find_objects(finder.network(slide.contrast.apply(p)), finder.min_score) for p in patches]
        rays = np.concatenate([objects.sizes for objects in found]) * RAY_UNIT_PX * finder.um_per_px
        round_um = 2 * rays[rays.max(axis=1) < 1.6 * rays.min(axis=1)].mean(axis=1)
        if len(round_um) < MIN_NUCLEI:
            return 0, 0
        return float(np.median(round_um)), float(np.concatenate([own.scores for own in found]).mean())

    own_um, own_score = look(given)
    diameter_um, score = look(um_per_px := given / 2)
    if score <= own_score or diameter_um < LEAST_SHARE * usual_um:
        if not 0 < own_um < SMALL_UM:
            return None
        diameter_um, score = look(um_per_px := given * 2)
        if score <= own_score:
            return None
    um_per_px *= usual_um / diameter_um
    um_per_px *= usual_um / (look(um_per_px)[0] or usual_um)
    return None if 1 / LEAST_ERROR < um_per_px / given < LEAST_ERROR else um_per_px
