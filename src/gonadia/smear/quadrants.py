"""Stage a smear as SECREIT does: a network judges each quadrant, and the four verdicts are averaged."""

import cv2
import numpy as np

from gonadia.models.network import Network

HEIGHT_PX, WIDTH_PX = 240, 320


def split_quadrants(rgb: np.ndarray) -> np.ndarray:
    """Return (4, 240, 320, 3), row by row. An upright photograph is laid on its side first."""
    wide = rgb if rgb.shape[1] >= rgb.shape[0] else rgb.transpose(1, 0, 2)
    small = cv2.resize(wide, (2 * WIDTH_PX, 2 * HEIGHT_PX), interpolation=cv2.INTER_AREA)
    return small.reshape(2, HEIGHT_PX, 2, WIDTH_PX, 3).swapaxes(1, 2).reshape(4, HEIGHT_PX, WIDTH_PX, 3)


def judge_quadrants(rgb: np.ndarray, network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return each stage's probability, and its Grad-CAM map (stages, rows, columns) over the photograph."""
    outputs = [network(quadrant) for quadrant in split_quadrants(rgb)]
    cams = [output["cam"] for output in outputs]
    heat = np.block([cams[:2], cams[2:]])
    probabilities = np.mean([output["probabilities"] for output in outputs], axis=0)
    return probabilities, heat if rgb.shape[1] >= rgb.shape[0] else heat.swapaxes(1, 2)
