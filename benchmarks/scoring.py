"""The measures of `gonadia evaluate`, as rows of a benchmark's table and tests for a model's card."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy.stats import binomtest
from skimage.draw import polygon

from gonadia.evaluation.intervals import ratio, resampled, with_interval
from gonadia.evaluation.scores import Scores
from gonadia.geometry import by_centre
from gonadia.models.card import Test

HEADER = "| Data | Measure | Value | 95% interval | Counts | Reference | Floor |\n|" + "---|" * 7


@dataclass(frozen=True)
class Figure:
    """A test's result, the counts behind it, and the least that the project accepts."""

    test: Test
    counts: str
    floor: float | None = None
    is_for_card: bool = True  # False if any part of the model learned from its images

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


def estimated(data: str, measure: str, estimate: Sequence[float], n: int, reference: str) -> Test:
    """`estimate` is a value and the ends of its interval, which are NaN where there is none."""
    value, low, high = (round(float(number), 3) for number in estimate)
    interval = None if np.isnan(low) else (low, high)
    return Test(data=data, measure=measure, value=value, n=n, interval=interval, reference=reference)


def stage_figure(
    data: str,
    measure: str,
    calls: pd.DataFrame,
    reference: str,
    floor: float | None = None,
    stages: Sequence[str] = (),
) -> Figure:
    """One of `gonadia evaluate`'s measures of `calls`, which has `animal`, `reference` and `model`."""
    units, animals = pd.factorize(calls.animal, sort=True)
    scores = Scores(len(animals))
    scores.stages(calls[["reference", "model"]].assign(unit=units), stages or sorted(set(calls.reference)))
    row = scores.tables()["metrics"].set_index("measure").loc[measure]
    right = (calls.reference == calls.model).groupby(calls.reference.to_numpy()).agg(["sum", "count"])
    counts = ", ".join(f"{stage} {hits}/{n}" for stage, hits, n in right.itertuples())
    test = estimated(data, measure, row[["value", "ci_low", "ci_high"]], len(calls), reference)
    return Figure(test, counts if len(right) <= 5 else f"n = {len(calls)}", floor)


def f1(data: str, measure: str, counts: np.ndarray, reference: str, floor: float | None = None) -> Figure:
    """`counts` has a row of hits, false and missed objects for each independent unit."""
    drawn = resampled(len(counts)) @ counts
    hits, false, missed = counts.sum(axis=0).tolist()
    test = estimated(
        data, measure, with_interval(ratio(2 * drawn[:, 0], drawn @ [2, 1, 1])), hits + missed, reference
    )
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
    partners = by_centre(shapely.points(xy), shapely.box(*boxes.T), reach_px=0)
    return partners[partners >= 0], np.flatnonzero(partners >= 0)
