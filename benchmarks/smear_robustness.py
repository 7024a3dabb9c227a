"""The shipped smear model at other sizes, out of focus, on daily series and on what is no smear."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from scoring import HEADER, share
from smear_accuracy import accuracy, doubts
from smear_folds import BY_ANIMAL, GROUPED, called, stagers

from gonadia.analysis.cycles import out_of_order, score_cycles
from gonadia.analysis.rules import load_rules
from gonadia.models.folder import load_model
from gonadia.recipes.datasets import SERIES_KEPT_BACK, lavage_labels, staged_by_people
from gonadia.recipes.smear_copies import Camera
from gonadia.recipes.smear_examples import section_rows, with_fields
from gonadia.smear.call import call_field
from gonadia.smear.cells import find_cells
from gonadia.smear.stage import STAGES, UNSCORABLE
from gonadia.smear.stager import stager_of

CAMERAS = {
    "512 px wide": Camera(512),
    "900 px wide": Camera(900),
    "4,000 px wide": Camera(4000),
    "middle third": Camera(area=1 / 3),
    "middle third of 640 px": Camera(640, area=1 / 3),
    "blurred by 3 px": Camera(blur_px=3),
}


def main(data: Path) -> None:
    model = load_model("smear")
    find, splits = partial(find_cells, network=model.networks["cells"]), stagers(data, model)
    secreit = staged_by_people(data).query("source == 'secreit' and not for_network")
    print(HEADER)
    for name, camera in CAMERAS.items():
        scored = called(with_fields(data, secreit.assign(camera=camera), find), splits[GROUPED])
        about = f"Those fields, {name}"
        for figure in (accuracy(about, scored, "expert"), *list(doubts(about, scored, "expert"))[:2]):
            print(figure.row(), flush=True)

    sections = with_fields(data, section_rows(data, "test"), find)
    calls = [call_field(field, stager_of(model)) for field in sections.field]
    counts = {
        "unscorable": sum(call.stage == UNSCORABLE for call in calls),
        "unscorable or flagged": sum(bool(call.flags) for call in calls),
    }
    for measure, count in counts.items():
        print(share("Tissue sections of other labs", measure, count, len(calls), "model-labelled").row())

    series = lavage_labels(data).groupby("animal").filter(lambda days: len(days) > 20).sort_values("date")
    print(*cycles(called(with_fields(data, series, find), splits[BY_ANIMAL])), sep="\n")


def cycles(scored: pd.DataFrame) -> Iterator[str]:
    """Each mouse's calls, in lower case where flagged, and their order against that of shuffled days."""
    yield "\n| Mouse | Calls | Cycles, days | Pattern |\n|---|---|---|---|"
    series, rules = [], load_rules("mouse")
    for animal, days in scored.groupby("animal"):
        letters = [
            "?" if c.stage == UNSCORABLE else c.stage[0] if c.flags else c.stage[0].upper() for c in days.call
        ]
        known = {day: stage for day, stage in enumerate(days.called) if stage != UNSCORABLE}
        doubtful = [day for day, call in enumerate(days.call) if call.flags]
        doubtful += out_of_order(known, rules)
        row = score_cycles(known, rules, doubtful=doubtful)
        lengths = str(row["cycle_days"]).replace(";", ", ")
        name = animal if animal in SERIES_KEPT_BACK else f"{animal}, trained on"
        yield f"| {name} | `{''.join(letters)}` | {lengths} | {row['pattern']} |"
        series.append(days.called.to_numpy(str))
    rng = np.random.default_rng(0)
    forward, changes = _forward_steps(series)
    by_chance = [np.divide(*_forward_steps([rng.permutation(days) for days in series])) for _ in range(1000)]
    low, high = np.percentile(by_chance, [2.5, 97.5])
    yield f"\n{forward} of {changes} changes of stage go forward; shuffled, {low:.0%} to {high:.0%}."


def _forward_steps(series: list[np.ndarray]) -> tuple[int, int]:
    """How many changes from one day to the next go on to the next stage, and how many there are."""
    steps = [
        (STAGES.index(after) - STAGES.index(before)) % len(STAGES)
        for days in series
        for before, after in pairwise(days)
        if UNSCORABLE not in (before, after)
    ]
    return steps.count(1), len(steps) - steps.count(0)


if __name__ == "__main__":
    typer.run(main)
