"""The tables that compare a study's groups, by the plan that the study keeps."""

from collections.abc import Mapping

import pandas as pd

from gonadia.analysis.comparisons import group_tables
from gonadia.analysis.cycles import cycle_tables
from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.measures import CYCLES, Endpoint
from gonadia.analysis.plan import Plan, check_primaries
from gonadia.analysis.rules import CYCLE
from gonadia.errors import GonadiaError
from gonadia.outputs.record_tables import has_two_schemes, held_back_slides, mixed_jobs, without_held_back
from gonadia.sheets.headings import folded
from gonadia.sheets.samples import Sample
from gonadia.sheets.scores import Score
from gonadia.study.animals import animal_groups, natural, stored_scores
from gonadia.study.design import control_of, rules_of
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Study

Tables = Mapping[str, pd.DataFrame]
RESTS_ON_DOUBT = "no finding until the doubtful days are reviewed"


def comparison_tables(study: Study, tables: Tables) -> dict[str, pd.DataFrame]:
    """There are none without a control or a baseline."""
    plan = plan_of(study, tables)
    if not (plan.control or plan.baseline):
        return {}
    mixed = mixed_jobs(tables)
    found = study_endpoints(study, _in_one_scheme(study, tables))
    compared = group_tables(
        [endpoint for endpoint in found if (endpoint.protocol or SMEAR_JOB) not in mixed], plan
    )
    return compared | {"comparisons": _held_by_sure_days(compared["comparisons"], study, tables, plan)}


def study_endpoints(study: Study, tables: Tables) -> list[Endpoint]:
    return endpoints(without_held_back(tables), {slide.job: slide.protocol for slide in study.slides()})


def plan_of(study: Study, tables: Tables) -> Plan:
    """A control or baseline that the study no longer has is left out."""
    groups = animal_groups(study)
    described: list[Sample | Score] = [*study.samples().values(), *stored_scores(study)]
    baseline = folded(study.setting("baseline", ""))
    jobs = {CYCLES: set(tables["cycles"].animal)} if "cycles" in tables else {}
    for job, rows in tables["stage_frequencies"].groupby("protocol") if "tubules" in tables else ():
        jobs[job] = set(rows.animal.dropna())
    return Plan(
        groups=dict(sorted(groups.items(), key=lambda item: natural(item[1] or ""))),
        control=control_of(study, groups.values()),
        baseline=next((period for period in _periods(tables) if folded(period) == baseline), None),
        primary=study.setting("primary", []),
        jobs=jobs,
        held_back={job: set(rows.animal) for job, rows in held_back_slides(tables).groupby("protocol")},
        doses={entry.animal: dose for entry in described if (dose := _dose(entry.other))},
    )


def check_options(study: Study, tables: Tables, baseline: str | None, has_primary: bool) -> None:
    """Refuse a baseline or a primary endpoint that has just been stored, if the study has no such thing."""
    plan, periods = plan_of(study, tables), _periods(tables)
    if baseline and not plan.baseline:
        known = f"the periods are {', '.join(periods)}" if periods else "name the periods with --period"
        raise GonadiaError(f"--baseline {baseline}: the study has no such period; {known}")
    if has_primary:
        check_primaries(study_endpoints(study, tables), plan)


def _in_one_scheme(study: Study, tables: Tables) -> Tables:
    return {**tables, "cycles": _cycles(study, tables, tables["days"])} if has_two_schemes(tables) else tables


def _held_by_sure_days(comparisons: pd.DataFrame, study: Study, tables: Tables, plan: Plan) -> pd.DataFrame:
    """A finding in the cycles stands only if it is also one without the days that wait for review."""
    found = comparisons.finding & comparisons.protocol.isna()
    if not found.any() or not (days := tables["days"]).needs_review.any():
        return comparisons
    of_sure_days = endpoints({"cycles": _cycles(study, tables, days[~days.needs_review])}, {})
    again, keys = group_tables(of_sure_days, plan)["comparisons"], ["endpoint", "group", "paired"]
    waits = found & ~comparisons.set_index(keys).index.isin(again[again.finding].set_index(keys).index)
    notes = comparisons.note.astype(object).mask(waits, RESTS_ON_DOUBT)
    return comparisons.assign(finding=comparisons.finding & ~waits, note=notes)


def _cycles(study: Study, tables: Tables, days: pd.DataFrame) -> pd.DataFrame:
    """The cycles of `days`. Where only some days could be called metestrus, it counts as diestrus on all."""
    stages: list[str] = [stage for stage in CYCLE if f"pct_{stage}" in tables["cycles"]]
    if has_two_schemes(tables):
        days = days.replace({"stage": {"metestrus": "diestrus"}})
        stages = [stage for stage in stages if stage != "metestrus"]
    animals = set(tables["cycles"].animal)
    groups = {animal: group for animal, group in animal_groups(study).items() if animal in animals}
    return cycle_tables(days, groups, _periods(tables), rules_of(study), stages)[0]


def _periods(tables: Tables) -> list[str]:
    return list(tables["cycles"].period.dropna().unique()) if "cycles" in tables else []


def _dose(columns: Mapping[str, str]) -> str | None:
    """The heading may be `dose` or `dose level`, with or without a unit."""
    names = (name for name in columns if name.replace("_", " ").split("(")[0].split()[:1] == ["dose"])
    return next((columns[name] for name in names if not {"date", "day", "volume"} & {*name.split()}), None)
