"""An input's calls as they stand after a person's corrections. Tables, exports and training read these."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cached_property

import pandas as pd

from gonadia.corrections.cells import unreviewed
from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.corrected_smear import CorrectedSmear
from gonadia.corrections.drawn_tubules import PARTLY_COUNTED
from gonadia.corrections.log import FINDING, OUTLINE, last_id
from gonadia.study.parquet import BATCH_ROWS
from gonadia.study.records import SlideInput, SmearInput, TubuleRecord
from gonadia.study.store import Input, Study
from gonadia.testis.markers import Marker
from gonadia.testis.staging import most_advanced


def corrected_image(
    study: Study, entry: Input, read_cells: Callable[[], pd.DataFrame] | None = None
) -> CorrectedImage:
    """Replay the audit trail of a smear or a slide. `read_cells` stands in for `study.cells`."""
    if isinstance(entry, SlideInput):
        return CorrectedSlide.of(study, entry, read_cells)
    assert isinstance(entry, SmearInput)
    return CorrectedSmear(study, entry)


class ReviewedSlide:
    """A slide's tubules, markers and cells as corrected. Each is worked out once, when it is first needed."""

    def __init__(self, study: Study, entry: SlideInput) -> None:
        self.study, self.entry = study, entry

    @cached_property
    def _state(self) -> CorrectedSlide:
        return CorrectedSlide.of(self.study, self.entry)

    @cached_property
    def tubules(self) -> list[TubuleRecord]:
        return tubules_of(self._state)

    @property
    def markers(self) -> list[Marker]:
        return [marker for _, marker in sorted(self._state.markers.items())]

    def cell_batches(self) -> Iterator[pd.DataFrame]:
        """Yield `study.cell_batches`, with the columns `model_type`, `reviewed`, `blind` and `drawn`.

        A cell that a person added has its place, outline, area, tubule and type, and no other measure. Its
        tubule is 0 if it lies in none. The model's cells that lie in none after a correction are left out.
        """
        if _changes_cells(self._state):
            cells = self._state.cells.table()
            batches = (cells[n : n + BATCH_ROWS] for n in range(0, max(len(cells), 1), BATCH_ROWS))
        else:
            batches = (unreviewed(batch) for batch in self.study.cell_batches(self.entry))
        for batch in batches:
            self.study.checkpoint()
            yield batch


def tubules_of(state: CorrectedSlide) -> list[TubuleRecord]:
    """The tubules by their numbers, with their cells counted anew where a correction moves any."""
    calls = [call for _, call in state.calls()]
    if not state.entry.has_nuclei or not _changes_cells(state):
        return calls
    counted = Counter(state.cells.table().groupby(["tubule", "type"]).size().to_dict())
    types = state.entry.cell_types
    for index, call in enumerate(calls):
        calls[index] = anew = with_counts(call, {name: counted[call.tubule, name] for name in types})
        if call.condition and anew.counts and anew.counts != call.counts:
            calls[index] = replace(anew, most_advanced=most_advanced(anew.counts, state.entry.protocol))
    return calls


def with_counts(call: TubuleRecord, counts: dict[str, int]) -> TubuleRecord:
    """An outline drawn where nobody looked for nuclei has unknown counts, not counts of zero."""
    is_unknown = PARTLY_COUNTED in call.flags and not any(counts.values())
    return replace(call, counts={} if is_unknown else counts)


def revision(study: Study, entry: Input) -> str:
    """A text that changes whenever the input's calls, markers or corrections do."""
    markers = [asdict(marker) for marker in study.markers(entry)]
    parts = [entry.run, entry.sha256, last_id(study, entry, without=FINDING), markers]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _changes_cells(state: CorrectedImage) -> bool:
    return any(kind == "cell" or field in ("stage", OUTLINE) for kind, _, field in state.latest)
