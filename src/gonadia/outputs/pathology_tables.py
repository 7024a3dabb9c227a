"""A pathologist's findings by animal and by group. The worst grade of an animal counts."""

from collections.abc import Iterator

import pandas as pd

from gonadia.analysis import significance
from gonadia.analysis.comparisons import MIN_ANIMALS, compare
from gonadia.analysis.measures import SIDES, Endpoint, sides_of
from gonadia.analysis.plan import Plan
from gonadia.corrections.findings import GRADES, NOTHING_FOUND
from gonadia.study.animals import natural
from gonadia.study.store import Row

EITHER, NOT_EXAMINED = "either", "not examined"


def diagnoses(findings: pd.DataFrame, job: str) -> Iterator[tuple[Endpoint, pd.Series]]:
    """For each term and side, its incidence, and each examined animal's grade from 0 to 5.

    A slide with no side in the sheet is taken to hold both testes. The sides of a term are told apart only
    if all of its findings have one.
    """
    held, said = sides_of(findings, "sheet_side"), _sides(findings)
    levels = findings.grade.map({grade: level for level, grade in enumerate(GRADES, 1)})
    for term in sorted(set(findings.term) - {NOTHING_FOUND}, key=str.casefold):
        parts: dict[str | None, pd.Series] = {None: levels.where(findings.term == term, 0)}
        for side in SIDES if said[findings.term == term].notna().all() else ():
            is_on_side = said.isin([side, "both"])
            parts[side] = parts[None].where(is_on_side, 0)[is_on_side | held.isna() | (held == side)]
        for testis, own in parts.items():
            grades = own.groupby(findings.animal).max()
            yield (
                Endpoint(f"{job} {term}", "diagnosis", 100.0 * (grades > 0), job, type=term, side=testis),
                grades,
            )


def incidence_rows(findings: pd.DataFrame, job: str, groups: list[str], plan: Plan) -> Iterator[Row]:
    """A row for each term, side and group. The trends are over the control and the doses together."""
    group_of, doses = findings.groupby("animal").group.first(), plan.order_of(job).doses
    for endpoint, grades in diagnoses(findings, job):
        compared = {row.group: row for row in compare([endpoint], plan)}
        by_group = {group: grades[group_of[grades.index] == group].to_numpy() for group in groups}
        series = [group for group in doses if len(by_group[group]) >= MIN_ANIMALS]
        has_trend = len(series) > 2 and series[0] == plan.control
        p_grade = significance.trend([by_group[group] for group in series]) if has_trend else None
        for group, own in by_group.items():
            yield {
                **{"protocol": job, "term": endpoint.type, "side": endpoint.side or EITHER, "group": group},
                **{"n_examined": len(own), "n_affected": (own > 0).sum()},
                **{grade: (own == level).sum() for level, grade in enumerate(GRADES, 1)},
                **{name: getattr(compared.get(group), name, None) for name in ("p_adjusted", "p_trend")},
                "p_trend_grade": p_grade if group in compared and group in series else None,
            }


def listing_rows(findings: pd.DataFrame, job: str, groups: list[str], plan: Plan) -> Iterator[Row]:
    """A row for each animal and term. An animal without any has one row that says why."""
    group_of = {animal: plan.groups[animal] or groups[-1] for animal in plan.jobs[job]}
    group_of |= dict(zip(findings.animal, findings.group, strict=True))
    findings = findings.assign(side=_sides(findings))
    for animal in sorted(group_of, key=lambda animal: (groups.index(group_of[animal]), natural(animal))):
        own = findings[findings.animal == animal]
        graded = own[own.term != NOTHING_FOUND]
        terms = list(graded.groupby("term")) or [(NOTHING_FOUND if len(own) else NOT_EXAMINED, own)]
        for term, rows in terms:
            yield {
                **{"protocol": job, "group": group_of[animal], "animal": animal, "term": term},
                "grade": _worst(rows.grade),
                **{side: _worst(rows.grade[rows.side.isin([side, "both"])]) for side in SIDES},
                "stages": _joined(rows.stages.str.split(";").explode()),
                **{name: _joined(rows[name]) for name in ("comment", "who")},
            }


def _sides(findings: pd.DataFrame) -> pd.Series:
    """The side that the pathologist gave, or else the slide's."""
    return findings.side.where(findings.side != "", sides_of(findings, "sheet_side"))


def _worst(grades: pd.Series) -> str:
    return max(grades, key=["", *GRADES].index, default="")


def _joined(texts: pd.Series) -> str:
    return "; ".join(filter(None, texts.unique()))
