"""What the page shows of the review: who looked at how many calls, and what they set aside."""

import pandas as pd

from gonadia.corrections.log import FINDING, OUTLINE
from gonadia.outputs.results import Tables
from gonadia.report.quality_section import ROWS_LISTED
from gonadia.study.records import SlideInput, SmearInput
from gonadia.study.store import Row

_OBJECT = ["file", "object_now"]


def review_section(tables: Tables) -> Row:
    log, calls = tables["corrections"], []
    for name in ("smears", "tubules"):
        if len(table := tables.get(name, pd.DataFrame())):
            changed = table.stage != table.model_stage
            counts = len(table), table.reviewed.sum(), changed.sum(), table.needs_review.sum()
            calls.append((name, *map(int, counts)))
    in_force = log[log.status.isin(["applied", "superseded"]) & log.undoes.isna() & (log.field != FINDING)]
    # A call that was changed and then confirmed is corrected. One that was changed back is confirmed.
    original = in_force.groupby([*_OBJECT, "field"]).old.transform("first")
    standing = in_force.assign(is_changed=(in_force.new != original) & (in_force.action != "read"))
    standing = standing[standing.status == "applied"]
    unmatched, exclusions = log[log.status == "unmatched"], _exclusions(standing)
    return {
        "calls": calls,
        "people": [_person(str(who), rows) for who, rows in standing.groupby("who")],
        "n_standing": _count_objects(standing[standing.action != "read"]),
        "exclusions": exclusions[:ROWS_LISTED].to_dict("records"),
        "n_exclusions": len(exclusions),
        "unmatched": unmatched[:ROWS_LISTED].to_dict("records"),
        "n_unmatched": len(unmatched),
    }


def _person(who: str, rows: pd.DataFrame) -> Row:
    changed = _count_objects(rows[rows.is_changed])
    return {
        "who": who,
        "first": rows.when.min()[:10],
        "last": rows.when.max()[:10],
        "confirmed": _count_objects(rows[rows.action != "read"]) - changed,
        "changed": changed,
        "blind": _count_objects(rows[rows.blind]),
    }


def _count_objects(rows: pd.DataFrame) -> int:
    """One correction may take several rows: an added cell has one for its outline and one for its type."""
    return len(rows.drop_duplicates(_OBJECT))


def _exclusions(standing: pd.DataFrame) -> pd.DataFrame:
    """The smears and tubules that a person took out of the results. A merged tubule lives on."""
    outlines = standing[(standing.field == OUTLINE) & standing.object_now.str.startswith("tubule")]
    redrawing = outlines.step[outlines.action != "delete"]
    no_stage = standing.new.isin([SmearInput.no_stage, SlideInput.no_stage])
    changed = standing[standing.is_changed]
    parts = [
        changed[(changed.field == "excluded") & (changed.new == "true")].assign(fate="excluded"),
        outlines[outlines.is_changed & ~outlines.step.isin(redrawing)].assign(fate="deleted"),
        changed[(changed.field == "stage") & no_stage[changed.index]].assign(fate=lambda rows: rows.new),
    ]
    return pd.concat(parts).sort_index()
