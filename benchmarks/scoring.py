"""Match found objects to reference ones, and put intervals on the result."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment
from scipy.stats import binomtest
from skimage.draw import polygon

from gonadia.models.card import Test

HEADER = "| Data | Measure | Value | 95% interval | Counts | Reference | Floor |\n|" + "---|" * 7


@dataclass(frozen=True)
class Figure:
    """A test's result, the counts behind it, and the least that the project accepts."""

    test: Test
    counts: str
    floor: float | None = None

    @property
    def is_met(self) -> bool:
        return self.floor is None or self.test.value >= self.floor

    def row(self) -> str:
        """A row of the Markdown table under `HEADER`."""
        test = self.test
        interval = "{:.2f}-{:.2f}".format(*test.interval) if test.interval else ""
        floor = "" if self.floor is None else f"{self.floor:.2f} {'met' if self.is_met else 'MISSED'}"
        cells = [test.data, test.measure, f"{test.value:.3f}", interval, self.counts, test.reference, floor]
        return f"| {' | '.join(cells)} |"


def share(data: str, measure: str, hits: int, n: int, reference: str, floor: float | None = None) -> Figure:
    """A proportion with its Wilson interval."""
    interval = tuple(round(end, 3) for end in binomtest(hits, n).proportion_ci(method="wilson"))
    test = Test(
        data=data, measure=measure, value=round(hits / n, 3), n=n, interval=interval, reference=reference
    )
    return Figure(test, f"{hits}/{n}", floor)


def bootstrapped(
    data: str,
    measure: str,
    statistic: Callable[[np.ndarray], float],
    groups: np.ndarray,
    n: int,
    reference: str,
) -> Test:
    """`statistic`, a function of row numbers, with its 95% interval when whole groups are resampled."""
    rng = np.random.default_rng(0)
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    draws = rng.integers(len(members), size=(2000, len(members)))
    low, high = np.nanpercentile(
        [statistic(np.concatenate([members[i] for i in d])) for d in draws], [2.5, 97.5]
    )
    value, interval = (
        round(statistic(np.arange(len(groups))), 3),
        (round(float(low), 3), round(float(high), 3)),
    )
    return Test(data=data, measure=measure, value=value, n=n, interval=interval, reference=reference)


def f1(data: str, measure: str, counts: np.ndarray, reference: str, floor: float | None = None) -> Figure:
    """`counts` has a row of hits, false and missed objects for each independent unit."""

    def statistic(rows: np.ndarray) -> float:
        hits, false, missed = counts[rows].sum(axis=0)
        return float(2 * hits / max(2 * hits + false + missed, 1))

    hits, false, missed = counts.sum(axis=0).tolist()
    test = bootstrapped(data, measure, statistic, np.arange(len(counts)), hits + missed, reference)
    return Figure(test, f"{hits} found, {false} false, {missed} missed", floor)


def exported_outlines(path: Path) -> list[shapely.Polygon]:
    return [
        shapely.geometry.shape(feature["geometry"]) for feature in json.loads(path.read_bytes())["features"]
    ]


def painted(outlines: list[shapely.Polygon], shape: tuple[int, ...]) -> np.ndarray:
    labels = np.zeros(shape[:2], int)
    for number, outline in enumerate(outlines, 1):
        x, y = np.array(outline.exterior.coords).T - 0.5
        labels[polygon(y, x, labels.shape)] = number
    return labels


def matched_labels(truth: np.ndarray, found: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of labels that overlap with an IoU above 0.5, which makes them one to one."""
    truth, size = truth.astype(int), found.max() + 1
    overlap = np.bincount((truth * size + found).ravel(), minlength=(truth.max() + 1) * size).reshape(
        -1, size
    )
    union = overlap.sum(axis=1, keepdims=True) + overlap.sum(axis=0) - overlap
    return [(a, b) for a, b in np.argwhere(2 * overlap > union).tolist() if a and b]


def matched_points(boxes: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair boxes (x0, y0, x1, y1) one to one with the nearest points inside them. Types play no part."""
    inside = ((xy >= boxes[:, None, :2]) & (xy <= boxes[:, None, 2:])).all(axis=2)
    distance = np.linalg.norm(xy - (boxes[:, None, :2] + boxes[:, None, 2:]) / 2, axis=2)
    rows, columns = linear_sum_assignment(np.where(inside, distance, 1e6))
    real = inside[rows, columns]
    return rows[real], columns[real]
