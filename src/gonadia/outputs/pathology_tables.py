"""A pathologist's findings by animal and by group. The worst grade of an animal counts."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from gonadia.analysis.comparisons import compare
from gonadia.analysis.measures import SIDES, Endpoint, sides_of
from gonadia.analysis.plan import Members, Plan
from gonadia.corrections.findings import GRADES, NOTHING_FOUND
from gonadia.study.store import Row

EITHER, NOT_EXAMINED = "either", "not examined"


def graded(findings: pd.DataFrame, job: str) -> Iterator[Endpoint]:
    """For each term and side, each examined animal's grade from 0 to 5.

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
            yield Endpoint(f"{job} {term}", "diagnosis", grades, job, type=term, side=testis)


def incidence_of(grades: Endpoint) -> Endpoint:
    return replace(grades, values=100.0 * (grades.values > 0))


def incidence_rows(grades: Endpoint, members: Members, plan: Plan) -> Iterator[Row]:
    """A row for each group. The trends are over the control and the doses together."""
    tests, of_grades = ({r.group: r for r in compare([own], plan)} for own in (incidence_of(grades), grades))
    for group, animals in members.items():
        own = grades.values.filter(animals)
        yield {
            **{"protocol": grades.job, "term": grades.type, "side": grades.side or EITHER, "group": group},
            **{"n_examined": len(own), "n_affected": (own > 0).sum()},
            **{grade: (own == level).sum() for level, grade in enumerate(GRADES, 1)},
            **{name: getattr(tests.get(group), name, None) for name in ("p_adjusted", "p_trend")},
            "p_trend_grade": getattr(of_grades.get(group), "p_trend", None),
        }


def listing_rows(findings: pd.DataFrame, job: str, members: Members) -> Iterator[Row]:
    """A row for each animal and term. An animal without any has one row that says why."""
    findings = findings.assign(side=_sides(findings))
    for group, animal in ((group, animal) for group, animals in members.items() for animal in animals):
        own = findings[findings.animal == animal]
        terms = list(own[own.term != NOTHING_FOUND].groupby("term"))
        for term, rows in terms or [(NOTHING_FOUND if len(own) else NOT_EXAMINED, own)]:
            grades = {"grade": rows.grade} | {s: rows.grade[rows.side.isin([s, "both"])] for s in SIDES}
            yield {
                **{"protocol": job, "group": group, "animal": animal, "term": term},
                **{name: max(given, key=["", *GRADES].index, default="") for name, given in grades.items()},
                "stages": _joined(rows.stages.str.split(";").explode()),
                **{name: _joined(rows[name]) for name in ("comment", "who")},
            }


def _sides(findings: pd.DataFrame) -> pd.Series:
    """The side that the pathologist gave, or else the slide's."""
    return findings.side.where(findings.side != "", sides_of(findings, "sheet_side"))


def _joined(texts: pd.Series) -> str:
    return "; ".join(filter(None, texts.unique()))
