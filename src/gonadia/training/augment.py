"""Random changes of view, stain and optics."""

import cv2
import numpy as np

from gonadia.simulate.noise import blur, smooth_noise


def random_view(
    rng: np.random.Generator, centre: np.ndarray, zoom: float, side: int, any_angle: bool = True
) -> np.ndarray:
    """Return a 2 x 3 matrix that turns, flips, stretches and zooms an image about `centre` (x, y)."""
    angle = rng.uniform(0, 2 * np.pi) if any_angle else rng.integers(4) * np.pi / 2
    stretch = np.exp(rng.uniform(-0.08, 0.08))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ np.diag([stretch * rng.choice([-1, 1]), 1 / stretch]) * zoom
    return np.column_stack([linear, side / 2 - linear @ centre])


def warp(
    pixels: np.ndarray, view: np.ndarray, side: int, fill: float | None = None, sharp: bool = False
) -> np.ndarray:
    """Cut the crop that `view` describes. Past the image's edge lies `fill`, or else its mirror image."""
    method = cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR
    if fill is None:
        return cv2.warpAffine(pixels, view, (side, side), flags=method, borderMode=cv2.BORDER_REFLECT)
    return cv2.warpAffine(pixels, view, (side, side), flags=method, borderValue=(fill,) * 4)


def move(points: np.ndarray, view: np.ndarray) -> np.ndarray:
    """Apply `view` to points (..., 2)."""
    return points @ view[:, :2].T + view[:, 2]


def restain(rng: np.random.Generator, transmittance: np.ndarray, strength: float = 1.0) -> np.ndarray:
    """Change hue, saturation, stain depth and lighting of a bright-field crop (height, width, 3)."""
    density = -np.log(np.maximum(transmittance, 0.02))
    grey = np.full((3, 3), 1 / 3)
    hue = rng.uniform(-np.pi, np.pi) if rng.random() < 0.3 * strength else rng.normal(0, 0.25 * strength)
    turn = cv2.Rodrigues(np.full(3, hue / np.sqrt(3)))[0]
    saturation = 0 if rng.random() < 0.04 else rng.lognormal(0, 0.35 * strength)
    mixing = (grey + saturation * (turn - grey)) * rng.lognormal(0, 0.35 * strength)
    density = cv2.transform(density, mixing * rng.lognormal(0, 0.08 * strength, (3, 1)))
    density += (0.03 * smooth_noise(rng, density.shape, 120))[..., None]
    return np.exp(-density - rng.normal(0, 0.03, 3).astype(np.float32)).clip(0, 1.2)


def soil(rng: np.random.Generator, transmittance: np.ndarray) -> np.ndarray:
    """Add what else lies on a smear: a veil of stained mucus, grains of precipitate, and threads."""
    shape = transmittance.shape
    density = -np.log(np.maximum(transmittance, 0.02))
    stain = density[::3, ::3].clip(0).mean(axis=(0, 1)) + 1e-3
    stain /= stain.mean()

    def colour(greyest: float) -> np.ndarray:
        greyed = stain + (1 - stain) * rng.uniform(0, greyest)
        return (greyed * rng.lognormal(0, 0.15, 3)).astype(np.float32)

    def patches() -> np.ndarray:
        return (smooth_noise(rng, shape, rng.uniform(30, 120)) + rng.uniform(-0.3, 1.5)).clip(0, 1)

    if rng.random() < 0.3:
        veil = patches() * rng.uniform(0.1, 0.6) * min(1, density[::2, ::2, 1].max() / 1.5)
        veil = veil * np.exp(rng.uniform(0.03, 0.3) * smooth_noise(rng, shape, rng.uniform(1.2, 4)))
        density = density * (1 - rng.uniform(0, 0.6) * veil[..., None]) + veil[..., None] * colour(0.3)
    if rng.random() < 0.4:
        clumping = smooth_noise(rng, shape, rng.uniform(3, 9)) * rng.uniform(0, 1)
        specks = smooth_noise(rng, shape, rng.uniform(1, 2.4)) + clumping
        grains = specks - rng.uniform(1.2, 3) - 2 * (1 - patches())
        density += blur((grains * 3).clip(0, 1), 0.5)[..., None] * rng.uniform(0.3, 1.3) * colour(1.2)
    if rng.random() < 0.15:
        threads = np.zeros(shape[:2], np.uint8)
        angles = rng.uniform(0, 7) + rng.normal(0, 0.15, (int(rng.integers(1, 14)), 6)).cumsum(axis=1)
        steps = np.dstack([np.cos(angles), np.sin(angles)]) * rng.uniform(2, 14, (len(angles), 1, 1))
        points = steps.cumsum(axis=1) + rng.uniform(0, shape[0], (len(angles), 1, 2))
        cv2.polylines(threads, list(points.astype(np.int32)), False, 255, 1, cv2.LINE_AA)
        density += blur(threads.astype(np.float32) / 255, 0.6)[..., None] * rng.uniform(0.3, 1.4) * colour(1)
    return np.exp(-density, dtype=np.float32)


def relight(rng: np.random.Generator, roots: np.ndarray) -> np.ndarray:
    """Change gain, gamma and background of a fluorescence crop, given as square roots of intensity."""
    light = (roots * roots) ** np.float32(rng.lognormal(0, 0.15)) * np.float32(rng.lognormal(0, 0.28))
    light = light * np.exp(0.12 * smooth_noise(rng, light.shape, 90)).reshape(light.shape)
    return np.sqrt((light + np.float32(rng.uniform(-0.02, 0.04))).clip(0, min(2.5, rng.uniform(1.2, 4))))


def degrade(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Blur, sharpen or resample a float32 crop a little, and add noise."""
    choice = rng.random()
    if choice < 0.35:
        shrink = 1 / rng.uniform(1.1, 1.25)
        small = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(small, pixels.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    elif choice < 0.5:
        pixels = blur(pixels, rng.uniform(0.3, 0.5625))
    elif choice < 0.7:
        pixels = pixels + np.float32(rng.uniform(0.3, 1.2)) * (pixels - blur(pixels, 1.2))
    return pixels + rng.standard_normal(pixels.shape, np.float32) * np.float32(0.03 * rng.random() ** 2)


def as_jpeg(pixels: np.ndarray, quality: int | np.integer) -> np.ndarray:
    """Save grey or BGR `pixels` as JPEG, and read them back."""
    _, coded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])
    return np.asarray(cv2.imdecode(coded, cv2.IMREAD_UNCHANGED))


def channels_first(pixels: np.ndarray) -> np.ndarray:
    return np.atleast_3d(pixels).transpose(2, 0, 1)
