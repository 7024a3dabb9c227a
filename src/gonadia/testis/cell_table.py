"""The table of a slide's cells. A slide may hold millions, so it is made and read in batches."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gonadia.testis.intensities import measured_columns
from gonadia.testis.nuclei import RAY_ANGLES, Nuclei, nucleus_outlines
from gonadia.testis.retyping import Typing
from gonadia.testis.slide import Slide
from gonadia.testis.spill import Spill
from gonadia.testis.staging import TubuleCall


class CellBatches:
    """A slide's cells in batches. Each batch is a table and the same rows as `Nuclei`, of whole tubules."""

    def __init__(self, slide: Slide) -> None:
        self._slide, self._batches, self.count = slide, Spill[tuple[pd.DataFrame, Nuclei]](), 0

    def add(self, nuclei: Nuclei, calls: Sequence[TubuleCall]) -> None:
        """Number and type `nuclei`, whose `tubule` is an index into `calls`."""
        self._batches.add(0, (_cell_table(nuclei, calls, self._slide, self.count + 1), nuclei))
        self.count += len(nuclei)

    def __iter__(self) -> Iterator[tuple[pd.DataFrame, Nuclei]]:
        return self._batches.parts(0)


def rays_of(cells: pd.DataFrame) -> np.ndarray:
    """The column `rays_um` of a stored table, as one array (n, rays)."""
    return np.concatenate(cells.rays_um.tolist() or [[]]).reshape(len(cells), len(RAY_ANGLES))


def cell_outlines(cells: pd.DataFrame, um_per_px: float, least_ray_px: float = 0) -> np.ndarray:
    """The corners (n, rays, 2) of the cells of a stored table, in the image's pixels."""
    rays_px = (rays_of(cells) / um_per_px).clip(least_ray_px)
    return nucleus_outlines(cells[["x_px", "y_px"]].to_numpy(float), rays_px)


def _cell_table(nuclei: Nuclei, calls: Sequence[TubuleCall], slide: Slide, first_number: int) -> pd.DataFrame:
    protocol, um_per_px, columns = slide.protocol, slide.um_per_px, measured_columns(slide.measured_channels)
    (kinds, placed, anytime), depth = np.empty((3, len(nuclei)), int), np.empty(len(nuclei))
    for tubule, rows in pd.Series(nuclei.tubule).groupby(nuclei.tubule).indices.items():
        typing = Typing.of(nuclei[rows], protocol)
        placed[rows], anytime[rows] = typing.placed, typing.anytime
        kinds[rows] = typing.at(calls[tubule].stage, protocol)
        depth[rows] = nuclei.depth_um[rows] / max(np.percentile(nuclei.depth_um[rows], 95), 20)
    names = pd.array(protocol.types, "string")
    table = {
        "cell": np.arange(len(kinds)) + first_number,
        "tubule": nuclei.tubule + 1,
        "x_px": nuclei.xy_um[:, 0] / um_per_px,
        "y_px": nuclei.xy_um[:, 1] / um_per_px,
        "area_um2": nuclei.area_um2.astype(float),
        "depth": depth.clip(max=1),
        "depth_um": nuclei.depth_um,
        "type": names.take(kinds),
        "raw_type": names.take(nuclei.probabilities.argmax(axis=1)),
        "confidence": nuclei.probabilities[np.arange(len(kinds)), kinds].astype(float),
        "nuclear_intensity": nuclei.intensity.astype(np.float32),
        "placed_type": names.take(placed),
        "anytime_type": names.take(anytime),
    }
    channels = nuclei.channels.reshape(len(nuclei), len(columns)).astype(np.float32)
    table |= zip(columns, channels.T, strict=True)
    digits = {"x_px": 2, "y_px": 2, "area_um2": 2, "depth": 3, "depth_um": 2, "confidence": 3}
    return pd.DataFrame(table).round(digits)
