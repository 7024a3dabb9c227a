"""Place the nuclei of one tubule, layer by layer."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from shapely import Geometry, Polygon, contains_xy

from gonadia.simulate.anatomy import Anatomy, Layer, Look
from gonadia.simulate.noise import distance_inside, smooth_noise, uphill

# look, x_um, y_um, angle, size (as a multiple of the look's)
Placed = tuple[str, float, float, float, float]


@dataclass(frozen=True)
class Epithelium:
    """Rasters have 1 um pixels, and their corner is at `origin_um`."""

    origin_um: np.ndarray
    distance_um: np.ndarray  # from the basement membrane; 0 outside
    depth: np.ndarray  # 0 at the membrane, 1 at the lumen
    nuclei: list[Placed]


def grow_epithelium(
    rng: np.random.Generator,
    anatomy: Anatomy,
    outline: Polygon,
    parts: Mapping[str, Geometry],
    losses: Mapping[str, float],
) -> Epithelium:
    """Populate the `parts` of `outline`, each at its stage. `losses` is the missing share of each type."""
    origin = np.floor(outline.bounds[:2]).astype(int) - 3
    width, height = np.ceil(outline.bounds[2:]).astype(int) - origin + 3
    corners = ((np.array(outline.exterior.coords) - origin - 0.5) * 16).astype(np.int32)
    mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], 1, shift=4)
    distance = distance_inside(mask)
    columns, rows = np.arange(width) + origin[0], np.arange(height)[:, None] + origin[1]
    layers = []
    for stage, part in parts.items():
        region = contains_xy(part, columns, rows) if len(parts) > 1 else mask > 0
        variant = anatomy.stages[stage][rng.integers(len(anatomy.stages[stage]))]
        layers += [(layer, region, part.area / outline.area) for layer in variant]
    lost = np.average(
        [losses.get(anatomy.looks[x.look].type, 0) for x, _, _ in layers],
        weights=[x.per_100um for x, _, _ in layers],
    )
    height_um = rng.uniform(*anatomy.height_um) * (1 - 0.5 * lost)
    thickness = min(height_um, distance.max() * rng.uniform(0.72, 1.1))
    depth = distance / thickness * np.exp(0.11 * smooth_noise(rng, mask.shape, 30))
    inward = uphill(distance)

    taken = np.zeros_like(mask)
    richness = outline.length / 100 * rng.uniform(0.8, 1.3) * min(1, distance.max() / 75)
    nuclei: list[Placed] = []
    for layer, region, share in layers:
        look = anatomy.looks[layer.look]
        expected = layer.per_100um * share * richness * rng.lognormal(0, 0.18)
        count = rng.poisson(expected * (1 - losses.get(look.type, 0)))
        radius = look.size_um[1] / 2
        if layer.depth is None:
            band = (distance > radius + 0.3) & (distance < radius + 2.6)
        else:
            band = (depth > layer.depth[0]) & (depth < layer.depth[1]) & (distance > radius + 0.5)
        for x, y, angle in _scatter(rng, layer, look, count, band & region, taken, inward):
            nuclei.append(
                (layer.look, x + origin[0] + 0.5, y + origin[1] + 0.5, angle, rng.lognormal(0, 0.06))
            )

    for along in rng.uniform(0, outline.length, rng.poisson(outline.length / 100 * rng.uniform(0.7, 2))):
        here, ahead = (outline.exterior.interpolate((along + step) % outline.length) for step in (0, 3))
        angle = np.arctan2(ahead.y - here.y, ahead.x - here.x)
        nuclei.append(("myoid", here.x, here.y, angle, rng.lognormal(0, 0.2)))
    return Epithelium(origin, distance, depth.astype(np.float32), nuclei)


def _scatter(
    rng: np.random.Generator,
    layer: Layer,
    look: Look,
    count: int,
    band: np.ndarray,
    taken: np.ndarray,
    inward: np.ndarray,
) -> list[tuple[float, float, float]]:
    """Throw darts at `band` until `count` nuclei have room. Returns x, y and the angle of the long axis."""
    rows, columns = np.nonzero(band)
    if not len(rows):
        return []
    radius = np.sqrt(look.size_um[0] * look.size_um[1]) / 2
    clear = round(min(radius * 0.66, look.size_um[1] / 2))
    spread = {"any": 0, "flat": 0.15, "radial": 0.3 if layer.bundle > 1 else 0.55}[look.lie]
    placed: list[tuple[float, float, float]] = []
    for pick in rng.integers(len(rows), size=count * 16):
        if len(placed) >= count:
            break
        x, y = int(columns[pick]), int(rows[pick])
        # A section is thick enough for the odd nucleus to lie partly over another.
        near = clear if rng.random() > 0.015 else 0
        if taken[max(y - near, 0) : y + near + 1, max(x - near, 0) : x + near + 1].any():
            continue
        angle = inward[y, x] + {"any": rng.uniform(0, 7), "flat": np.pi / 2, "radial": np.pi}[look.lie]
        angle += rng.normal(0, spread)
        members = 1 + rng.poisson(layer.bundle - 1)
        for member in range(members):
            across = (member - (members - 1) / 2) * look.size_um[1] * 0.95 + rng.normal(0, 0.4)
            along = rng.normal(0, 3.8 if members > 1 else 0.4)
            px = x + along * np.cos(angle) - across * np.sin(angle)
            py = y + along * np.sin(angle) + across * np.cos(angle)
            placed.append((px, py, angle + rng.normal(0, 0.2 if members > 1 else 0)))
            cv2.circle(taken, (round(px), round(py)), round(radius), 1, -1)
    return placed
