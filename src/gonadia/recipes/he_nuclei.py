"""Model-labelled nuclei of real mouse and polar bear tubules in H&E.

`he_nuclei.csv` holds a network's calls, corrected on overlays by a vision-language model. No person has
checked them. An empty type marks a nucleus whose type could not be told.
"""

from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.recipes import datasets
from gonadia.testis.nuclei import RAY_ANGLES, RAY_UNIT_PX, nucleus_outlines
from gonadia.testis.protocol import load_protocol
from gonadia.training.network_specs import BRIGHT_FIELD
from gonadia.training.nucleus_crops import NucleusField

# By the start of an image's name: its folder, its tubule masks and its pixel size.
_BEAR, _MOUSE = ("carnivore", "whole_tubules", 0.4), ("mouse_fields", "masks", 0.302)
HEAD_WIDTH_UM, HEAD_LENGTH_UM = 2.2, 8.5


def labelled_tubules(data: Path, network: Network) -> list[NucleusField]:
    """The labels give centres and types. Outlines are what `network` sees there."""
    protocol, scale, fields = load_protocol(BRIGHT_FIELD.protocol), BRIGHT_FIELD.cell_um_per_px, []
    with (files("gonadia.recipes") / "he_nuclei.csv").open("rb") as table:
        labels = pd.read_csv(table, keep_default_na=False)
    for name, own in labels.groupby("image"):
        folder, masks, um_per_px = _BEAR if str(name).startswith("bear") else _MOUSE
        path = data / "he" / folder / "images" / f"{name}.jpg"
        stored = BRIGHT_FIELD.prepare(read_rgb(path), um_per_px, scale)
        xy = own[["x_px", "y_px"]].to_numpy() * um_per_px / scale
        rays = _rays(network, stored, xy)
        is_head = own["type"].to_numpy() == protocol.heads
        rays[is_head] = _head_rays(stored, xy[is_head])
        tubules = datasets.label_image(path, masks).astype(np.uint8)
        tubules = tubules if masks == "whole_tubules" else tubules.clip(max=1)
        tubules = cv2.resize(tubules, stored.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        known = _known(tubules, xy)
        kinds = own["type"].to_numpy()[:, None] == np.array(protocol.types)
        fields.append(NucleusField(stored, nucleus_outlines(xy - 0.5, rays), kinds.astype(float), known))
    return fields


def _rays(network: Network, stored: np.ndarray, xy: np.ndarray) -> np.ndarray:
    padding = [(0, -side % 32) for side in stored.shape[:2]]
    sizes = network(np.pad(stored, [*padding, (0, 0)], mode="reflect") / 150)["size"]
    columns, rows = (xy // 2).astype(int).T
    return np.exp(sizes[:, rows, columns].T) * RAY_UNIT_PX


def _head_rays(stored: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The network missed many heads, so each gets an ellipse that lies along the edges around it."""
    down, across = np.gradient(cv2.GaussianBlur(stored[..., 0].astype(np.float32), (0, 0), 1))
    at = tuple(xy.astype(int).T[::-1])
    xx, xy_, yy = (
        cv2.GaussianBlur(product, (0, 0), 3)[at] for product in (across**2, across * down, down**2)
    )
    along = np.arctan2(2 * xy_, xx - yy) / 2 + np.pi / 2
    straightness = np.hypot(xx - yy, 2 * xy_) / (xx + yy + 1e-6)
    length = (HEAD_WIDTH_UM + (HEAD_LENGTH_UM - HEAD_WIDTH_UM) * straightness)[:, None]
    turn = RAY_ANGLES - along[:, None]
    return 0.5 / np.hypot(np.cos(turn) / length, np.sin(turn) / HEAD_WIDTH_UM) / BRIGHT_FIELD.cell_um_per_px


def _known(tubules: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """A tubule is labelled from the top down to its lowest label."""
    owners, known = tubules[tuple(xy.astype(int).T[::-1])], np.zeros_like(tubules)
    for number in np.flatnonzero(np.bincount(owners)[1:] > 10) + 1:
        bottom = int(xy[owners == number, 1].max())
        known[:bottom] |= tubules[:bottom] == number
    return known
