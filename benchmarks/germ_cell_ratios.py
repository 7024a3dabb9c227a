"""Which divisor of germ cell counts finds a loss, gives its size, and finds none where there is none.

    python benchmarks/germ_cell_ratios.py DATA

Mice are simulated as counts, with Nakata's round spermatids and Sertoli nuclei per cross-section. A tubule is
a cylinder, which the knife may cut obliquely and the image's edge may cut off. The cells of a cross-section
do not depend on its diameter. The counts go through gonadia's own endpoints and tests, in 15 CPU seconds.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gonadia.analysis.comparisons import compare
from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.measures import Endpoint
from gonadia.analysis.plan import Plan
from gonadia.testis.protocol import load_protocol

STUDIES, PER_GROUP = 500, 6
PROTOCOL = load_protocol("mouse-he")
STAGES = dict.fromkeys(["I", "II-III", "IV", "V"], "I-V") | dict.fromkeys(["VI", "VII", "VIII"], "VI-VIII")
WITHOUT_ROUND = {"IX": "IX", "X": "X-XI", "XI": "X-XI", "XII": "XII"}
RADIUS_UM = 90
LAYERS = {"R": np.linspace(0.5, 0.75, 6), "Sert": np.array([0.93])}  # as shares of the radius
SERTOLI_FOUND = 0.25  # in nine real H&E fields, version 0.3.0 found 46 nuclei where about 180 lie
LEAST_IN_VIEW = 0.3  # share of a profile's area; a smaller piece is excluded as cut off
ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
COLUMNS = ["Per 100 um", "Per mm2", "Per Sertoli cell", "The same, every nucleus found"]


@dataclass(frozen=True)
class Design:
    """`loss` and `diameter` are the dosed group's. `tilt_degrees` is each group's most oblique cut."""

    loss: float = 0
    diameter: float = 1
    tilt_degrees: tuple[float, float] = (0, 0)
    at_edge: float = 0
    tubules: int = 20
    stages: tuple[str, ...] = (*STAGES, *WITHOUT_ROUND)


FIELDS = Design(tilt_degrees=(60, 60), at_edge=0.5)
DESIGNS = {
    "No loss: round, whole tubules": Design(),
    "No loss: oblique, half at the edge": FIELDS,
    "No loss: oblique in the dosed group alone": Design(tilt_degrees=(0, 60)),
    "No loss: 10% narrower": replace(FIELDS, diameter=0.9),
    "40% loss: round, whole tubules": Design(loss=0.4),
    "40% loss: oblique": Design(loss=0.4, tilt_degrees=(60, 60)),
    "40% loss: half at the edge": Design(loss=0.4, at_edge=0.5),
    "40% loss: both": replace(FIELDS, loss=0.4),
    "40% loss: both, 10% narrower": replace(FIELDS, loss=0.4, diameter=0.9),
    "40% loss: both, 20% narrower": replace(FIELDS, loss=0.4, diameter=0.8),
    "70% loss: both, 35% narrower": replace(FIELDS, loss=0.7, diameter=0.65),
    "40% loss: both, two tubules per mouse": replace(FIELDS, loss=0.4, tubules=2),
}


def tubules_of(design: Design, nakata: pd.DataFrame, studies: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The table of tubules, and the Sertoli nuclei that each truly has. Control and dosed mice take turns."""
    rng, n = np.random.default_rng(0), 2 * PER_GROUP * studies
    animal = np.repeat(np.arange(n), design.tubules)
    is_dosed, size = animal % 2, len(animal)

    def varied(sd: float | np.ndarray, count: int) -> np.ndarray:
        return rng.lognormal(-(sd**2) / 2, sd, count)

    usual = nakata.iloc[rng.choice(len(nakata), size, p=nakata.tubules / nakata.tubules.sum())]
    mean, sd = usual.step1_12.to_numpy(), usual.step1_12_sd.to_numpy()
    spermatids = mean * varied(0.15, n)[animal] * varied(np.sqrt(sd**2 - mean) / mean, size)
    spermatids *= usual.stage.isin(list(STAGES)).to_numpy()
    sertoli = usual.Sertoli.to_numpy() * varied(0.1, n)[animal]
    radius_um = RADIUS_UM * varied(0.05, n)[animal] * varied(0.07, size) * design.diameter**is_dosed
    stretch = 1 / np.cos(np.radians(rng.random(size) * np.take(design.tilt_degrees, is_dosed)))

    # The edge is a chord of the cross-section, `reach` radii beyond its centre, and stretches with it.
    reach = np.where(rng.random(size) < design.at_edge, rng.uniform(-1, 1, size), 1)
    in_view = 1 - (np.arccos(reach) - reach * np.sqrt(1 - reach**2)) / np.pi
    is_seen = np.cos(ANGLES - rng.uniform(0, 2 * np.pi, (size, 1))) <= reach[:, None]
    steps = np.hypot(stretch[:, None] * np.sin(ANGLES), np.cos(ANGLES)) * ANGLES[1]
    seen = {
        name: stretch * (1 - np.arccos((reach[:, None] / radii).clip(-1, 1)) / np.pi).mean(axis=1)
        for name, radii in LAYERS.items()
    }
    every_sertoli = rng.poisson(sertoli * seen["Sert"])
    table = pd.DataFrame(
        {f"n_{name}": 0 for name in PROTOCOL.types}
        | {"file": 0, "protocol": PROTOCOL.name, "flags": "", "condition": "normal", "most_advanced": "R"}
        | {
            "animal": animal,
            "stage": usual.stage.map(STAGES | WITHOUT_ROUND).to_numpy(),
            "n_R": rng.poisson(spermatids * seen["R"] * (1 - design.loss * is_dosed)),
            "n_Sert": rng.binomial(every_sertoli, (SERTOLI_FOUND * varied(0.3, n)).clip(max=1)[animal]),
            "excluded": in_view < LEAST_IN_VIEW,
            "touches_edge": reach < 1,
            "area_um2": np.pi * radius_um**2 * stretch * in_view,
            "membrane_um": radius_um * (steps * is_seen).sum(axis=1),
            "diameter_um": 2 * radius_um,
            "epithelium_height_um": 0.6 * radius_um,
        }
    )
    return table, every_sertoli


def results(design: Design, data: Path, studies: int = STUDIES) -> dict[str, tuple[float, float]]:
    """By column, the share of studies with a finding, and the median percent of control."""
    nakata = pd.read_csv(data / "reference" / "mouse_cells_per_tubule_nakata.csv")
    table, every_sertoli = tubules_of(design, nakata[nakata.stage.isin(design.stages)], studies)
    found, ideal = (
        {own.stem: own for own in endpoints({"tubules": tubules}, {PROTOCOL.name: PROTOCOL})}
        for tubules in (table, table.assign(n_Sert=every_sertoli))
    )
    chosen = [found[f"mouse-he R {measure}"] for measure in ("per_100um", "per_mm2", "per_sertoli")]
    outcomes = {}
    for column, endpoint in zip(COLUMNS, [*chosen, ideal["mouse-he R per_sertoli"]], strict=True):
        findings, percents = zip(*_studies(replace(endpoint, rank="primary"), studies), strict=True)
        outcomes[column] = float(np.mean(findings)), pd.Series(percents).median()
    return outcomes


def _studies(endpoint: Endpoint, studies: int) -> Iterator[tuple[bool, float]]:
    """With `endpoint` as the one primary. A finding is in either direction."""
    for animals in np.arange(2 * PER_GROUP * studies).reshape(studies, -1).tolist():
        rows = compare([endpoint], Plan({animal: str(animal % 2) for animal in animals}, "0"))
        if rows and rows[0].tested:
            yield rows[0].finding, 100 * rows[0].values.mean() / rows[0].control_values.mean()
        else:
            yield False, np.nan


def main(data: Path) -> None:
    print(
        f"Of {STUDIES} studies of {PER_GROUP} against {PER_GROUP} mice: with a finding (percent of control)"
    )
    print(f"| | {' | '.join(COLUMNS)} |")
    for name, design in DESIGNS.items():
        cells = (
            "no test" if np.isnan(percent) else f"{share:.0%} ({percent:.0f})"
            for share, percent in results(design, data).values()
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
