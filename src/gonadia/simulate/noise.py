"""Random textures, and the few operations on rasters that the simulators share."""

import cv2
import numpy as np


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], grain_px: float) -> np.ndarray:
    """Return float32 noise of `shape` (height, width) with about unit variance and blobs of `grain_px`."""
    height, width = shape[:2]
    grain_px = max(grain_px, 1.0)
    total = np.zeros((height, width), np.float32)
    for stretch in (1, 1.4):  # two lattices of unrelated pitch hide each other's grid
        size = int(height / grain_px / stretch) + 4, int(width / grain_px / stretch) + 4
        lattice, pitch = rng.standard_normal(size, np.float32), grain_px * stretch
        # One axis at a time, so that little of a coarse lattice is enlarged only to be cut off.
        rows = cv2.resize(lattice, None, fx=pitch, fy=1, interpolation=cv2.INTER_CUBIC)[:, :width]
        total += cv2.resize(rows, None, fx=1, fy=pitch, interpolation=cv2.INTER_CUBIC)[:height]
    return total * np.float32(0.82)


def blur(pixels: np.ndarray, sigma_px: float) -> np.ndarray:
    """Gaussian blur that stays cheap when `sigma_px` is large, and does nothing when it is tiny."""
    if sigma_px < 0.3:
        return pixels
    if sigma_px < 8:
        return cv2.GaussianBlur(pixels, (0, 0), sigma_px)
    height, width = pixels.shape[:2]
    shrink = sigma_px / 3
    size = (max(2, round(width / shrink)), max(2, round(height / shrink)))
    small = cv2.GaussianBlur(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), (0, 0), 3)
    return cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR)


def distance_inside(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the nearest zero of the uint8 `mask`, up to 500 pixels.

    OpenCV's last digit depends on its number of threads, and on where the array lies in memory. The square of
    a distance is a whole number, so rounding the square gives every run the same pixels.
    """
    distance = np.minimum(cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE), 500)
    return np.sqrt(np.rint(distance**2))


def uphill(heights: np.ndarray, sigma_px: float = 3) -> np.ndarray:
    """The direction in which `heights` rise at each pixel, in radians."""
    return np.arctan2(*np.gradient(blur(heights, sigma_px)))


def soft_polygon(shape: tuple[int, int], corners_px: np.ndarray) -> np.ndarray:
    """1 within the corners and 0 outside, with a smooth edge."""
    mask = np.zeros(shape, np.uint8)
    cv2.fillPoly(mask, [(corners_px * 16).astype(np.int32)], 255, cv2.LINE_AA, 4)
    return mask.astype(np.float32) / 255


def add_patch(canvas: np.ndarray, patch: np.ndarray, left: int, top: int) -> None:
    """Add `patch` to `canvas` at (left, top), dropping whatever falls outside."""
    x0, y0 = max(left, 0), max(top, 0)
    x1, y1 = min(left + patch.shape[1], canvas.shape[1]), min(top + patch.shape[0], canvas.shape[0])
    if x1 > x0 and y1 > y0:
        canvas[y0:y1, x0:x1] += patch[y0 - top : y1 - top, x0 - left : x1 - left]
