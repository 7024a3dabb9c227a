"""Stages over the days: a heat map of the animals, a trace of each, and the steps from day to day."""

from itertools import groupby

import numpy as np
import pandas as pd

from gonadia.analysis.calendar import calendar_of
from gonadia.analysis.cycles import OUT_OF_ORDER
from gonadia.drawing.colours import as_hex, colours_for
from gonadia.report.charts import marks
from gonadia.report.charts.chart import INK, PAGE_MM, Axes, Canvas, Chart
from gonadia.report.charts.grid import grid_chart
from gonadia.smear.stage import UNSCORABLE

LONGEST_GAP_DAYS = 3  # one that is longer is drawn as a break
MAP_ROW_MM, TRACE_ROW_MM, FRAME_MM = 3.4, 8, 22
Rows = list[tuple[str, str]]  # each row's animal and group


def timeline_of(days: pd.DataFrame) -> pd.DataFrame:
    """Each `date` in order, with its `period` and its `column` in a chart.

    An unscored day leaves a column empty. So does a long gap, and the date after it `follows_break`.
    """
    dates = days.sort_values("period").drop_duplicates("date").fillna({"period": ""})
    dates = dates.assign(calendar=dates.date.map(calendar_of)).sort_values(["calendar", "day_index"])
    steps = dates.groupby("calendar").day_index.diff()
    is_near = steps <= LONGEST_GAP_DAYS + 1
    columns = steps.where(is_near, 2).cumsum().astype(int) - 2
    return dates[["date", "period"]].assign(column=columns, follows_break=~is_near & (columns > 0))


def days_chart(days: pd.DataFrame, rows: Rows, stages: list[str], is_trace: bool) -> Chart:
    """The stage of each animal on each day, as a trace or as a heat map."""
    title, caption = "Stage by animal and day", "A blank day is unscored."
    doubt = " A pale day with a dot is doubtful, and nobody has reviewed it."
    if is_trace:
        title, doubt = "Each animal's cycles", " An open circle is a doubtful day."
        caption = f"From top to bottom of each trace: {', '.join(stages)}."
        caption += " The line breaks at an unscored day."
    # A chart spans the days of its own animals, so that a new day of others does not redraw it.
    own = days[days.animal.isin([animal for animal, _ in rows])].reset_index(drop=True)
    timeline = timeline_of(days if own.empty else own).to_dict("list")
    n_days = max(timeline["column"]) + 1
    lines = len(rows) + len({group for _, group in rows if group})
    table = own[["animal", "group", "date", "stage"]].assign(
        out_of_order=own["flags"].str.contains(OUT_OF_ORDER),
        doubtful=own.needs_review & (own.stage != UNSCORABLE),
    )
    row_mm = TRACE_ROW_MM if is_trace else MAP_ROW_MM
    size = min(PAGE_MM, max(120, 40 + 5 * n_days)), FRAME_MM + lines * row_mm

    def draw(figure: Canvas, table: pd.DataFrame) -> None:
        places = _frame(figure.subplots(), dates := pd.DataFrame(timeline).set_index("date"), rows)
        table = table.assign(x=table.date.map(dates.column), y=table.animal.map(places))
        if is_trace:
            _draw_traces(figure, table, np.array([*places.values()]), n_days, stages)
        else:
            _draw_map(figure, table, n_days, stages)

    return Chart(title, caption + doubt * int(table.doubtful.any()), table, draw, size)


def transition_chart(transitions: pd.DataFrame) -> Chart:
    """A row per group and period, and a column per pair of stages."""
    names = transitions[["group", "period"]].itertuples(index=False)
    table = transitions.assign(
        row=[", ".join(filter(None, name)) or "all animals" for name in names],
        column=transitions.from_stage.str[0].str.upper() + "→" + transitions.to_stage.str[0].str.upper(),
        text=transitions.pct_days.map("{:.0f}".format),
        shade=(transitions.pct_days / 100).round(2),
    )
    columns, table = [*table.column.unique()], table.dropna(subset="pct_days")
    caption = "Of the days in one stage, the percentage that are followed by each stage on the next day."
    x_label = "Stage of one day → stage of the next, %"
    return grid_chart("Day-to-day transitions", caption, table, [*table.row.unique()], columns, x_label)


def _draw_map(figure: Canvas, table: pd.DataFrame, n_days: int, stages: list[str]) -> None:
    axes, colours = figure.axes[0], colours_for([*stages, *({UNSCORABLE} & {*table.stage})])
    width = 0.92 if n_days < 100 else 1
    for (stage, is_doubtful), days in table.groupby(["stage", "doubtful"]):
        colour, alpha = as_hex(colours[stage]), 0.35 if is_doubtful else 1
        marks.boxes(axes, days.x - width / 2, days.y - 0.44, width, 0.88, colour, alpha=alpha)
    astray, doubtful = table[table.out_of_order], table[table.doubtful & ~table.out_of_order]
    axes.plot(astray.x, astray.y, "x", color=INK, ms=3, mew=0.7)
    axes.plot(doubtful.x, doubtful.y, ".", color=INK, ms=5 if width < 1 else 2.5, mew=0)
    signs = {"out of order": "x"} if len(astray) else {}
    marks.legend(figure, colours, signs | ({"doubtful": "."} if len(doubtful) else {}))


def _draw_traces(figure: Canvas, table: pd.DataFrame, ys: np.ndarray, n_days: int, stages: list[str]) -> None:
    axes, colours, table = figure.axes[0], colours_for(stages), table[table.stage.isin(stages)]
    levels = dict(zip(stages, np.linspace(-0.3, 0.3, len(stages)), strict=True))
    row, x = table.y.to_numpy(int), table.x.to_numpy(int)
    y = row + table.stage.map(levels).to_numpy(float)
    lines = np.full((ys.max() + 1, n_days + 1), np.nan)
    lines[row, x] = y
    marks.boxes(axes, -0.5, ys - 0.44, n_days, 0.88, "#f1f3f5", zorder=0)
    axes.plot(np.tile(np.arange(lines.shape[1]), len(lines)), lines.ravel(), color=INK, linewidth=0.5)
    for stage, colour in colours.items():
        for days, face in ((~table.doubtful, as_hex(colour)), (table.doubtful, "white")):
            shown, size = (days & (table.stage == stage)).to_numpy(), 2.3 if n_days < 100 else 0.9
            axes.plot(x[shown], y[shown], "o", mfc=face, mec=as_hex(colour), ms=size, mew=0.5)
    marks.legend(figure, colours)


def _frame(axes: Axes, dates: pd.DataFrame, rows: Rows) -> dict[str, int]:
    """Label the days, periods, animals and groups. Returns each animal's row."""
    places: dict[str, int] = {}
    line, n_days = 0, dates.column.max() + 1
    for group, members in groupby(rows, lambda row: row[1]):
        if group:
            axes.text(-0.5, line + 0.4, marks.wrapped(group, 50, 1), va="bottom", size=8, in_layout=False)
            line += 1
        for animal, _ in members:
            places[animal], line = line, line + 1
    axes.set_yticks(list(places.values()), [marks.wrapped(animal, 20, 1) for animal in places])
    _label_days(axes, dates.column.to_dict(), n_days)
    for column in dates.column[dates.follows_break] - 1:
        axes.axvline(column, color=INK, linewidth=0.5, linestyle=":")
    runs = (dates.period != dates.period.shift()).cumsum()
    for (_, name), columns in dates[dates.period != ""].groupby([runs, "period"]).column:
        first, last = columns.min(), columns.max()
        at, room = axes.get_xaxis_transform(), max(4, 55 * (last - first + 1) // n_days)
        axes.plot([first - 0.4, last + 0.4], [1, 1], color=INK, transform=at, clip_on=False)
        place = (first + last) / 2, 1
        axes.annotate(marks.wrapped(name, room, 1), place, (0, 3), at, "offset points", ha="center")
    axes.set(xlim=(-0.5, n_days - 0.5), ylim=(line - 0.5, -0.7))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return places


def _label_days(axes: Axes, columns: dict[str, int], width: int) -> None:
    """As many days as there is room for, without their year."""
    are_dates = any(calendar_of(day) != "study days" for day in columns)
    room, shown, free = width / (9 if are_dates else 20), dict[int, str](), 0.0
    for day, column in columns.items():
        if column >= free:
            shown[column], free = day[-5:], column + room
    axes.set_xticks(list(shown), list(shown.values()))
    axes.set_xlabel("Date (month-day)" if are_dates else "Study day")
