"""How often simulated studies give a false finding, find a true effect, and count cycles right.

    python benchmarks/simulated_studies.py [DATA]

Animals are simulated at the level of the tables: each has its own stage frequencies, cell numbers, tubule
size, share of depleted tubules, marker level and length of diestrus. All the animals of a design are drawn
at once, and none is in two studies. With the data folder, real mice are also dealt into groups at random.
It exits with 1 if a target is missed.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gonadia.analysis.calendar import day_indices
from gonadia.analysis.comparisons import Comparison, compare
from gonadia.analysis.cycles import score_cycles
from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.measures import Endpoint
from gonadia.analysis.plan import Plan
from gonadia.analysis.rules import CYCLE, Rules
from gonadia.sheets.scores import read_score_sheet
from gonadia.sheets.stages import parse_codes
from gonadia.testis.protocol import load_protocol

STUDIES = 1000
PROTOCOLS = {"dog-he": load_protocol("dog-he")}
TYPES = ["SG/PL", "SP", "M", "R", "E", "Sert"]
# Each stage's share of the tubules, then its nuclei per tubule. The small numbers are mistyped nuclei.
STAGES = {
    "I-II": (0.22, [12, 48, 0.2, 100, 65, 19]),
    "III-IV": (0.33, [18, 48, 0.2, 100, 65, 19]),
    "V": (0.13, [41, 48, 0.2, 100, 7, 19]),
    "VI-VII": (0.25, [10, 85, 0.2, 1, 88, 19]),
    "VIII": (0.07, [11, 65, 17, 11, 78, 19]),
}
P, E, M, D, UNSCORED = range(5)
Tables = dict[str, pd.DataFrame]


def testes(
    rng: np.random.Generator,
    n: int,
    n_tubules: int,
    loss: np.ndarray | float = 0,
    spread: np.ndarray | float = 1,
) -> Tables:
    """Dogs named 0 to `n` - 1. Cell numbers vary by 15% between animals, and by 10% more per type.

    `loss` is of SG/PL in stage V, and `spread` multiplies the variation between animals, but not its mean.
    """
    shares, usual = (np.array(column, float) for column in zip(*STAGES.values(), strict=True))
    spread = np.broadcast_to(spread, n)[:, None]

    def varied(sd: float, columns: int = 1) -> np.ndarray:
        return rng.lognormal(-((sd * spread) ** 2) / 2, sd * spread, (n, columns))

    owner = np.repeat(np.arange(n), n_tubules)
    limits = rng.dirichlet(150 * shares, n).cumsum(axis=1)[owner, :-1]
    stage = (rng.random((len(owner), 1)) > limits).sum(axis=1)
    level = varied(0.15) * varied(0.1, len(TYPES))
    size = varied(0.07)[owner, 0] * rng.lognormal(0, 0.1, len(owner))
    depleted = rng.random(len(owner)) < ((rng.random(n) < 0.3) * rng.lognormal(-4, 0.9, n))[owner]
    expected = usual[stage] * level[owner] * (size * np.where(depleted, 0.3, 1))[:, None]
    expected[:, 0] *= 1 - np.broadcast_to(loss, n)[owner] * (stage == list(STAGES).index("V"))
    counts = rng.poisson(expected)
    tubules = pd.DataFrame(counts, columns=[f"n_{name}" for name in TYPES]).assign(
        animal=owner,
        stage=pd.Categorical.from_codes(np.where(depleted, 5, stage), [*STAGES, "unstaged"]).astype(str),
        condition=pd.Categorical.from_codes(depleted.astype(int), ["normal", "depleted"]),
        **{"file": 0, "protocol": "dog-he", "flags": "", "excluded": False, "touches_edge": False},
        most_advanced="E",
        SOX9_positive=counts[:, -1],
        **{"area_um2": 31_000 * size**2, "diameter_um": 200 * size, "epithelium_height_um": 55 * size},
        membrane_um=200 * np.pi * size,
    )
    cells, is_stained = counts.reshape(n, n_tubules, -1).sum(axis=1), np.array(TYPES) == "Sert"
    odds = np.where(is_stained, 9, 0.01) * rng.lognormal(0, 0.6, cells.shape)
    markers = {
        "animal": np.repeat(np.arange(n), len(TYPES)),
        "type": np.tile(TYPES, n),
        "n_cells": cells.ravel(),
        "n_positive": rng.binomial(cells, odds / (1 + odds)).ravel(),
        "mean_intensity": (np.where(is_stained, 2000, 100) * varied(0.12)).ravel(),
    }
    return {"tubules": tubules, "markers": pd.DataFrame(markers).assign(file=0, marker="SOX9", stage="V")}


def daily_stages(
    rng: np.random.Generator, n: int, n_days: int, stalls: float = 0, spread: np.ndarray | float = 1
) -> np.ndarray:
    """(animals, days). Each has her own usual runs. Cycles last 4 to 6 days, but for the share that `stalls`.

    A stall adds 3 to 10 days of diestrus. Metestrus is seen in 70% of cycles.
    """
    shape = n, n_days // 4 + 5
    longer = (0.4 + (rng.beta(6, 9, (2, n)) - 0.4) * 1.6 * spread).clip(0, 1)[..., None]
    estrus, has_metestrus = 1 + (rng.random(shape) < longer[0]), rng.random(shape) < 0.7
    rest = 2 + (rng.random(shape) < longer[1]) + (rng.random(shape) < stalls) * rng.integers(3, 11, shape)
    ends = (
        np.stack([np.ones(shape), estrus, has_metestrus, rest - has_metestrus], axis=2)
        .reshape(n, -1)
        .cumsum(1)
    )
    days = rng.integers(4, 16, (n, 1)) + np.arange(n_days)
    return (days[..., None] >= ends[:, None]).sum(axis=2) % 4


def usual_mice(rng: np.random.Generator, n: int, spread: np.ndarray | float = 1) -> np.ndarray:
    """Three weeks, in which one cycle in 25 stalls and one day in 30 is unscored."""
    return np.where(rng.random((n, 21)) < 1 / 30, UNSCORED, daily_stages(rng, n, 21, 0.04, spread))


def scored(stages: np.ndarray) -> Tables:
    rules = Rules()
    series = (
        {day: CYCLE[code] for day, code in enumerate(row) if code != UNSCORED} for row in stages.tolist()
    )
    cycles = pd.DataFrame([score_cycles(own, rules) for own in series])
    return {"cycles": cycles.assign(animal=cycles.index, period=None).astype({"mean_cycle_days": float})}


def real_mice(data: Path) -> Tables:
    scores = read_score_sheet(data / "cycles" / "mice_a.csv", parse_codes("1=P,2=E,3=M,4=D")).scores
    scores = [score for score in getattr(scores, "scores", scores) if score.stage]
    days, animals = day_indices(score.date for score in scores), sorted({score.animal for score in scores})
    stages = np.full((len(animals), max(days.values()) + 1), UNSCORED)
    for score in scores:
        stages[animals.index(score.animal), days[score.date]] = CYCLE.index(score.stage)
    return scored(stages)


def groups_of(sizes: Sequence[int], studies: int) -> np.ndarray:
    """Each animal's group, from 0 for the control, study after study."""
    return np.tile(np.repeat(np.arange(len(sizes)), sizes), studies)


def run_studies(tables: Tables, sizes: Sequence[int], animals: np.ndarray) -> Iterator[list[Comparison]]:
    """The comparisons of the primary endpoints, which alone decide findings, for each row of `animals`."""
    found: list[Endpoint] = endpoints(tables, PROTOCOLS if "tubules" in tables else {})
    primary, groups = [own for own in found if own.rank != "other"], groups_of(sizes, 1).astype(str).tolist()
    for own in animals.reshape(-1, sum(sizes)).tolist():
        yield compare(primary, Plan(dict(zip(own, groups, strict=True)), "0"))


def false_findings(job: str, sizes: Sequence[int], spread: float = 1, studies: int = STUDIES) -> float:
    """The share of studies without an effect that have a finding. The last group has `spread`."""
    rng, groups = np.random.default_rng(0), groups_of(sizes, studies)
    spreads = np.where(groups == len(sizes) - 1, spread, 1) / np.sqrt(spread)
    tables = (
        testes(rng, len(groups), 60, 0, spreads)
        if job == "testes"
        else scored(usual_mice(rng, len(groups), spreads))
    )
    return _share_with_finding(run_studies(tables, sizes, np.arange(len(groups))))


def loss_found(sizes: Sequence[int], loss: float, studies: int = STUDIES // 2) -> float:
    """The share of studies in which the last group's loss of SG/PL in stage V is a finding."""
    groups = groups_of(sizes, studies)
    tables = testes(np.random.default_rng(1), len(groups), 100, loss * (groups == len(sizes) - 1))
    return _share_with_finding(run_studies(tables, sizes, np.arange(len(groups))), "dog-he V SG/PL per_100um")


def round_spermatids_found(loss: float, n_tubules: int = 100, studies: int = STUDIES // 2) -> float:
    """The share of studies of 4 against 4 dogs in which round spermatids are a finding.

    The dosed dogs have this `loss` of them, and their tubules of VI to VIII have no stage.
    """
    rng, groups = np.random.default_rng(4), groups_of([4, 4], studies)
    tubules = testes(rng, len(groups), n_tubules)["tubules"]
    is_dosed = groups[tubules.animal] == 1
    tubules["n_R"] = rng.binomial(tubules.n_R, 1 - loss * is_dosed)
    tubules.loc[is_dosed & tubules.stage.isin(["VI-VII", "VIII"]), "stage"] = "unstaged"
    results = run_studies({"tubules": tubules}, [4, 4], np.arange(len(groups)))
    return _share_with_finding(results, "dog-he R per_100um")


def stop_found(with_stalls: bool, from_day: int = 0, studies: int = STUDIES // 2) -> float:
    """The share of studies of 10 against 10 mice that find it, when five dosed ones stay in diestrus."""
    rng, n = np.random.default_rng(2), 20 * studies
    stages = usual_mice(rng, n) if with_stalls else daily_stages(rng, n, 21)
    stops = (np.arange(n) % 20 >= 15)[:, None] & (np.arange(21) >= from_day) & (stages != UNSCORED)
    results = run_studies(scored(np.where(stops, D, stages)), [10, 10], np.arange(n))
    return _share_with_finding(results, "not_cycling", "pattern_acyclic")


def regular_mice(what_is_missed: str, n_stages: int, n: int = 2000) -> tuple[float, float, float]:
    """Over four weeks: the share that get a cycle length, its bias in days, and the share called abnormal."""
    rng = np.random.default_rng(3)
    truth = daily_stages(rng, n, 28)
    if what_is_missed == "weekends":
        seen = np.where(np.arange(28) % 7 < 5, truth, UNSCORED)
    else:  # the first estrus of one day, after the first week, falls between two smears
        is_brief = (truth == E) & (np.roll(truth, 1, axis=1) == P) & (np.roll(truth, -1, axis=1) != E)
        is_brief[:, :7] = is_brief[:, -1] = False
        truth, is_brief = truth[is_brief.any(axis=1)], is_brief[is_brief.any(axis=1)]
        seen = np.where(is_brief & (is_brief.cumsum(axis=1) == 1), M, truth)
    cycles = scored(np.where((seen == M) & (n_stages == 3), D, seen))["cycles"]
    bias = (cycles.mean_cycle_days - scored(truth)["cycles"].mean_cycle_days).mean()
    return cycles.mean_cycle_days.notna().mean(), bias, cycles.pattern.isin(["irregular", "acyclic"]).mean()


def _share_with_finding(results: Iterator[list[Comparison]], *stems: str) -> float:
    """On one of `stems`, or without them on any endpoint."""
    found = ({row.endpoint.stem for row in own if row.finding} for own in results)
    return float(np.mean([bool(own.intersection(stems) if stems else own) for own in found]))


def main(data: Path | None) -> bool:
    met = []

    def show(design: str, result: str, meets_target: bool | None = None) -> None:
        met.append(meets_target is None or meets_target)
        print(f"  {design}: {result}{'' if met[-1] else '  MISSES ITS TARGET'}", flush=True)

    print(f"Studies with a finding, of {STUDIES} without an effect (control first; at most 6%):")
    for job, sizes, spread in (
        *(("testes", sizes, 1) for sizes in ([3, 3], [4, 4, 4, 4], [8, 3])),
        *(("testes", sizes, 3) for sizes in ([4, 4], [12, 4], [8, 3])),
        *(("cycles", sizes, 1) for sizes in ([10, 10], [10, 10, 10, 10])),
        ("cycles", [12, 4], 3),
    ):
        share = false_findings(job, sizes, spread)
        show(
            f"{job}, groups of {sizes}, the last with {spread} times the spread",
            f"{share:.1%}",
            share <= 0.06,
        )
    if data:
        tables, rng = real_mice(data), np.random.default_rng(0)
        for sizes in ([10, 10], [15, 5]):
            deals = np.array([rng.permutation(len(tables["cycles"]))[:20] for _ in range(STUDIES)])
            share = _share_with_finding(run_studies(tables, sizes, deals))
            show(f"real mice, groups of {sizes}", f"{share:.1%}", share <= 0.06)
    print("A loss of SG/PL in stage V is a finding (85% for 4 against 4 at 50%):")
    for sizes in ([3, 3], [4, 4], [6, 6], [4, 4, 4, 4]):
        half, most = loss_found(sizes, 0.5), loss_found(sizes, 0.8)
        show(f"groups of {sizes}", f"{half:.0%} at 50%, {most:.0%} at 80%", sizes != [4, 4] or half >= 0.85)
    print("Round spermatids are a finding, when the dosed dogs' VI to VIII are unstaged (6% without a loss):")
    for n_tubules in (100, 20):
        none, half, most = (round_spermatids_found(loss, n_tubules) for loss in (0, 0.5, 0.8))
        result = f"{none:.1%} without a loss, {half:.0%} at 50%, {most:.0%} at 80%"
        show(f"groups of [4, 4] with {n_tubules} tubules each", result, none <= 0.06)
    print("Five of ten dosed mice stop cycling, and that is a finding (95%):")
    for with_stalls, from_day in ((False, 0), (False, 9), (True, 0), (True, 9)):
        share = stop_found(with_stalls, from_day)
        design = f"from day {from_day + 1}, among {'mice that stall' if with_stalls else 'regular mice'}"
        show(design, f"{share:.0%}", None if with_stalls and from_day else share >= 0.95)
    print("Regular mice (90% get a length, with a bias under 0.25 days; at most 5% are called abnormal):")
    for missed in ("weekends", "one estrus"):
        for n_stages in (4, 3):
            with_length, bias, abnormal = regular_mice(missed, n_stages)
            result = f"{with_length:.1%} get a length, bias {bias:+.2f} days, {abnormal:.1%} abnormal"
            is_met = with_length >= 0.9 and abs(bias) < 0.25 and abnormal <= 0.05
            show(f"without {missed}, in {n_stages} stages", result, is_met)
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]) if len(sys.argv) > 1 else None))
