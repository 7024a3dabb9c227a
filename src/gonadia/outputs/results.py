"""Compare a study's groups, by the plan that the study keeps. The tables and the report share this work."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, partial

import pandas as pd

from gonadia.analysis.arrests import arrests
from gonadia.analysis.candidates import candidate_tubules
from gonadia.analysis.comparisons import group_tables
from gonadia.analysis.cycles import cycle_tables
from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.measures import CYCLES, Endpoint
from gonadia.analysis.plan import ALL_ANIMALS, Plan, check_primaries
from gonadia.analysis.sheet_numbers import sheet_endpoints
from gonadia.corrections.table import corrections_table
from gonadia.errors import GonadiaError
from gonadia.outputs.pathology_tables import graded, incidence_of, incidence_rows, listing_rows
from gonadia.outputs.record_tables import grouped, has_two_schemes, held_back_slides, mixed_jobs, without
from gonadia.outputs.slide_tables import SlideRows
from gonadia.sheets.headings import folded
from gonadia.sheets.samples import Sample
from gonadia.sheets.scores import Score
from gonadia.study.animals import animal_groups, natural, stored_scores
from gonadia.study.design import control_of, rules_of
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Study

Tables = dict[str, pd.DataFrame]
NO_GROUP = "no group"
RESTS_ON_DOUBT = "no finding until the doubtful days are reviewed"


class Pool:
    """The slides of one protocol, as they count in the results by group.

    Each row of `tables` has an animal and a group. A slide that names no animal stands for one.
    `members` has the animals of each group, in order, and `sheet` what the sample sheet says of each slide.
    """

    def __init__(self, study: Study, tables: Tables, plan: Plan, job: str) -> None:
        entries, samples = [slide for slide in study.slides() if slide.job == job], study.samples()
        self.job, self.protocol = job, min(entries, key=lambda slide: slide.is_held_back).protocol
        self.sheet = pd.DataFrame([sheet_row(samples[slide.id]) for slide in entries if slide.id in samples])
        files, tables = [slide.file for slide in entries], without(tables, "duplicate_of")
        described = {name: rows for name, rows in tables.items() if "file" in rows and "group" in rows}
        own = {name: rows[rows.file.isin(files)] for name, rows in described.items()}
        slides = own["stage_frequencies"]
        order = plan.groups_of(job) if slides.group.notna().any() else []
        rest = NO_GROUP if order else ALL_ANIMALS if slides.animal.notna().all() else "all slides"
        for name, rows in own.items():
            own[name] = rows.assign(animal=rows.animal.fillna(rows.file), group=rows.group.fillna(rest))
        animals = own["stage_frequencies"].groupby("group").animal.unique()
        self.members = animals.filter([*order, rest]).map(partial(sorted, key=natural)).to_dict()
        self.tables = without(own, "held_back")
        self.diagnoses = list(graded(own["findings"], job)) if "findings" in own else []

    @cached_property
    def measurements(self) -> list[Endpoint]:
        """The endpoints from the images, and then the numbers of the sample sheet."""
        return [*endpoints(self.tables, {self.job: self.protocol}), *sheet_endpoints(self.sheet, self.job)]


class Results:
    """A study's tables of images and days, and what follows from them for its groups."""

    def __init__(self, study: Study, tables: Tables, slides: list[SlideRows]) -> None:
        self._study, self._tables, self.slides = study, tables, slides
        self._periods = list(tables["cycles"].period.dropna().unique()) if "cycles" in tables else []
        self.plan = self._plan()
        self.pools = [Pool(study, tables, self.plan, job) for job in sorted({e.job for e in study.slides()})]

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        cycles = {name: table for name, table in self._tables.items() if name == "cycles"}
        if has_two_schemes(self._tables):
            cycles = self._cycles(self._tables["days"])
        of_slides = ([*pool.measurements, *map(incidence_of, pool.diagnoses)] for pool in self.pools)
        return sum(of_slides, endpoints(cycles, {}))

    @cached_property
    def tables(self) -> Tables:
        """All tables. The tests need a control or a baseline. Other tables by group need rows."""
        plan, rows = self.plan, defaultdict[str, list[dict]](list)
        for pool in self.pools:
            rows["arrests"] += arrests(pool.tables["tubules"], pool.protocol, plan.control)
            for grades in pool.diagnoses:
                rows["incidence"] += incidence_rows(grades, pool.members, plan)
            if len(pool.tables.get("findings", ())):
                rows["animal_findings"] += listing_rows(pool.tables["findings"], pool.job, pool.members)
        tables = self._tables | {name: pd.DataFrame(own) for name, own in rows.items() if own}
        if protocols := {pool.job: pool.protocol for pool in self.pools}:
            tubules = without(tables, "duplicate_of")["tubules"]
            names = tubules[["file", "animal", "group"]].drop_duplicates()
            tables["candidates"] = candidate_tubules(tubules, protocols, plan.control).merge(names, "left")
        if plan.control or plan.baseline:
            mixed = {CYCLES if job == SMEAR_JOB else job for job in mixed_jobs(tables)}
            found = [own for own in self.endpoints if own.job not in mixed or not own.is_from_images]
            tables |= group_tables(found, plan)
            tables["comparisons"] = self._held_by_sure_days(tables["comparisons"])
        return tables | {"corrections": corrections_table(self._study)}

    def check_options(self, baseline: str | None, has_primary: bool) -> None:
        """Refuse a baseline or a primary endpoint that was just stored, if the study has no such thing."""
        if baseline and not self.plan.baseline:
            periods = ", ".join(self._periods)
            known = f"the periods are {periods}" if periods else "name the periods with --period"
            raise GonadiaError(f"--baseline {baseline}: the study has no such period; {known}")
        if has_primary:
            check_primaries(self.endpoints, self.plan)

    def _plan(self) -> Plan:
        """A control or baseline that the study no longer has is left out."""
        study, tables = self._study, self._tables
        groups, baseline = animal_groups(study), folded(study.setting("baseline", ""))
        described: list[Sample | Score] = [*study.samples().values(), *stored_scores(study)]
        jobs = {CYCLES: set(tables["cycles"].animal)} if "cycles" in tables else {}
        jobs |= {job: {*own.animal.dropna()} for job, own in grouped(tables, "stage_frequencies", "protocol")}
        return Plan(
            groups=dict(sorted(groups.items(), key=lambda item: natural(item[1] or ""))),
            control=control_of(study, groups.values()),
            baseline=next((period for period in self._periods if folded(period) == baseline), None),
            primary=study.setting("primary", []),
            jobs=jobs,
            held_back={job: set(rows.animal) for job, rows in held_back_slides(tables).groupby("protocol")},
            doses={entry.animal: dose for entry in described if (dose := _dose(entry.other))},
        )

    def _held_by_sure_days(self, comparisons: pd.DataFrame) -> pd.DataFrame:
        """A finding in the cycles stands only if it is also one without the days that wait for review."""
        found, keys = comparisons.finding & comparisons.protocol.isna(), ["endpoint", "group", "paired"]
        if not found.any() or not (days := self._tables["days"]).needs_review.any():
            return comparisons
        again = group_tables(endpoints(self._cycles(days[~days.needs_review]), {}), self.plan)["comparisons"]
        waits = found & ~comparisons.set_index(keys).index.isin(again[again.finding].set_index(keys).index)
        notes = comparisons.note.astype(object).mask(waits, RESTS_ON_DOUBT)
        return comparisons.assign(finding=comparisons.finding & ~waits, note=notes)

    def _cycles(self, days: pd.DataFrame) -> Tables:
        """The cycles of `days`. If only some days could be called metestrus, all of it counts as diestrus."""
        if has_two_schemes(self._tables):
            days = days.replace({"stage": {"metestrus": "diestrus"}})
            days = days.drop(columns="p_metestrus", errors="ignore")
        groups, periods = dict.fromkeys(self._tables["cycles"].animal), [[name] for name in self._periods]
        return {"cycles": cycle_tables(days, groups, periods, rules_of(self._study))[0]}


def sheet_row(sample: Sample) -> dict[str, str]:
    """A sample's animal and further values, under the names that they have in the tables."""
    return {name.replace(" ", "_"): text for name, text in sample.other.items()} | {"animal": sample.animal}


def _dose(columns: Mapping[str, str]) -> str | None:
    """The heading may be `dose` or `dose level`, with or without a unit."""
    names = (name for name in columns if name.replace("_", " ").split("(")[0].split()[:1] == ["dose"])
    return next((columns[name] for name in names if not {"date", "day", "volume"} & {*name.split()}), None)
