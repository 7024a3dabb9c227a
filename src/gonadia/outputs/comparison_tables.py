"""The tables that compare a study's groups, by the plan that the study keeps."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from gonadia.analysis.arrests import arrests
from gonadia.analysis.candidates import candidate_tubules
from gonadia.analysis.comparisons import group_tables
from gonadia.analysis.cycles import cycle_tables
from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.measures import CYCLES, MEASURES, Endpoint
from gonadia.analysis.plan import ALL_ANIMALS, Plan, check_primaries
from gonadia.analysis.sheet_numbers import sheet_endpoints
from gonadia.errors import GonadiaError
from gonadia.outputs.pathology_tables import diagnoses, incidence_rows, listing_rows
from gonadia.outputs.record_tables import (
    has_two_schemes,
    held_back_slides,
    mixed_jobs,
    without_duplicates,
    without_held_back,
)
from gonadia.sheets.headings import folded
from gonadia.sheets.samples import Sample
from gonadia.sheets.scores import Score
from gonadia.study.animals import animal_groups, natural, stored_scores
from gonadia.study.design import control_of, rules_of
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Study

Tables = Mapping[str, pd.DataFrame]
NO_GROUP = "no group"
RESTS_ON_DOUBT = "no finding until the doubtful days are reviewed"


def comparison_tables(study: Study, tables: Tables) -> dict[str, pd.DataFrame]:
    """The tests need a control or a baseline. The other tables by group are there if they have rows."""
    plan = plan_of(study, tables)
    found = _by_group(study, tables, plan)
    if plan.control or plan.baseline:
        mixed = mixed_jobs(tables)
        if has_two_schemes(tables):
            tables = {**tables, "cycles": _cycles(study, tables, tables["days"])}
        comparable = [
            endpoint
            for endpoint in study_endpoints(study, tables)
            if (endpoint.protocol or SMEAR_JOB) not in mixed or not MEASURES[endpoint.measure].is_from_images
        ]
        found |= group_tables(comparable, plan)
        found["comparisons"] = _held_by_sure_days(found["comparisons"], study, tables, plan)
    return found


def study_endpoints(study: Study, tables: Tables) -> list[Endpoint]:
    """Those from the images, then the numbers of the sample sheet and the pathologist's diagnoses."""
    protocols = {slide.job: slide.protocol for slide in study.slides()}
    found = endpoints(without_held_back(tables), protocols)
    found += [endpoint for job in sorted(protocols) for endpoint in sheet_values(study, job)]
    for job, findings in tables["findings"].groupby("protocol") if "findings" in tables else ():
        found += [endpoint for endpoint, _ in diagnoses(findings, job)]
    return found


def sheet_values(study: Study, job: str) -> list[Endpoint]:
    samples = study.samples()
    own = [samples[slide.id] for slide in study.slides() if slide.job == job and slide.id in samples]
    slides = pd.DataFrame([sample.other | {"animal": sample.animal} for sample in own])
    return list(sheet_endpoints(slides.rename(columns=lambda name: name.replace(" ", "_")), job))


def pooled_tables(tables: Tables, plan: Plan, job: str) -> tuple[Tables, list[str]]:
    """The rows of a protocol's slides that count in group results, and their groups in order.

    Each row gets an animal and a group. A slide that names no animal stands for one.
    """
    files = tables["stage_frequencies"].file[tables["stage_frequencies"].protocol == job]
    own = without_duplicates(
        {name: t[t.file.isin(files)] for name, t in tables.items() if {"file", "group"} <= {*t}}
    )
    slides = own["stage_frequencies"]
    order = plan.order_of(job).groups if slides.group.notna().any() else []
    rest = NO_GROUP if order else ALL_ANIMALS if slides.animal.notna().all() else "all slides"
    pooled = {
        name: table.assign(animal=table.animal.fillna(table.file), group=table.group.fillna(rest))
        for name, table in without_held_back(own).items()
    }
    return pooled, [*order, rest] if slides.group.isna().any() else order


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


def _by_group(study: Study, tables: Tables, plan: Plan) -> dict[str, pd.DataFrame]:
    protocols = {slide.job: slide.protocol for slide in study.slides()}
    rows: dict[str, list[dict]] = defaultdict(list)
    for job, protocol in sorted(protocols.items()):
        pooled, groups = pooled_tables(tables, plan, job)
        rows["arrests"] += arrests(pooled["tubules"], protocol, plan.control)
        if len(pooled.get("findings", ())):
            rows["incidence"] += incidence_rows(pooled["findings"], job, groups, plan)
            rows["animal_findings"] += listing_rows(pooled["findings"], job, groups, plan)
    found = {name: pd.DataFrame(own) for name, own in rows.items() if own}
    if protocols:
        tubules = without_duplicates(tables)["tubules"]
        names = tubules[["file", "animal", "group"]].drop_duplicates()
        found["candidates"] = candidate_tubules(tubules, protocols, plan.control).merge(names, "left", "file")
    return found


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
    """The cycles of `days`. If only some days could be called metestrus, all of it counts as diestrus."""
    if has_two_schemes(tables):
        days = days.replace({"stage": {"metestrus": "diestrus"}}).drop(columns="p_metestrus", errors="ignore")
    groups = dict.fromkeys(tables["cycles"].animal)
    return cycle_tables(days, groups, [[name] for name in _periods(tables)], rules_of(study))[0]


def _periods(tables: Tables) -> list[str]:
    return list(tables["cycles"].period.dropna().unique()) if "cycles" in tables else []


def _dose(columns: Mapping[str, str]) -> str | None:
    """The heading may be `dose` or `dose level`, with or without a unit."""
    names = (name for name in columns if name.replace("_", " ").split("(")[0].split()[:1] == ["dose"])
    return next((columns[name] for name in names if not {"date", "day", "volume"} & {*name.split()}), None)
