"""Stages over the days: a heat map of all animals, and a trace of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from gonadia.analysis.calendar import calendar_of
from gonadia.analysis.cycles import OUT_OF_ORDER
from gonadia.drawing.colours import colours_for
from gonadia.report.figures import label_width
from gonadia.report.templating import render
from gonadia.smear.stage import FOUR_STAGES, UNSCORABLE
from gonadia.study.store import Row

COLOURS = colours_for([*FOUR_STAGES, UNSCORABLE])
LONGEST_GAP_DAYS = 3  # one that is longer is drawn as a break
HEAT_MAP_PX, TRACE_PX = 820, 330


@dataclass(frozen=True)
class Axis:
    """Each day's column. Columns without a day are unscored days, or one of the `breaks`."""

    columns: dict[str, int]
    breaks: list[int]
    periods: list[tuple[str, int, int]]  # name, first column and last

    @classmethod
    def of(cls, days: pd.DataFrame) -> "Axis":
        first = days.sort_values("period").drop_duplicates("date")
        ordered = sorted(
            zip(
                first.date.map(calendar_of), first.day_index, first.date, first.period.fillna(""), strict=True
            )
        )
        columns, breaks, column, before = {}, [], 0, ordered[0][:2]
        for calendar, index, day, _ in ordered:
            if calendar != before[0] or index - before[1] > LONGEST_GAP_DAYS + 1:
                breaks.append(column + 1)
                column += 2
            else:
                column += index - before[1]
            columns[day], before = column, (calendar, index)
        runs = [
            (name, [columns[row[2]] for row in own]) for name, own in groupby(ordered, lambda row: row[3])
        ]
        return cls(columns, breaks, [(name, own[0], own[-1]) for name, own in runs if name])

    def __len__(self) -> int:
        return max(self.columns.values()) + 1

    def labels(self, step_px: float, room_px: float) -> dict[int, str]:
        """As many days as there is room for, without their year."""
        labels, free = {}, 0.0
        for day, column in self.columns.items():
            if column * step_px >= free:
                labels[column], free = day[-5:], column * step_px + room_px
        return labels


def heat_map(axis: Axis, title: str, animals: Mapping[str, list[Row]], stages: Sequence[str]) -> str:
    """`animals` gives each one's rows of the table of days."""
    step = min(26.0, max(2.0, HEAT_MAP_PX / len(axis)))
    rows = {animal: _marks(axis, days) for animal, days in animals.items()}
    return render(
        "heat_map.svg",
        title=title,
        axis=axis,
        step=step,
        labels=axis.labels(step, 13),
        rows=rows,
        left=label_width(animals),
        colours={stage: COLOURS[stage] for stage in [*stages, UNSCORABLE]},
    )


def trace(axis: Axis, animal: str, days: list[Row], stages: Sequence[str], with_axes: bool) -> str:
    """The line is broken at each unscored day."""
    step = min(24.0, TRACE_PX / len(axis)) * (2 if with_axes else 1)
    marks = [
        mark | {"level": stages.index(mark["stage"])}
        for mark in _marks(axis, days)
        if mark["stage"] in stages
    ]
    return render(
        "trace.svg",
        animal=animal,
        axis=axis,
        step=step,
        labels=axis.labels(step, 44) if with_axes else {},
        marks=marks,
        stages=stages,
        colours=COLOURS,
    )


def _marks(axis: Axis, days: list[Row]) -> list[Row]:
    return [
        day | {"column": axis.columns[day["date"]], "astray": OUT_OF_ORDER in day["flags"]} for day in days
    ]
