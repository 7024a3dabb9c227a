"""Count the shipped table that forecasts proestrus: `python -m gonadia.recipes.forecast_table DATA OUT`."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import typer

from gonadia.analysis.calendar import day_indices
from gonadia.analysis.forecast import Counts, outcomes
from gonadia.analysis.onsets import Series
from gonadia.cli.terminal import clean_errors
from gonadia.sheets.scores import read_score_sheet
from gonadia.sheets.stages import parse_codes, stage_named

CODES = "1=P,2=E,3=M,4=D"
# No daily records of rats are at hand. These are the textbook's cycles of four and five days.
RAT_CYCLES, REPEATS = ["PEMD", "PEMDD", "PEEMD"], 10


def sheet_series(path: Path) -> dict[str, dict[int, str]]:
    """Each animal's stages in one of the data folder's sheets."""
    scores = read_score_sheet(path, parse_codes(CODES)).scores
    index = day_indices(score.date for score in scores)
    series: dict[str, dict[int, str]] = defaultdict(dict)
    for score in scores:
        if score.stage:
            series[score.animal][index[score.date]] = score.stage
    return series


def counted(animals: Iterable[Series], stages: int) -> Counts:
    """Count what followed each day. In three `stages`, metestrus is diestrus."""
    found = []
    for own in animals:
        series = {day: "diestrus" if (s, stages) == ("metestrus", 3) else s for day, s in own.items()}
        found += outcomes(series, {day: stage == "proestrus" for day, stage in series.items()})
    return Counts(found)


def main(data: Path, out: Path) -> None:
    """Write the table to OUT. The shipped one is src/gonadia/analysis/forecast_table.csv."""
    with clean_errors():
        mice = list(sheet_series(data / "cycles" / "mice_a.csv").values())
        rats = [
            {day: stage_named(letter) or "" for day, letter in enumerate(cycle * REPEATS + "P")}
            for cycle in RAT_CYCLES
        ]
        rows = []
        for species, animals in (("mouse", mice), ("rat", rats)):
            for stages in (3, 4):
                counts = counted(animals, stages)
                for state, days in sorted(counts.days.items()):
                    seen, hits = str(state.is_start_seen).lower(), round(counts.proestrus[state])
                    rows.append((species, stages, state.stage, state.days, seen, days, hits))
        columns = ["species", "stages", "stage", "days_in_stage", "start_seen", "n_days", "n_proestrus_next"]
        pd.DataFrame(rows, columns=columns).to_csv(out, index=False, lineterminator="\n")


if __name__ == "__main__":
    typer.run(main)
