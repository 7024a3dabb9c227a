"""Draw bubbles, glowing dust, pointers and lettering on a crop, so that a network learns to ignore them."""

import cv2
import numpy as np

from gonadia.simulate.noise import blur, smooth_noise

LETTERS = np.array(list("ABCDEFGHMSTaeimnorstu0125 "))


def add_artefacts(rng: np.random.Generator, stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give one stored crop in five an artefact. Returns the crop, and a mask of what the artefact hides."""
    choice = rng.random()
    if choice < 0.14:
        return (_bubbles if stored.ndim == 3 else _specks)(rng, stored)
    if choice < 0.2:
        return add_lettering(rng, stored)
    return stored, np.zeros(stored.shape[:2], bool)


def add_lettering(rng: np.random.Generator, stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw a line, a ring or some text. Returns the crop, and True under the ink."""
    ink, side = np.zeros(stored.shape[:2], np.uint8), len(stored)
    start, end = rng.integers(side, size=(2, 2)).tolist()
    choice = rng.random()
    if choice < 0.45:
        cv2.line(ink, start, end, 255, int(np.exp(rng.uniform(0, 2.4))), cv2.LINE_AA)
    elif choice < 0.6:
        cv2.circle(ink, start, int(rng.integers(10, side // 2)), 255, int(rng.integers(1, 3)), cv2.LINE_AA)
    else:
        text, size = "".join(rng.choice(LETTERS, 9)), rng.uniform(0.25, 1)
        cv2.putText(ink, text, (start[0] - 40, start[1]), 0, size, 255, round(1 + size), cv2.LINE_AA)
    if stored.ndim == 2:
        colour, cover = np.array(255), ink / 255
    else:
        colour, cover = rng.integers(0, 160, 3) * (rng.random() < 0.35), ink[..., None] / 255
    return (stored * (1 - cover) + colour * cover).astype(np.uint8), ink > 200


def _blobs(rng: np.random.Generator, shape: tuple[int, ...], radius_px: float) -> np.ndarray:
    mask = np.zeros(shape[:2], np.uint8)
    for _ in range(rng.integers(1, 7)):
        radius = radius_px * rng.lognormal(0, 0.4)
        axes = (2 * radius, 2 * radius * rng.uniform(0.7, 1))
        cv2.ellipse(mask, (rng.uniform(0, shape[0], 2).tolist(), axes, rng.uniform(0, 180)), 1, -1)
    return mask


def _bubbles(rng: np.random.Generator, stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A bubble is a lens: bright and blurred within, with a thin rim that is as dark in every colour."""
    mask = _blobs(rng, stored.shape, rng.uniform(5, 16))
    soft = blur(mask.astype(np.float32), rng.uniform(0.5, 1.8))
    uneven = (1 + 0.4 * smooth_noise(rng, mask.shape, 14)).clip(0)
    rim = 4 * soft * (1 - soft) * uneven * rng.uniform(0.2, 0.9)
    pixels = stored.astype(np.float32)
    within = blur(pixels, 4)
    within += (152 - within) * rng.uniform(0.35, 1)
    pixels += (within - pixels) * soft[..., None]
    return (pixels * np.exp(-rim)[..., None]).clip(0, 255).astype(np.uint8), mask > 0


def _specks(rng: np.random.Generator, stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dust outshines any nucleus, and has a glow around it."""
    mask = _blobs(rng, stored.shape, rng.uniform(1.5, 7))
    dust = mask.astype(np.float32) * np.float32(np.exp(rng.uniform(1.1, 3)))
    light = (stored / np.float32(150)) ** 2 + blur(dust, rng.uniform(0.4, 2)) + 0.1 * blur(dust, 7)
    return (np.sqrt(light.clip(0, 2.5)) * 150).astype(np.uint8), mask > 0
