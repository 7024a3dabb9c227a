"""What other scanners, stains and cameras would make of a picture. Training has its own code for that."""

from collections.abc import Callable

import cv2
import numpy as np

# Takes pixels and their size in um, and returns both.
Rescan = Callable[[np.ndarray, float], tuple[np.ndarray, float]]
# Powers of each colour's transmittance, and a tint of the light.
STAINS = {
    "pale": ([0.6, 0.6, 0.6], [1, 1, 1]),
    "dark": ([1.5, 1.5, 1.5], [1, 1, 1]),
    "bluer": ([1.25, 0.9, 0.85], [0.9, 0.95, 1]),
    "redder": ([0.8, 1.15, 1.15], [1, 0.92, 0.85]),
}
# The optical densities of haematoxylin and eosin in red, green and blue.
DYES = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])


def restained(pixels: np.ndarray, stain: str) -> np.ndarray:
    powers, tint = STAINS[stain]
    white = np.percentile(pixels[::4, ::4], 99.5, axis=(0, 1))
    curves = (np.arange(256)[:, None] / white) ** powers * white * tint
    return cv2.LUT(pixels, curves.round().clip(0, 255).astype(np.uint8)[None])


def other_dyes(pixels: np.ndarray, haematoxylin: float, eosin: float) -> np.ndarray:
    """Scale the amount of each dye, which changes how nuclei stand out from the cytoplasm."""
    basis = np.vstack([DYES, np.cross(*DYES)])
    mixing = np.linalg.inv(basis) @ np.diag([haematoxylin, eosin, 1]) @ basis
    white = np.percentile(pixels[::4, ::4], 99.5, axis=(0, 1)).astype(np.float32)
    density = cv2.transform(-np.log(pixels.clip(1) / white), mixing.T)
    return (np.exp(-density) * white).clip(0, 255).astype(np.uint8)


def scanned_at(pixels: np.ndarray, um_per_px: float, target: float, quality: int) -> tuple[np.ndarray, float]:
    """A picture that is coarser than `target` already keeps its size."""
    zoom = um_per_px / target if um_per_px < 1.25 * target else 1
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    resized = np.atleast_3d(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method))
    coded = cv2.imencode(".jpg", resized[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.atleast_3d(cv2.imdecode(coded, cv2.IMREAD_UNCHANGED))[..., ::-1], um_per_px / zoom


def _blurred(pixels: np.ndarray, um_per_px: float, sigma_um: float) -> np.ndarray:
    return np.atleast_3d(cv2.GaussianBlur(pixels, (0, 0), sigma_um / um_per_px))


def _dim(pixels: np.ndarray, um_per_px: float) -> np.ndarray:
    """About 300 photons per um2 of a bright nucleus."""
    photons = pixels / np.percentile(pixels, 98) * 300 * um_per_px**2
    return np.random.default_rng(0).poisson(photons).astype(np.uint16)


def _with_specks(pixels: np.ndarray, um_per_px: float) -> np.ndarray:
    """One speck of 1 to 4 um in every 60 x 60 um, at five times the brightest nucleus."""
    rng, dust = np.random.default_rng(0), np.zeros(pixels.shape, np.float32)
    for x, y in rng.uniform(0, pixels.shape[1::-1], (round(pixels.size * um_per_px**2 / 3600), 2)):
        cv2.circle(dust, (int(x), int(y)), round(rng.uniform(0.5, 2) / um_per_px), 5.0 * pixels.max(), -1)
    return pixels + _blurred(dust, um_per_px, 0.3)


ANY_STAIN: dict[str, Rescan] = {
    "20x": lambda pixels, size: scanned_at(pixels, size, 0.5, 80),
    "40x": lambda pixels, size: scanned_at(pixels, size, 0.25, 90),
    "compressed": lambda pixels, size: scanned_at(pixels, size, size, 60),
    "softened": lambda pixels, size: (_blurred(pixels, size, 0.5), size),
}
BRIGHT_FIELD: dict[str, Rescan] = ANY_STAIN | {
    "pale and blue": lambda pixels, size: (other_dyes(restained(pixels, "pale"), 1.2, 0.7), size),
    "dark and red": lambda pixels, size: (other_dyes(restained(pixels, "redder"), 0.9, 1.35), size),
}
DAPI: dict[str, Rescan] = ANY_STAIN | {
    "dim": lambda pixels, size: (_dim(pixels, size), size),
    "hazy": lambda pixels, size: (pixels + _blurred(pixels.astype(np.float32), size, 10), size),
    "specks": lambda pixels, size: (_with_specks(pixels, size), size),
}
