"""Random samples of calls for blind reading. A sample is stored when it is first drawn."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypeVar

import shapely

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import WHOLE_IMAGE
from gonadia.study.records import StageCall
from gonadia.study.store import Row, Study
from gonadia.web.reader import key_of

Found = tuple[CorrectedImage, int, StageCall]  # a call, with its image and its number
AnyFound = TypeVar("AnyFound", bound=Found)


def counted_calls(states: Sequence[CorrectedImage]) -> list[Found]:
    """The calls that the tables count. Slides that are too coarse to stage by eye are left out."""
    return [
        (state, number, call)
        for state in states
        if state.entry.has_nuclei or not isinstance(state, CorrectedSlide)
        for number, call in state.calls()
        if not call.excluded
    ]


def shuffled(found: list[AnyFound], seed: int = 0) -> list[AnyFound]:
    """A random order that stays the same when other calls join or leave the list."""
    return sorted(
        found, key=lambda item: hashlib.sha256(f"{seed}:{key_of(item[0].entry)}:{item[1]}".encode()).digest()
    )


def blind_sample(
    study: Study, states: Sequence[CorrectedImage], job: str, size: int, seed: int
) -> tuple[list[tuple[CorrectedImage, int]], Row]:
    """Every counted call is as likely to be drawn, whatever the model or any person made of it.

    Returns the members, and facts about the draw. Members that have left the study count as `lost`.
    """
    query = "SELECT * FROM blind_samples WHERE job = ? AND size = ? AND seed = ? ORDER BY place"
    if not study.db.get(query, job, size, seed):
        _draw(study, states, job, size, seed)
    rows = study.db.get(query, job, size, seed)
    by_id = {state.entry.id: state for state in states}
    found = [(state, _number(state, row)) for row in rows if (state := by_id.get(row["input"]))]
    members = list(dict.fromkeys((state, number) for state, number in found if number is not None))
    about: Row = rows[0] if rows else {"population": 0, "drawn": ""}
    return members, {"total": about["population"], "drawn": about["drawn"], "lost": len(rows) - len(members)}


def _draw(study: Study, states: Sequence[CorrectedImage], job: str, size: int, seed: int) -> None:
    found, now = shuffled(counted_calls(states), seed), datetime.now(UTC).isoformat(timespec="seconds")
    sample = {"job": job, "size": size, "seed": seed, "population": len(found), "drawn": now}
    with study.db.transaction():
        for place, (state, _, call) in enumerate(found[:size]):
            point = {name: getattr(call, name, None) for name in ("x_px", "y_px")}
            study.db.put("blind_samples", sample | point | {"place": place, "input": state.entry.id})


def _number(state: CorrectedImage, row: Row) -> int | None:
    """The present number of a member. A tubule is found by its place, since an analysis renumbers them."""
    if not isinstance(state, CorrectedSlide):
        return WHOLE_IMAGE
    return state.tubules.holding(shapely.Point(row["x_px"], row["y_px"]))
