"""Hollow structures that are no seminiferous tubules: vessels, rete testis and epididymis."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import shapely
from shapely import Polygon

from gonadia.simulate.epithelium import Placed
from gonadia.simulate.noise import blur, smooth_noise, uphill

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
    # A rodent's epididymis is packed as tightly as its testis, with hardly any muscle.
    coat_um = rng.uniform(6, 30) if kind != "epididymis" else np.exp(rng.uniform(np.log(1.5), np.log(25)))
    if kind == "rete":
        region = _mask([shapely.union_all([place.buffer(25) for place in places]).buffer(-28)], shape)
        channels = np.abs(smooth_noise(rng, shape, rng.uniform(60, 130)))
        hollow = region & (channels < rng.uniform(0.2, 0.6) + 0.3 * smooth_noise(rng, shape, 70))
    else:
        widest_um = 75 if kind == "vessels" else coat_um / 2
        region = hollow = _mask(
            [place.buffer(-coat_um - rng.uniform(0, widest_um)) for place in places], shape
        )
    inward, outward = (cv2.distanceTransform(m.astype(np.uint8), cv2.DIST_L2, 5) for m in (hollow, ~hollow))
    coat = (region | (outward < coat_um)) & ~hollow
    height_um = {"vessels": 1.5, "rete": rng.uniform(4, 10), "epididymis": rng.uniform(12, 70)}[kind]
    rounded = blur(inward, 14) * hollow + 4 if kind == "epididymis" else inward  # a tall lining has no corner
    filled = rounded > height_um + rng.uniform(3, 20)
    filled &= smooth_noise(rng, shape, 60) > rng.uniform(-2, 0.7)

    direction = uphill((inward - outward).clip(-200, 200))
    nuclei: list[Placed] = []

    def scatter(look: str, band: np.ndarray, per_um2: float, turn: float, spread: float) -> None:
        for y, x in np.argwhere(band & (rng.random(shape, np.float32) < per_um2)).tolist():
            nuclei.append((look, x, y, direction[y, x] + turn + rng.normal(0, spread), rng.lognormal(0, 0.1)))

    scatter("myoid", coat & (outward < coat_um), rng.uniform(0.003, 0.009), np.pi / 2, 0.12)
    if kind == "epididymis":  # a palisade of nuclei, and sperm in the lumen
        look = "columnar" if height_um > rng.uniform(15, 45) else "interstitial"
        base_um = 3 + rng.uniform(0, 0.15) * height_um
        band = (inward > base_um) & (inward < base_um + max(5, height_um * rng.uniform(0.15, 0.5)))
        scatter(look, band, rng.uniform(0.009, 0.026), 0, 0.15)
        scatter("condensed", filled, 0.035 * rng.random() ** 2, 0, 3)
    else:
        scatter("interstitial", hollow & (inward < height_um), 0.025, np.pi / 2, 0.3)
    lining = (hollow & (rounded < height_um)).astype(float)
    if kind == "epididymis":
        lining = _as_tall_cells(rng, lining, hollow, rounded - height_um)
        swirls = np.exp(rng.uniform(0.1, 0.4) * smooth_noise(rng, shape, rng.uniform(2, 7)))
        lining = np.maximum(lining, filled * rng.uniform(0.3, 1.5) * swirls)
    rasters = {"hollow": hollow, "coat": coat, "lining": lining, "blood": filled & (kind == "vessels")}
    return Ducts(
        nuclei=nuclei, **{name: blur(mask.astype(np.float32), 0.8) for name, mask in rasters.items()}
    )


def _as_tall_cells(
    rng: np.random.Generator, lining: np.ndarray, hollow: np.ndarray, beyond_um: np.ndarray
) -> np.ndarray:
    """Give `lining` stripes, vacuoles, and tufts of stereocilia. `beyond_um` is measured from its surface."""
    _, foot = cv2.distanceTransformWithLabels(
        hollow.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    stripes = smooth_noise(rng, hollow.shape, 3)[~hollow][foot - 1] if not hollow.all() else 0
    vacuoles = ((smooth_noise(rng, hollow.shape, rng.uniform(3, 7)) - rng.uniform(1.2, 3.5)) * 3).clip(0, 1)
    tufts = hollow & (beyond_um < rng.uniform(0, 12) * (1 + 0.6 * stripes))
    cells = lining * np.exp(rng.uniform(0.05, 0.3) * stripes) * (1 - 0.85 * vacuoles)
    return np.where(lining > 0, cells, tufts * rng.uniform(0.2, 0.6))


def _mask(shapes: list[shapely.Geometry], shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape, np.uint8)
    for part in shapely.get_parts(shapes):
        if not part.is_empty:
            cv2.fillPoly(mask, [np.array(part.exterior.coords).astype(np.int32)], 1)
    return mask > 0
