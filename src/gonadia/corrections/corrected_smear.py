"""A smear's call with a person's corrections applied."""

from typing import Any

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.log import WHOLE_IMAGE, Correction, Kind, with_stage
from gonadia.study.records import SmearInput, SmearRecord
from gonadia.study.store import Study


class CorrectedSmear(CorrectedImage):
    """Only a smear's stage can be corrected."""

    entry: SmearInput

    def __init__(self, study: Study, entry: SmearInput) -> None:
        self.call = study.smear_call(entry)
        super().__init__(study, entry)

    def calls(self) -> list[tuple[int, SmearRecord]]:
        return [(WHOLE_IMAGE, self.call)]

    def stage_call(self, number: int) -> SmearRecord:
        return self.call

    def has(self, kind: Kind, number: int) -> bool:
        return (kind, number) == (self.entry.staged_object, WHOLE_IMAGE)

    def value(self, kind: Kind, number: int, field: str) -> Any:
        return self.call.stage

    def _apply(self, row: Correction, number: int) -> None:
        self.call = with_stage(self.call, row)

    def _find_again(self, row: Correction) -> int:
        return WHOLE_IMAGE
