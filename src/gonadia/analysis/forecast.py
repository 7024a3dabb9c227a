"""The chance that an animal is in proestrus tomorrow. No stage is ever changed here.

The chance is how often proestrus followed days like today: first in the shipped table of the species, then
among the study's other animals, and last in the animal's own record. Each refines the one before it.
"""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from gonadia.analysis.onsets import Series, days_in_stage

LONG_RUN_DAYS = 5  # longer runs of a stage count as this long
PRIOR_DAYS = 10  # each estimate weighs as much as so many days of the next, narrower source
UNTESTED_SPECIES = ["rat"]  # their tables hold textbook cycles, and no animal's record


class State(NamedTuple):
    """Days in the same state are alike. A run whose start was not seen may be longer than `days`."""

    stage: str
    days: int
    is_start_seen: bool


class Counts:
    """How many days were in each state, and after how many of them came proestrus."""

    def __init__(self, outcomes: Iterable[tuple[State, float]] = ()) -> None:
        self.days, self.proestrus = Counter[State](), defaultdict[State, float](float)
        for state, p_proestrus in outcomes:
            self.days[state] += 1
            self.proestrus[state] += p_proestrus

    def at(self, state: State) -> tuple[float, int]:
        return self.proestrus.get(state, 0), self.days[state]


def state_on(series: Series, day: int) -> State:
    days = min(days_in_stage(series, day), LONG_RUN_DAYS)
    return State(series[day], days, days == LONG_RUN_DAYS or day - days in series)


def outcomes(series: Series, p_proestrus: Mapping[int, float]) -> list[tuple[State, float]]:
    """The state of each day whose next day was scored, with the chance that proestrus came then."""
    return [(state_on(series, day), p_proestrus[day + 1]) for day in series if day + 1 in series]


class Forecast:
    """Learns from each animal's `series`. A day that may have been proestrus counts by its `p_proestrus`."""

    def __init__(
        self, table: Counts, series: Mapping[str, Series], p_proestrus: Mapping[str, Mapping[int, float]]
    ) -> None:
        known = {animal: outcomes(own, p_proestrus[animal]) for animal, own in series.items()}
        self._table, self._series = table, series
        self._study = Counts(outcome for own in known.values() for outcome in own)
        self._animals = {animal: Counts(own) for animal, own in known.items()}

    def after(self, animal: str, day: int, probabilities: Mapping[str, float]) -> float:
        """The chance of proestrus on the next day. Each stage of `day` counts by its probability."""
        series = self._series[animal]
        return sum(
            p * self._chance(animal, state_on({**series, day: stage}, day))
            for stage, p in probabilities.items()
        )

    def _chance(self, animal: str, state: State) -> float:
        in_stage = [self._table.at(known) for known in self._table.days if known.stage == state.stage]
        chance = (sum(hits for hits, _ in in_stage) + 0.5) / (sum(days for _, days in in_stage) + 1)
        own, study = self._animals[animal].at(state), self._study.at(state)
        for hits, days in (self._table.at(state), (study[0] - own[0], study[1] - own[1]), own):
            chance = (hits + PRIOR_DAYS * chance) / (days + PRIOR_DAYS)
        return chance


@cache
def shipped_table(species: str, stages: int) -> Counts:
    """In three `stages`, metestrus is the first day of diestrus."""
    counts = Counts()
    text = (files("gonadia.analysis") / "forecast_table.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        if (row["species"], int(row["stages"])) == (species, stages):
            state = State(row["stage"], int(row["days_in_stage"]), row["start_seen"] == "true")
            counts.days[state], counts.proestrus[state] = int(row["n_days"]), int(row["n_proestrus_next"])
    return counts
