"""Hollow structures that are no seminiferous tubules: vessels, rete testis and epididymis."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import shapely
from shapely import Polygon

from gonadia.simulate.epithelium import Placed
from gonadia.simulate.noise import blur, smooth_noise

Kind = Literal["vessels", "rete", "epididymis"]


@dataclass(frozen=True)
class Ducts:
    """Rasters have 1 um pixels. `coat` is the connective tissue and muscle around the `hollow`."""

    hollow: np.ndarray
    coat: np.ndarray
    lining: np.ndarray
    blood: np.ndarray
    nuclei: list[Placed]


def grow_ducts(rng: np.random.Generator, kind: Kind, places: list[Polygon], shape: tuple[int, ...]) -> Ducts:
    """Fill `places`, the outlines of tubules that were left out."""
    coat_um = rng.uniform(6, 30)
    if kind == "rete":
        region = _mask([shapely.union_all([place.buffer(25) for place in places]).buffer(-28)], shape)
        channels = np.abs(smooth_noise(rng, shape, rng.uniform(60, 130)))
        hollow = region & (channels < rng.uniform(0.2, 0.6) + 0.3 * smooth_noise(rng, shape, 70))
    else:
        widest_um = 75 if kind == "vessels" else 15
        region = hollow = _mask(
            [place.buffer(-coat_um - rng.uniform(0, widest_um)) for place in places], shape
        )
    inward, outward = (cv2.distanceTransform(m.astype(np.uint8), cv2.DIST_L2, 5) for m in (hollow, ~hollow))
    coat = (region | (outward < coat_um)) & ~hollow
    height_um = {"vessels": 1.5, "rete": rng.uniform(4, 10), "epididymis": rng.uniform(12, 70)}[kind]
    rounded = (
        inward if kind != "epididymis" else blur(inward, 14) * hollow + 4
    )  # a tall lining evens out corners
    filled = (rounded > height_um + rng.uniform(3, 20)) & (
        smooth_noise(rng, shape, 60) > rng.uniform(-2, 0.7)
    )

    slope_y, slope_x = np.gradient(blur((inward - outward).clip(-200, 200), 3))
    nuclei: list[Placed] = []

    def scatter(look: str, band: np.ndarray, per_um2: float, turn: float, spread: float) -> None:
        for y, x in np.argwhere(band & (rng.random(shape, np.float32) < per_um2)).tolist():
            angle = np.arctan2(slope_y[y, x], slope_x[y, x]) + turn + rng.normal(0, spread)
            nuclei.append((look, x, y, angle, rng.lognormal(0, 0.1)))

    scatter("myoid", coat & (outward < coat_um), rng.uniform(0.003, 0.009), np.pi / 2, 0.12)
    if kind == "epididymis":  # a palisade of nuclei, and sperm in the lumen
        look = "columnar" if height_um > rng.uniform(15, 45) else "interstitial"
        scatter(look, (inward > 3) & (inward < max(9, height_um * rng.uniform(0.3, 0.6))), 0.022, 0, 0.15)
        scatter("condensed", filled, rng.uniform(0.005, 0.03), 0, 3)
    else:
        scatter("interstitial", hollow & (inward < height_um), 0.025, np.pi / 2, 0.3)
    lining = (hollow & (rounded < height_um)) + 0.5 * filled * (kind == "epididymis")
    rasters = {"hollow": hollow, "coat": coat, "lining": lining, "blood": filled & (kind == "vessels")}
    return Ducts(
        nuclei=nuclei, **{name: blur(mask.astype(np.float32), 0.8) for name, mask in rasters.items()}
    )


def _mask(shapes: list[shapely.Geometry], shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape, np.uint8)
    for part in shapely.get_parts(shapes):
        if not part.is_empty:
            cv2.fillPoly(mask, [np.array(part.exterior.coords).astype(np.int32)], 1)
    return mask > 0
