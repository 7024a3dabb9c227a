"""Remove the lamp and the eyepiece from a photograph, leaving clear glass white."""

import cv2
import numpy as np

# In an eyepiece's soft edge, how much brighter the glass gets from one ring of pixels to the next one in.
LEVEL_RISE, STEEP_RISE = 0.012, 0.15
OFF_CIRCLE_PX = 2  # in the small copy that the light is measured in


def flatten(rgb: np.ndarray) -> np.ndarray:
    """Return `rgb` (height, width, 3; any brightness scale) as float32 transmittance, glass near 1.

    The black surround of an eyepiece photograph becomes glass, and its soft edge is lit like the rest.
    """
    height, width = rgb.shape[:2]
    shrink = min(1.0, 128 / max(height, width))
    size = (max(2, round(width * shrink)), max(2, round(height * shrink)))
    step = max(1, int(0.5 / shrink))
    small = cv2.resize(rgb[::step, ::step].astype(np.float32), size, interpolation=cv2.INTER_AREA)
    surround = _surround(small)
    if surround.mean() > 0.98 or small.max() <= 0:
        return np.ones(rgb.shape, np.float32)
    shade, too_steep = _soft_edge(small, surround)
    surround |= too_steep
    light = shade * _lamp(small / shade, ~surround)
    pixels = cv2.resize(1 / light, (width, height), interpolation=cv2.INTER_LINEAR)
    np.multiply(pixels, rgb, out=pixels)
    if surround.any():
        pixels[
            cv2.resize(surround.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST) > 0
        ] = 1
    return np.minimum(pixels, 1.2, out=pixels)


def _surround(small: np.ndarray) -> np.ndarray:
    """Mark large, dark, colourless areas that reach a corner of the frame."""
    red, green, blue = small.transpose(2, 0, 1)
    brightest, dimmest = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    glass = np.percentile(brightest, 98)
    dark = (brightest < 0.4 * glass) & (brightest - dimmest < 0.08 * glass)
    _, labels = cv2.connectedComponents(dark.astype(np.uint8))
    corners = [label for label in labels[[0, 0, -1, -1], [0, -1, 0, -1]] if label]
    surround = np.isin(labels, corners)
    if len(corners) < 2 or surround.mean() < 0.02:
        return np.zeros_like(dark)
    # Closing takes in a scale bar or a caption printed on the surround.
    closed = cv2.morphologyEx(surround.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    return cv2.dilate(closed, np.ones((3, 3), np.uint8)) > 0


def _soft_edge(small: np.ndarray, surround: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of the light that the eyepiece lets through, and where it falls too steeply to be restored.

    The glass is measured in rings inward from the surround, for as long as it gets brighter.
    """
    no_edge = np.ones((*surround.shape, 1), np.float32), np.zeros_like(surround)
    if (depth := _depth_in_circle(surround)) is None:
        return no_edge
    rings, brightness = np.where(surround, 0, depth.round()), small.mean(axis=2)
    depths = [ring for ring in range(1, min(surround.shape) // 4) if (rings == ring).any()]
    if len(depths) < 3:
        return no_edge
    glass = np.maximum.accumulate([np.percentile(brightness[rings == ring], 80) for ring in depths])
    rises = np.diff(glass, append=glass[-1]) / max(glass[-1], 1e-6)
    level = int(np.argmax(rises < LEVEL_RISE))
    if rises[0] < 2 * LEVEL_RISE:  # a hard edge, in an unevenly lit field
        return no_edge
    shade = np.interp(depth, depths[: level + 1], glass[: level + 1] / glass[level]).clip(0.1)
    steep = np.count_nonzero(rises[:level] > STEEP_RISE)
    return shade[..., None].astype(np.float32), rings < depths[steep]


def _depth_in_circle(surround: np.ndarray) -> np.ndarray | None:
    """How far each pixel lies inside the circle that the surround leaves free, if it leaves one."""
    rim = (cv2.dilate(surround.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0) & ~surround
    if rim.sum() < 20:
        return None
    x, y = np.meshgrid(np.arange(surround.shape[1]), np.arange(surround.shape[0]))
    used = rim
    for _ in range(3):  # dark cells at the edge make dents, which each fit leaves out of the next
        terms = np.column_stack([2 * x[used], 2 * y[used], np.ones(used.sum())])
        centre_x, centre_y, _ = np.linalg.lstsq(terms, x[used] ** 2 + y[used] ** 2, rcond=None)[0]
        radii = np.hypot(x - centre_x, y - centre_y)
        depth = np.median(radii[used]) - radii
        used = rim & (np.abs(depth) <= np.percentile(np.abs(depth[rim]), 75))
    return depth + 1 if np.median(np.abs(depth[rim])) < OFF_CIRCLE_PX else None


def _lamp(small: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Fit a quadratic surface to the bright pixels of `field`: cells only ever darken the lamp."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in small.shape[:2]), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    step = 1 + field.sum() // 2500
    design, values = terms[field][::step], small[field][::step]
    glass = np.ones(len(values), bool)
    for share in (30, 45, 55, 60):
        weights = np.linalg.lstsq(
            design[glass].T @ design[glass], design[glass].T @ values[glass], rcond=None
        )[0]
        excess = (values - design @ weights).sum(axis=1)
        glass = excess >= np.percentile(excess, share)
    top = np.maximum(np.percentile(values, 99, axis=0), 0.05 * values.max() + 1e-6)
    return np.clip(terms @ weights, 0.4 * top, 1.05 * top).astype(np.float32)
