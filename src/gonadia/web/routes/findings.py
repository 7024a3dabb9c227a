"""What a pathologist needs: the findings so far, their terms, and the tubules to look at first.

A finding is recorded like any other change, through `trail.correct`.
"""

from typing import Annotated

import pandas as pd
from fastapi import APIRouter, Body, Response

from gonadia.analysis.candidates import COLUMNS, KINDS, candidate_tubules
from gonadia.corrections import findings
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import FINDING
from gonadia.corrections.reviewed import tubules_of
from gonadia.outputs.call_rows import tubule_row
from gonadia.study.animals import animal_groups
from gonadia.study.design import control_of
from gonadia.study.store import Study
from gonadia.web.cards import call_card, identity
from gonadia.web.intake import Text
from gonadia.web.reader import key_of
from gonadia.web.routes.context import App, Offset, Person, Sighted, reply

router = APIRouter(prefix="/api")
CANDIDATE_PAGE = 12


@router.get("/findings")
def recorded(app: App, reader: Person) -> Response:
    with app.open() as study:
        rows = [
            findings.described_finding(state, row) | identity(state, FINDING, row.number, reader)
            for state in app.slides()
            for row in findings.standing_findings(state)
            if reader.may_see(row)
        ]
        choices = {"terms": findings.finding_terms(study), "grades": findings.GRADES, "sides": findings.SIDES}
    rows.sort(key=lambda row: row["image"])  # the order of the files would give away their names
    return reply(choices | {"nothing_found": findings.NOTHING_FOUND, "rows": rows})


@router.post("/findings/terms")
def set_terms(app: App, reader: Person, terms: Annotated[list[Text], Body(embed=True)]) -> None:
    with app.open() as study:
        study.history.who = reader.who
        findings.set_finding_terms(study, terms)


@router.get("/candidates")
def candidates(
    app: App, reader: Sighted, job: str, image: str = "", kind: str = "", offset: Offset = 0
) -> Response:
    """The tubules that differ most from the controls, each with its reasons and a control tubule."""
    with app.open() as study:
        slides, duplicates = (own for own in app.slides(job) if own.entry.has_nuclei), study.duplicates()
        states = {own.entry.file: own for own in slides if own.entry.id not in duplicates}
        control = control_of(study, animal_groups(study).values())
        found = _ranked(study, list(states.values()), control)
        files = [file for file, state in states.items() if image in ("", key_of(state.entry))]
        found = found[found.file.isin(files) & found.kind.isin([kind] if kind else KINDS)]
        worst, cards = found.drop_duplicates(["file", "tubule"]), []
        for row in worst[offset:][:CANDIDATE_PAGE].to_dict("records"):
            own = found[(found.file == row["file"]) & (found.tubule == row["tubule"])]
            card = call_card(states[row["file"]], row["tubule"], reader)
            card["control"] = call_card(states[row["control_file"]], row["control_tubule"], reader)
            cards.append(card | {"reasons": own[["kind", "reason"]].to_numpy().tolist()})
    page = {"total": len(worst), "page": CANDIDATE_PAGE, "cards": cards}
    return reply(page | {"control": control, "kinds": KINDS})


def _ranked(study: Study, states: list[CorrectedSlide], control: str | None) -> pd.DataFrame:
    """`candidates.csv` as it will be, even before that table is written."""
    samples, groups, rows = study.samples(), animal_groups(study), []
    for state in states:
        slide, sample = state.entry, samples.get(state.entry.id)
        about = {"file": slide.file, "protocol": slide.job, "held_back": slide.is_held_back or None}
        about["group"] = groups[sample.animal] if sample else None
        rows += [about | tubule_row(call, slide.um_per_px) for call in tubules_of(state)]
    protocols = {state.entry.job: state.entry.protocol for state in states}
    return (
        candidate_tubules(pd.DataFrame(rows), protocols, control) if rows else pd.DataFrame(columns=COLUMNS)
    )
