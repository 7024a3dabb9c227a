"""What the page shows of estrous cycles."""

from gonadia.analysis.measures import CYCLES
from gonadia.analysis.plan import Plan
from gonadia.analysis.rules import CYCLE
from gonadia.drawing.colours import colours_for
from gonadia.outputs.results import NO_GROUP, Tables
from gonadia.report.charts.cycles import days_chart, timeline_of, transition_chart
from gonadia.report.figures import Figure, Figures
from gonadia.smear.stage import UNSCORABLE
from gonadia.study.store import Row

ANIMALS_PER_MAP, ANIMALS_PER_TRACE = 48, 20  # what a printed page holds
MOST_TRACES = 120  # a larger study has the heat maps alone, since a new day may redraw them all


def cycle_section(tables: Tables, figures: Figures, plan: Plan) -> Row:
    days, cycles, transitions = tables["days"], tables["cycles"], tables["transitions"]
    stages: list[str] = [stage for stage in CYCLE if f"pct_{stage}" in cycles]
    rest = NO_GROUP if cycles.group.notna().any() else ""
    order = [*plan.groups_of(CYCLES), rest]
    filled = (table.fillna({"group": rest, "period": ""}) for table in (cycles, transitions))
    cycles, transitions = (own.iloc[own.group.map(order.index).argsort(kind="stable")] for own in filled)
    dates = list(timeline_of(days).date)
    rows = list(dict.fromkeys(zip(cycles.animal, cycles.group, strict=True)))

    def in_parts(folder: str, most: int) -> list[Figure]:
        parts = (rows[start : start + most] for start in range(0, len(rows), most))
        charts = (days_chart(days, part, stages, folder == "traces") for part in parts)
        return [figures.add(chart, folder, "animals") for chart in charts]

    steps = [figures.add(transition_chart(transitions), "transitions")] if transitions.n_days.any() else []
    today = tables["today"].fillna({"flags": "", "last_date": "", "note": ""})
    return {
        "stages": stages,
        "colours": colours_for([*CYCLE, UNSCORABLE]),
        "heat_maps": in_parts("heat-map", ANIMALS_PER_MAP),
        "traces": in_parts("traces", ANIMALS_PER_TRACE) if len(rows) <= MOST_TRACES else [],
        "groups": {group: own.to_dict("records") for group, own in cycles.groupby("group", sort=False)},
        "has_periods": cycles.period.any(),
        "has_gaps": cycles[["n_inferred", "n_left_out"]].any(axis=None),
        "transitions": steps,
        "today": today.to_dict("records") if (days.source == "images").any() else [],
        "by_eye": (days.source == "eye").any(),
        "span": (dates[0], dates[-1]),
    }
