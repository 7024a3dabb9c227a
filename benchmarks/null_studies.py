"""How often a study without any effect reports a finding, and how often one with an effect reports that.

    python benchmarks/null_studies.py [DATA]

Animals are simulated at the level of the tables: each has its own stage frequencies, cell numbers, tubule
size, share of depleted tubules, marker level and length of diestrus. With the data folder, real mice
scored by eye are also dealt into groups at random.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gonadia.analysis.calendar import day_indices
from gonadia.analysis.comparisons import compare_groups
from gonadia.analysis.cycles import cycle_tables
from gonadia.analysis.endpoints import Endpoint, endpoints
from gonadia.analysis.rules import CYCLE, Rules
from gonadia.sheets.scores import parse_codes, read_scores

STUDIES = 500
TYPES = ["SG/PL", "SP", "M", "R", "E", "Sert"]
# Each stage's share of the tubules, then its nuclei per tubule. The small numbers are mistyped nuclei.
STAGES = {
    "I-II": (0.22, [12, 48, 0.2, 100, 65, 19]),
    "III-IV": (0.33, [18, 48, 0.2, 100, 65, 19]),
    "V": (0.13, [41, 48, 0.2, 100, 7, 19]),
    "VI-VII": (0.25, [10, 85, 0.2, 1, 88, 19]),
    "VIII": (0.07, [11, 65, 17, 11, 78, 19]),
}


def testes(rng: np.random.Generator, animals: Sequence[str], n_tubules: int, loss: float = 0) -> dict:
    """Cell numbers vary by 15% between animals, and by 10% more per type. `loss` is of SG/PL in stage V."""
    shares, usual = (np.array(column, float) for column in zip(*STAGES.values(), strict=True))
    usual[list(STAGES).index("V"), 0] *= 1 - loss
    n, owner = len(animals), np.repeat(np.arange(len(animals)), n_tubules)
    stage = np.concatenate([rng.choice(5, n_tubules, p=own) for own in rng.dirichlet(150 * shares, n)])
    level = rng.lognormal(0, 0.15, (n, 1)) * rng.lognormal(0, 0.1, (n, len(TYPES)))
    size = rng.lognormal(0, 0.07, n)[owner] * rng.lognormal(0, 0.1, len(owner))
    depleted = rng.random(len(owner)) < ((rng.random(n) < 0.3) * rng.lognormal(-4, 0.9, n))[owner]
    counts = rng.poisson(usual[stage] * level[owner] * (size * np.where(depleted, 0.3, 1))[:, None])
    tubules = pd.DataFrame(counts, columns=[f"n_{name}" for name in TYPES]).assign(
        animal=np.array(animals)[owner],
        protocol="dog-he",
        stage=np.where(depleted, "unstaged", np.array(list(STAGES))[stage]),
        condition=np.where(depleted, "depleted", "normal"),
        **{"flags": "", "excluded": False, "touches_edge": False},
        **{"area_um2": 31_000 * size**2, "diameter_um": 200 * size, "epithelium_height_um": 55 * size},
    )
    cells = tubules.groupby("animal")[[f"n_{name}" for name in TYPES]].sum().set_axis(TYPES, axis=1)
    markers = cells.rename_axis(columns="type").stack().rename("n_cells").reset_index()
    odds = np.where(markers["type"] == "Sert", 9, 0.01) * rng.lognormal(0, 0.6, len(markers))
    return {
        "tubules": tubules,
        "markers": markers.assign(
            file="", marker="SOX9", n_positive=rng.binomial(markers.n_cells, odds / (1 + odds))
        ),
        "stage_frequencies": pd.DataFrame({"file": "", "protocol": "dog-he", "stage": [*STAGES, "unstaged"]}),
        "cell_counts": pd.DataFrame({"protocol": "dog-he", "type": TYPES}),
    }


def females(rng: np.random.Generator, animals: Sequence[str], n_days: int = 21) -> dict:
    """Each has her own usual runs. One cycle in 25 stalls in diestrus, and one day in 30 is unscored."""
    rows = []
    for animal in animals:
        days, longer = [], rng.beta(2, 3, 2)
        while len(days) < n_days + 10:
            diestrus = 1 + rng.binomial(2, longer[1]) + (rng.random() < 0.04) * rng.integers(3, 11)
            days += np.repeat(
                CYCLE, [1, 1 + rng.binomial(1, longer[0]), rng.random() < 0.7, diestrus]
            ).tolist()
        seen = enumerate(days[rng.integers(10) :][:n_days])
        rows += [(animal, index, stage) for index, stage in seen if rng.random() > 1 / 30]
    return _cycles(rows)


def real_females(data: Path) -> dict:
    scores = read_scores(data / "cycles" / "mice_a.csv", parse_codes("1=P,2=E,3=M,4=D"))
    index = day_indices(score.date for score in scores)
    return _cycles([(score.animal, index[score.date], score.stage) for score in scores])


def _cycles(rows: list[tuple]) -> dict:
    days = pd.DataFrame(rows, columns=["animal", "day_index", "stage"]).assign(period=None)
    return {"cycles": cycle_tables(days, dict.fromkeys(days.animal), [], Rules(), list(CYCLE))[0]}


def _findings(found: list[Endpoint], animals: Sequence[str], sizes: Sequence[int]) -> pd.DataFrame:
    groups = dict(zip(animals, np.repeat(np.arange(len(sizes)), sizes).astype(str).tolist(), strict=True))
    return compare_groups(found, groups, "0")["comparisons"].query("finding")


def false_alarms(tissues: Sequence[str], sizes: Sequence[int], n_tubules: int = 60, seed: int = 0) -> int:
    """In how many of the studies there is a finding. No animal is in two of them."""
    rng, names = np.random.default_rng(seed), [f"a{n}" for n in range(STUDIES * sum(sizes))]
    tables = testes(rng, names, n_tubules) if "testes" in tissues else {}
    found = endpoints(tables | (females(rng, names) if "cycles" in tissues else {}))
    return sum(len(_findings(found, own.tolist(), sizes)) > 0 for own in np.reshape(names, (STUDIES, -1)))


def power(size: int, loss: float, studies: int = 100) -> int:
    """In how many of the studies the loss of SG/PL in stage V is a finding."""
    rng = np.random.default_rng(1)
    control, dosed = ([f"{group}{n}" for n in range(studies * size)] for group in "cd")
    tables, harmed = testes(rng, control, 100), testes(rng, dosed, 100, loss)
    found = endpoints({name: pd.concat([tables[name], harmed[name]], ignore_index=True) for name in tables})
    pairs = np.hstack([np.reshape(names, (studies, -1)) for names in (control, dosed)]).tolist()
    return sum(_findings(found, own, [size, size]).endpoint.str.contains(" V SG/PL").any() for own in pairs)


def main(data: Path | None) -> None:
    print(f"Studies with a finding, of {STUDIES} without an effect (control first):")
    for tissues, sizes in (
        (["testes"], [3, 3]),
        (["testes"], [4, 4, 4, 4]),
        (["testes"], [8, 3]),
        (["cycles"], [10, 10, 10, 10]),
        (["cycles"], [12, 4]),
        (["testes", "cycles"], [5, 5]),
    ):
        print(f"  {' and '.join(tissues)}, groups of {sizes}: {false_alarms(tissues, sizes)}", flush=True)
    if data:
        tables, rng = real_females(data), np.random.default_rng(0)
        found, mice = endpoints(tables), tables["cycles"].animal.tolist()
        for sizes in ([10, 10], [15, 5]):
            deals = (rng.permutation(mice)[: sum(sizes)].tolist() for _ in range(STUDIES))
            alarms = sum(len(_findings(found, own, sizes)) > 0 for own in deals)
            print(f"  real mice, groups of {sizes}: {alarms}")
    print("Studies that find a loss of SG/PL in stage V, of 100:")
    for size in (3, 4, 6):
        print(
            f"  {size} against {size}:",
            ", ".join(f"{power(size, loss)} at {loss:.0%}" for loss in (0.5, 0.8)),
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
