"""What the page shows of estrous cycles."""

from collections import defaultdict

import pandas as pd
from markupsafe import Markup

from gonadia.analysis.rules import CYCLE
from gonadia.outputs.tables import Tables
from gonadia.report.cycle_figures import COLOURS, Axis, heat_map, trace
from gonadia.report.figures import Figures, grid, percent_shade
from gonadia.study.store import Row

ANIMALS_PER_MAP = 45  # what a printed page holds


def cycle_section(tables: Tables, figures: Figures, order: list[str]) -> Row:
    """`order` is that of the groups."""
    days, cycles = tables["days"], tables["cycles"].fillna({"group": "", "period": ""})
    stages: list[str] = [stage for stage in CYCLE if f"pct_{stage}" in cycles]
    cycles = cycles.sort_values("group", key=lambda names: names.map([*order, ""].index), kind="stable")
    by_animal = defaultdict(list)
    for day in days.to_dict("records"):
        by_animal[day["animal"]].append(day)
    axis, maps, groups = Axis.of(days), [], []
    for group, own in cycles.groupby("group", sort=False):
        animals = list(own.animal.unique())
        title = group or ("No group" if cycles.group.nunique() > 1 else "Stage by animal and day")
        for start in range(0, len(animals), ANIMALS_PER_MAP):
            part = {animal: by_animal[animal] for animal in animals[start : start + ANIMALS_PER_MAP]}
            maps.append(figures.add(heat_map(axis, title, part, stages), "heat-map", group))
        rows = []
        for animal, periods in own.groupby("animal", sort=False):
            figures.add(trace(axis, animal, by_animal[animal], stages, with_axes=True), "traces", animal)
            small = Markup(trace(axis, animal, by_animal[animal], stages, with_axes=False))
            rows.append({"animal": animal, "trace": small, "periods": periods.to_dict("records")})
        groups.append({"name": title if cycles.group.any() else "", "animals": rows})
    transitions = tables["transitions"].fillna({"group": "", "period": ""})
    transitions = transitions.sort_values(
        "group", key=lambda names: names.map([*order, ""].index), kind="stable"
    )
    today = tables["today"].fillna({"flags": "", "last_date": ""})
    return {
        "stages": stages,
        "colours": COLOURS,
        "heat_maps": maps,
        "groups": groups,
        "has_periods": cycles.period.any(),
        "transitions": [
            figures.add(_transitions(own, stages, *key), "transitions", *key)
            for key, own in transitions.groupby(["group", "period"], sort=False)
            if own.n_days.any()
        ],
        "today": today.to_dict("records") if (days.source == "images").any() else [],
        "by_eye": (days.source == "eye").any(),
        "span": (next(iter(axis.columns)), next(reversed(axis.columns))),
    }


def _transitions(counts: pd.DataFrame, stages: list[str], group: str, period: str) -> str:
    rows = {
        before: [
            percent_shade(row.pct_days, f"{row.pct_days:.0f}% ({row.n_days})") for row in own.itertuples()
        ]
        for before, own in counts.groupby("from_stage", sort=False)
    }
    title = ", ".join(filter(None, [group, period])) or "Transitions"
    return grid(title, stages, rows, "From a day's stage (row) to the next day's (column); days in brackets")
