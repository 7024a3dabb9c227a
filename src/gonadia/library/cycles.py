"""Count the cycles in a table of daily stages."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from gonadia.analysis.cycles import cycle_tables
from gonadia.analysis.rules import Rules, load_rules
from gonadia.errors import GonadiaError
from gonadia.library.arguments import naming_arguments
from gonadia.options import PathLike, as_list
from gonadia.outputs.days import day_table
from gonadia.sheets.grids import grid_of_frame
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.scores import read_score_sheet
from gonadia.sheets.stages import parse_codes
from gonadia.study.animals import natural
from gonadia.study.design import parse_periods


def count_cycles(
    scores: pd.DataFrame | PathLike,
    *,
    rules: PathLike = "mouse",
    codes: Mapping[object, str] | str | None = None,
    periods: Sequence[str] = (),
    columns: Sequence[str] = (),
) -> pd.DataFrame:
    """Count each animal's estrous cycles from its daily stages. Nothing is written.

    Args:
        scores: A data frame or a sheet with the columns `animal`, `date` or `day`, `stage` and perhaps
            `group`; or with a row per animal and a column per day.
        rules: How cycles are counted: `"mouse"`, `"rat"` or a TOML file.
        codes: The stage of each code in the table, as in `{1: "P", 2: "E", 3: "M", 4: "D"}`.
        periods: Days to score apart, each as `"NAME=FIRST..LAST"`.
        columns: What a column is, as in `["animal=ID"]`.

    Returns:
        A row per animal and period, with the columns of a study's `cycles.csv`.

    Examples:
        >>> gonadia.count_cycles(scores, rules="rat")[["animal", "n_cycles", "pattern"]]
    """
    if not isinstance(scores, pd.DataFrame | str | os.PathLike):
        raise GonadiaError(
            "pass a data frame of animal, date or day, and stage, or the path of a sheet, "
            f"and not a {type(scores).__name__}"
        )
    if isinstance(codes, Mapping):
        codes = ",".join(f"{code}={stage}" for code, stage in codes.items())
    with naming_arguments():
        counting = Rules() if rules is None else load_rules(os.fspath(rules))
        spans, choices = parse_periods(periods or []), ColumnChoices(as_list(columns))
        source = grid_of_frame(scores) if isinstance(scores, pd.DataFrame) else Path(scores)
        scored = read_score_sheet(source, parse_codes(codes or ""), choices).scores
        choices.check_used()
    named = {score.animal: score.other["group"] for score in scored if "group" in score.other}
    animals = sorted({score.animal for score in scored}, key=lambda name: (natural(name), name))
    about = {animal: named.get(animal) for animal in animals}, spans, counting
    no_smears = pd.DataFrame(columns=["animal", "date"])
    return cycle_tables(day_table(no_smears, scored, *about), *about)[0]
