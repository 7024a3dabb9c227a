"""Real unstained smears to train on. They have no boxes, only model-labelled shares of the cell types."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import rankdata

from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.recipes.datasets import lavage_training_rows
from gonadia.simulate.noise import blur
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.zoom import Look
from gonadia.training.network_specs import rescale
from gonadia.training.run import Run
from gonadia.training.smear_crops import NO_CELLS, SmearField, at_working_zoom, stored_smear

LAVAGE_ZOOM = 0.42  # brings the photos to the working zoom, by the width of their leukocytes
MOSTLY, MANY, HARDLY_ANY = 0.7, 0.2, 0.06  # shares of leukocytes
LEUKOCYTE_RADIUS_PX, GLASS = 4, 200


def training_lavages(data: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each photo, with the share of the cells' area that each type has."""
    rows = lavage_training_rows(data).query("for_network")
    photos = (read_rgb(data / "smear" / file) for file in rows.file)
    return list(zip(photos, rows[CELL_TYPES].to_numpy() / 100, strict=True))


def unboxed(rgb: np.ndarray, shares: np.ndarray) -> SmearField:
    """Give a lavage floors a little under its labelled `shares`. They hold wherever it has texture."""
    grey = rescale(stored := stored_smear(rgb), LAVAGE_ZOOM).mean(axis=2, dtype=np.float32) / GLASS
    texture = blur(np.abs(grey - blur(grey, 2)), 2.5)
    glass = cv2.resize(np.interp(texture, [0.007, 0.018], [GLASS, 0]).astype(np.uint8), stored.shape[1::-1])
    least = (0.9 * shares - 0.08).clip(0)
    floors = least[0], max(0, 0.995 - 2 * shares[0]), *least[1:] / shares[1:].sum()
    return replace(
        at_working_zoom(np.dstack([stored, glass]), NO_CELLS, LAVAGE_ZOOM, "unstained"), floors=floors
    )


def self_labelled(run: Run, network: Network) -> dict[str, list[SmearField]]:
    """Label the lavages with the cells that `network` finds, and group them by their share of leukocytes."""
    rng, lavages = np.random.default_rng(run.seed), training_lavages(run.data)
    carpets, mixed, heaps = (
        [_with_cells(network, rgb, shares) for rgb, shares in lavages if least <= shares[0] < most]
        for least, most in ((MOSTLY, 1), (MANY, MOSTLY), (0, HARDLY_ANY))
    )
    metestrus = [_sprinkled(rng, heap, carpets[rng.integers(len(carpets))]) for heap in heaps * 8]
    return {"leukocytes": carpets + mixed * 3, "heaps": heaps, "metestrus": metestrus}


def _with_cells(network: Network, rgb: np.ndarray, shares: np.ndarray) -> SmearField:
    """Label a lavage with the cells that `network` finds, and retype them to fit the `shares`."""
    found = Look.at(rgb, LAVAGE_ZOOM, network).found
    kinds = found.kinds.argmax(axis=1)
    if shares[0] < HARDLY_ANY:
        found, kinds = found[kinds > 0], kinds[kinds > 0]
    if shares[0] < MOSTLY:  # the likeliest of the epithelial cells are the nucleated ones
        ranks = rankdata(found.kinds[kinds > 0, 2] / found.kinds[kinds > 0, 1:].sum(axis=1))
        kinds[kinds > 0] = 1 + (ranks > len(ranks) * shares[1] / shares[1:].sum())
    cells = np.column_stack([kinds, (found.xy - 0.5) / LAVAGE_ZOOM, found.sizes[:, 0] / LAVAGE_ZOOM])
    return at_working_zoom(stored_smear(rgb), cells, LAVAGE_ZOOM, "unstained")


def _sprinkled(rng: np.random.Generator, heap: SmearField, carpet: SmearField) -> SmearField:
    """Imitate metestrus: cut leukocytes out of `carpet`, and lay them on `heap`, which has the same size.

    In real metestrus a network misses the leukocytes that lie on heaps, so it cannot label those pictures.
    """
    leukocytes = rng.permutation(carpet.cells[carpet.cells[:, 0] == 0])[: rng.integers(60, 600)]
    mask = np.zeros(heap.pixels.shape[:2], np.float32)
    for centre in leukocytes[:, 1:3].round().astype(int).tolist():
        cv2.circle(mask, centre, LEUKOCYTE_RADIUS_PX, 1, -1)
    # What lies under a leukocyte is out of focus, and mostly dims it.
    under, over = heap.pixels.astype(np.float32), carpet.pixels.astype(np.float32)
    over *= (under + 2 * blur(under, 3)) / 3 / blur(over, 8).clip(GLASS / 4)
    pixels = under + (over - under) * blur(mask, 0.7)[..., None]
    return SmearField(pixels.clip(0, 240).astype(np.uint8), np.vstack([heap.cells, leukocytes]), "unstained")
