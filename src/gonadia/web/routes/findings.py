"""What a pathologist needs: the findings so far, their terms, and the tubules to look at first.

A finding is recorded like any other change, through `trail.correct`.
"""

from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Response

from gonadia.analysis.candidates import KINDS
from gonadia.corrections import findings
from gonadia.corrections.log import FINDING
from gonadia.corrections.reviewed import ReviewedSlide
from gonadia.outputs.slide_exports import slide_rows
from gonadia.outputs.tables import build_tables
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
        states = {own.entry.file: own for own in app.slides(job) if own.entry.has_nuclei}
        if not states:
            raise HTTPException(404, "The study has no such slides.")
        results = build_tables(study, [slide_rows(ReviewedSlide(study, entry)) for entry in study.slides()])
        found = results.candidates  # as `candidates.csv` will be, even before that table is written
        files = [file for file, state in states.items() if image in ("", key_of(state.entry))]
        found = found[found.file.isin(files) & found.kind.isin([kind] if kind else KINDS)]
        worst, cards = found.drop_duplicates(["file", "tubule"]), []
        for row in worst[offset:][:CANDIDATE_PAGE].to_dict("records"):
            own = found[(found.file == row["file"]) & (found.tubule == row["tubule"])]
            card = call_card(states[row["file"]], row["tubule"], reader)
            card["control"] = call_card(states[row["control_file"]], row["control_tubule"], reader)
            cards.append(card | {"reasons": own[["kind", "reason"]].to_numpy().tolist()})
    page = {"total": len(worst), "page": CANDIDATE_PAGE, "cards": cards}
    return reply(page | {"control": results.plan.control, "kinds": KINDS})
