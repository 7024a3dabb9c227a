"""An input's calls as they stand after a person's corrections. Tables, exports and training read these."""

import hashlib
import json
from collections import Counter
from dataclasses import asdict

import pandas as pd

from gonadia.corrections.cells import unreviewed
from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.log import OUTLINE, last_id
from gonadia.study.store import Input, Row, Study
from gonadia.testis.markers import Marker


def reviewed_calls(study: Study, entry: Input) -> list[Row]:
    """The rows of `study.calls` as corrected, by tubule number, with these further keys.

    `stage` is the person's or else the model's. `reviewed`: a person set or confirmed it. `blind`: they did
    so without sight of the model's call. `readings`: each person's last `stage` and `blind`, by name.
    `drawn`: a person drew or confirmed the outline. `counts` is empty where nuclei were never looked for.
    """
    return calls_of(CorrectedImage.of(study, entry))


def calls_of(state: CorrectedImage) -> list[Row]:
    """`reviewed_calls`, for a caller that keeps the state."""
    entry = state.entry
    calls = [state.tubules.call(number) for number in state.tubules.numbers()]
    if entry.job == "smear" or not entry.facts["has_nuclei"] or not _changes_cells(state):
        return calls
    counted = Counter(state.cells.table().groupby(["tubule", "type"]).size().to_dict())
    types = state.model.protocol.types
    return [with_counts(call, {name: counted[call["tubule"], name] for name in types}) for call in calls]


def with_counts(call: Row, counts: dict[str, int]) -> Row:
    """An outline drawn where nobody looked for nuclei has no counts, which is not a count of none."""
    is_unknown = "partly-counted" in call["flags"] and not any(counts.values())
    return call | {"counts": {} if is_unknown else counts}


def reviewed_cells(study: Study, entry: Input) -> pd.DataFrame:
    """`study.cells` as corrected, by cell number, then `model_type`, `reviewed`, `blind` and `drawn`.

    A cell that a person added has its place, outline, area, tubule and type, and no other measure. Its tubule
    is 0 if it lies in none. The model's cells that lie in none after a correction are left out.
    """
    if entry.job == "smear" or not last_id(study, entry):
        return unreviewed(study.cells(entry))
    return CorrectedImage.of(study, entry).cells.table()


def reviewed_markers(study: Study, entry: Input) -> list[Marker]:
    """`study.markers` with the thresholds that a person set."""
    if not last_id(study, entry):
        return study.markers(entry)
    return [marker for _, marker in sorted(CorrectedImage.of(study, entry).markers.items())]


def revision(study: Study, entry: Input) -> str:
    """A text that changes whenever the input's calls, markers or corrections do."""
    parts = [entry.run, entry.sha256, last_id(study, entry), [asdict(m) for m in study.markers(entry)]]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _changes_cells(state: CorrectedImage) -> bool:
    return any(kind == "cell" or field in ("stage", OUTLINE) for kind, _, field in state.latest)
