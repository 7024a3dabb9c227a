"""Real unstained smears to train on. They have no boxes, only model-labelled shares of the cell types."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.recipes.datasets import lavage_training_rows
from gonadia.simulate.noise import blur
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.zoom import Look
from gonadia.training.smear_cameras import LAVAGE_UM_PER_PX, unboxed_field
from gonadia.training.smear_crops import SmearField, at_working_zoom

PHOTO_UM_PER_PX = 0.5  # from the width of its leukocytes
MOSTLY, MANY, HARDLY_ANY = 0.7, 0.2, 0.06  # shares of leukocytes
LEUKOCYTE_RADIUS_PX, GLASS = 4, 200


@dataclass(frozen=True)
class Lavage:
    rgb: np.ndarray
    shares: np.ndarray  # of the cells' area, by type

    def unboxed(self) -> SmearField:
        return unboxed_field(self.rgb, PHOTO_UM_PER_PX)

    def self_labelled(self, network: Network) -> SmearField:
        """With the cells that `network` finds, retyped to fit the shares."""
        zoom = PHOTO_UM_PER_PX / LAVAGE_UM_PER_PX
        found = Look.at(self.rgb, zoom, network).found
        kinds = found.kinds.argmax(axis=1)
        if self.shares[0] < HARDLY_ANY:
            found, kinds = found[kinds > 0], kinds[kinds > 0]
        if self.shares[0] < MOSTLY:
            nucleated = self.shares[2] / self.shares[1:].sum()
            kinds[kinds > 0] = 1 + _are_nucleated(found.kinds[kinds > 0], nucleated)
        cells = np.column_stack([kinds, (found.xy - 0.5) / zoom, found.sizes[:, 0] / zoom])
        return at_working_zoom(self.rgb, cells, zoom)


def training_lavages(data: Path) -> list[Lavage]:
    rows = lavage_training_rows(data).query("for_network")
    return [
        Lavage(read_rgb(data / "smear" / file), shares)
        for file, shares in zip(rows.file, rows[CELL_TYPES].to_numpy() / 100, strict=True)
    ]


@dataclass(frozen=True)
class LabelledLavages:
    """Lavages with the cells that a network finds in them, by their share of leukocytes."""

    carpets: list[SmearField]
    mixed: list[SmearField]
    heaps: list[SmearField]
    metestrus: list[SmearField]

    @classmethod
    def of(cls, lavages: list[Lavage], network: Network, seed: int) -> "LabelledLavages":
        def labelled(least: float, most: float) -> list[SmearField]:
            return [own.self_labelled(network) for own in lavages if least <= own.shares[0] < most]

        rng, carpets, heaps = np.random.default_rng(seed), labelled(MOSTLY, 1), labelled(0, HARDLY_ANY)
        metestrus = [_sprinkled(rng, heap, carpets[rng.integers(len(carpets))]) for heap in heaps * 8]
        return cls(carpets, labelled(MANY, MOSTLY), heaps, metestrus)


def _sprinkled(rng: np.random.Generator, heap: SmearField, carpet: SmearField) -> SmearField:
    """Metestrus: some leukocytes cut out of `carpet` and laid on `heap`, a picture of the same size.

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
    return SmearField(pixels.clip(0, 240).astype(np.uint8), np.vstack([heap.cells, leukocytes]))


def _are_nucleated(probabilities: np.ndarray, share: float) -> np.ndarray:
    """Shift the odds of all epithelial cells alike, until `share` of them are expected to be nucleated."""
    odds = logit((probabilities[:, 2] / probabilities[:, 1:].sum(axis=1)).clip(1e-4, 1 - 1e-4))
    if not len(odds):
        return np.zeros(0, bool)
    return odds + brentq(lambda shift: expit(odds + shift).mean() - np.clip(share, 0.01, 0.99), -20, 20) > 0
