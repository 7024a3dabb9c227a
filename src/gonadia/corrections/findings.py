"""A pathologist's findings on a slide. Each one is recorded and withdrawn as a row of the audit trail."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import pandas as pd
import shapely

from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import FINDING, Correction
from gonadia.corrections.steps import Step, record
from gonadia.errors import GonadiaError
from gonadia.study.records import SlideInput
from gonadia.study.store import Row, Study

GRADES = ["minimal", "mild", "moderate", "marked", "severe"]
SIDES = ["left", "right", "both"]
NOTHING_FOUND = "nothing found"  # the term for a slide that was examined and has no finding
INHAND_TERMS = [
    "tubular degeneration",
    "tubular atrophy",
    "germ cell degeneration",
    "germ cell depletion",
    "germ cell exfoliation",
    "spermatid retention",
    "multinucleated giant cells",
    "tubular vacuolation",
    "tubular dilation",
    "Leydig cell atrophy",
    "Leydig cell hyperplasia",
]
COLUMNS = ["file", "tubule", "term", "grade", "side", "stages", "comment", "who", "when", "blind"]


@dataclass(frozen=True)
class Finding:
    """What a pathologist saw. An empty `side` means that they did not say which testis it is.

    A finding on one tubule has `place_px`, a point within it, because a new analysis numbers tubules anew.
    """

    term: str
    grade: str = ""
    side: str = ""
    stages: list[str] = field(default_factory=list)
    comment: str = ""
    place_px: list[float] | None = None


def finding_terms(study: Study) -> list[str]:
    """The terms from which a pathologist chooses."""
    return study.setting("finding terms", INHAND_TERMS)


def set_finding_terms(study: Study, terms: Sequence[str]) -> None:
    """Change the list. The findings that are recorded keep their terms."""
    in_use = {term.casefold(): term for term in findings_table(study).term}
    tidied = (" ".join(term.split()) for term in terms)
    # A term that differs only in its capitals would split one row of the incidence table in two.
    spelled = {term.casefold(): in_use.get(term.casefold(), term) for term in tidied}
    new = [term for term in spelled.values() if term.casefold() not in ("", NOTHING_FOUND)]
    if not new:
        raise GonadiaError("The list needs at least one term.")
    with study.db.transaction():
        if new != finding_terms(study):
            study.history.changed("study", "finding terms", "; ".join(finding_terms(study)), "; ".join(new))
        study.set_setting("finding terms", new)


def record_finding(study: Study, step: Step, slide: SlideInput, finding: Finding) -> list[Correction]:
    """Record a finding in place of what the same person said before about that term, place and side.

    "Nothing found" takes the place of all their findings on that side, and any finding takes its place.
    One person's finding never replaces another's. Returns the rows of those that were replaced.
    """
    _check(finding, slide, finding_terms(study))
    state = step.slide(slide)
    own = (row for row in standing_findings(state) if row.who == step.who)
    replaced = [row for row in own if _replaces(state, finding, Finding(**row.new))]
    for row in replaced:
        step.withdraw_finding(slide, row.number)
    step.add_finding(slide, asdict(finding))
    return replaced


def take_over_findings(study: Study, slide: SlideInput) -> None:
    """Give a new slide the findings that its picture has under another protocol. They describe the tissue."""
    others = [own for own in study.all_inputs() if own.job != slide.job and own.scene == slide.scene]
    same = [own for own in others if own.pixels == slide.pixels or own.had_file(slide.sha256)]
    if isinstance(last := max(same, key=lambda own: own.id, default=None), SlideInput):
        for row in standing_findings(CorrectedSlide.of(study, last)):
            why = f"Taken over from the analysis as {last.job}."
            with record(study, who=row.who, why=why, blind=row.blind) as step:
                step.made = row.made
                step.add_finding(slide, row.new)


def standing_findings(state: CorrectedSlide) -> list[Correction]:
    """The rows of the findings that are in force. `new` holds the fields of a `Finding`."""
    return [row for row in state.latest.values() if row.kind == FINDING and row.new]


def described_finding(state: CorrectedSlide, row: Correction) -> Row:
    """`tubule` is None for a finding on the whole slide, and for one whose tubule is no longer there."""
    signature = {"who": row.who, "when": row.made, "blind": row.blind}
    return row.new | signature | {"tubule": _tubule_of(state, Finding(**row.new))}


def findings_table(study: Study) -> pd.DataFrame:
    """A row per finding on the slides that are in the results. `stages` are joined by semicolons.

    A slide has been examined if it has a row. If nothing was found, its term is `NOTHING_FOUND`, with no
    grade. A term can have several rows on one slide: for each side, each tubule and each person.
    """
    query = "SELECT DISTINCT input FROM corrections WHERE kind = ?"
    examined = {row["input"] for row in study.db.get(query, FINDING)}
    states = (CorrectedSlide.of(study, slide) for slide in study.slides() if slide.id in examined)
    rows = [
        described_finding(state, row) | {"file": state.entry.file, "stages": ";".join(row.new["stages"])}
        for state in states
        for row in standing_findings(state)
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"tubule": "Int64", "blind": bool})


def _check(finding: Finding, slide: SlideInput, terms: list[str]) -> None:
    if finding.term == NOTHING_FOUND:
        if finding.grade or finding.stages or finding.place_px:
            raise GonadiaError(f'"{NOTHING_FOUND}" is said of a whole slide, with no grade and no stages.')
    elif finding.term not in terms:
        raise GonadiaError(f'"{finding.term}" is not in the list of terms. Add it to the list first.')
    elif finding.grade not in GRADES:
        raise GonadiaError(f"A finding needs a grade: {', '.join(GRADES)}.")
    if finding.side not in ("", *SIDES):
        raise GonadiaError(f'"{finding.side}" is no side. Choose from {", ".join(SIDES)}.')
    for stage in set(finding.stages) - set(slide.stages):
        raise GonadiaError(f'{slide.file}: "{stage}" is no stage. Choose from {", ".join(slide.stages)}.')


def _replaces(state: CorrectedSlide, new: Finding, old: Finding) -> bool:
    is_of_other_side = old.side not in ("", new.side) and (old.side, old.term) != ("both", NOTHING_FOUND)
    if new.side in ("left", "right") and is_of_other_side:  # what was said of the other testis still holds
        return False
    if NOTHING_FOUND in (new.term, old.term):
        return True
    tubule = _tubule_of(state, new)
    is_same_place = new.place_px == old.place_px or (tubule is not None and tubule == _tubule_of(state, old))
    return new.term == old.term and is_same_place


def _tubule_of(state: CorrectedSlide, finding: Finding) -> int | None:
    return state.tubules.holding(shapely.Point(finding.place_px)) if finding.place_px else None
