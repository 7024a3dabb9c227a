"""Remove the lamp and the eyepiece from a photograph, leaving clear glass white."""

import cv2
import numpy as np


def flatten(rgb: np.ndarray) -> np.ndarray:
    """Return `rgb` (height, width, 3; any brightness scale) as float32 transmittance, glass near 1.

    The black surround of an eyepiece photograph becomes glass.
    """
    height, width = rgb.shape[:2]
    shrink = min(1.0, 128 / max(height, width))
    size = (max(2, round(width * shrink)), max(2, round(height * shrink)))
    step = max(1, int(0.5 / shrink))
    small = cv2.resize(rgb[::step, ::step].astype(np.float32), size, interpolation=cv2.INTER_AREA)
    surround = _surround(small)
    if surround.mean() > 0.98 or small.max() <= 0:
        return np.ones(rgb.shape, np.float32)
    pixels = cv2.resize(1 / _lamp(small, ~surround), (width, height), interpolation=cv2.INTER_LINEAR)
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
