"""Call cells positive for an antibody, from their stored intensities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from skimage.filters import threshold_otsu

from gonadia.errors import GonadiaError, InputError
from gonadia.images.base import Image
from gonadia.testis.channels import channel_called
from gonadia.testis.intensities import intensity_columns

MIN_SEPARATION = 5  # between the dim and the bright cells, in spreads of the dim ones
MIN_POSITIVE = (5, 0.003)  # cells, and share of all cells


@dataclass(frozen=True)
class Marker:
    """An antibody and its `threshold`, which is in the file's grey levels.

    If `automatic`, None means that no cells stand out. If not, None means that the study's threshold applies.
    """

    name: str
    region: str = "nucleus"
    threshold: float | None = None
    automatic: bool = True
    channel: int = 0

    @property
    def key(self) -> str:
        """The name by which this marker is matched between slides."""
        return self.name.casefold()

    def means(self, cells: pd.DataFrame) -> pd.Series:
        return cells[intensity_columns(self.channel, self.region)[0]]

    def strengths(self, cells: pd.DataFrame) -> pd.Series:
        """The threshold below which each cell is positive.

        STAGETOOL's rule: the mean is above the threshold, and enough pixels are above half of it.
        """
        mean, level = (cells[name] for name in intensity_columns(self.channel, self.region))
        return np.minimum(mean, 2 * level)

    def positive(self, cells: pd.DataFrame) -> pd.Series:
        return self.strengths(cells) > (math.inf if self.threshold is None else self.threshold)

    def columns(self, cells: pd.DataFrame) -> dict[str, pd.Series]:
        """The marker's columns in a table of cells. They are empty for a cell that a person added."""
        means = self.means(cells)
        positive = self.positive(cells).astype("boolean").mask(means.isna())
        return {f"{self.name}_mean": means, f"{self.name}_positive": positive}

    def fitted(self, cells: pd.DataFrame, is_integer: bool) -> "Marker":
        if not self.automatic:
            return self
        means = self.means(cells).dropna().to_numpy(float)
        return replace(self, threshold=choose_threshold(means, 3 * is_integer))


def parse_markers(on_nucleus: Sequence[str], on_ring: Sequence[str]) -> list[Marker]:
    """Read markers from texts such as `NAME`, `NAME=THRESHOLD` or `NAME=auto`."""
    markers = []
    for region, texts in (("nucleus", on_nucleus), ("ring", on_ring)):
        for text in texts:
            name, equals, number = text.rpartition("=")
            is_automatic = bool(equals) and number.strip().casefold() == "auto"
            try:
                threshold = float(number) if equals and not is_automatic else None
                if threshold is not None and not 0 <= threshold < math.inf:
                    raise ValueError
            except ValueError:
                raise GonadiaError(
                    f"marker {text!r}: the threshold must be a number from 0, such as 450.5, or auto"
                ) from None
            markers.append(Marker((name if equals else text).strip(), region, threshold, is_automatic))
    keys = [marker.key for marker in markers]
    if twice := [marker.name for marker in markers if keys.count(marker.key) > 1]:
        raise GonadiaError(f"marker {twice[0]!r} is given twice")
    return markers


def located(image: Image, markers: Sequence[Marker]) -> list[Marker]:
    """Return `markers` with the numbers of their channels in `image`. Refuse one that it lacks."""
    if markers and image.info.channels == 1:
        raise InputError("it has one channel, so it holds no marker")
    return [replace(marker, channel=channel_called(image.info, marker.name)) for marker in markers]


def with_shared_thresholds(markers: Sequence[Marker], of_all_slides: Sequence[Marker]) -> list[Marker]:
    """Give each automatic marker the median of the thresholds that fit the single slides.

    A threshold per slide would follow its staining, and hide just the difference that a study looks for.
    """
    shared = []
    for marker in markers:
        same = (other for other in of_all_slides if other.automatic and other.key == marker.key)
        fitted = [other.threshold for other in same if other.threshold is not None]
        is_shared = marker.automatic and fitted
        shared.append(replace(marker, threshold=float(f"{np.median(fitted):.4g}")) if is_shared else marker)
    return shared


def choose_threshold(means: np.ndarray, least_gap: float) -> float | None:
    """A level between the dim cells and a distinctly brighter group, or None if there is no such group.

    Otsu's method splits any histogram, so its split counts only if the two sides lie well apart.
    """
    if len(means) < 2 * MIN_POSITIVE[0] or not np.ptp(means):
        return None
    above = means.clip(max=np.sort(means)[-MIN_POSITIVE[0]]) - means.min()  # a speck of dust is no group
    # The root finds weak positives beside strong ones; the plain scale finds a rare group.
    for scaled in (np.sqrt(above), above):
        is_bright = scaled > threshold_otsu(scaled)
        if is_bright.all() or is_bright.sum() < max(MIN_POSITIVE[0], MIN_POSITIVE[1] * len(means)):
            continue
        dim, bright = np.median(means[~is_bright]), np.median(means[is_bright])
        spread = 1.48 * np.median(np.abs(means[~is_bright] - dim))
        if bright - dim > max(MIN_SEPARATION * spread, least_gap, 0.25 * abs(dim)):
            return float(f"{dim + max(0.35 * (bright - dim), 3 * spread):.4g}")
    return None
