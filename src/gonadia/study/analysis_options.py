"""What a study keeps about its statistics and figures: baseline, primary endpoints and references."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.options import PathLike
from gonadia.sheets.reference import read_reference
from gonadia.study.store import Study
from gonadia.testis.protocol import Protocol, Reference


@dataclass(frozen=True)
class AnalysisOptions:
    """None leaves what the study has, and an empty value takes it away. `reference` is a sheet's path."""

    baseline: str | None = None
    primary: list[str] | None = None
    reference: str | None = None

    @classmethod
    def given(
        cls, baseline: str | None, primary: Sequence[str] | None, reference: PathLike | None = None
    ) -> "AnalysisOptions":
        names = [primary] if isinstance(primary, str) else primary
        return cls(
            None if baseline is None else baseline.strip(),
            None if names is None else [name.strip() for name in names if name.strip()],
            None if reference is None else os.fspath(reference),
        )

    def store(self, study: Study) -> None:
        if self.baseline is not None:
            study.set_setting("baseline", self.baseline)
        if self.primary is not None:
            study.set_setting("primary", self.primary)
        if self.reference:
            added = _by_protocol(study, self.reference)
            study.set_setting("references", study.setting("references", {}) | added)
        elif self.reference is not None:
            study.set_setting("references", {})


def reference_of(study: Study, protocol: Protocol) -> Reference | None:
    """The stage frequencies that the user gave for this protocol, or else its own."""
    given = study.setting("references", {}).get(protocol.name)
    return Reference(**given) if given else protocol.reference


def _by_protocol(study: Study, path: str) -> dict[str, dict[str, object]]:
    """The sheet's frequencies, for each of the study's protocols that has all of its stages."""
    reference, fitting = read_reference(Path(path)), {}
    protocols = {slide.job: slide.protocol for slide in study.slides()}
    for job, protocol in protocols.items():
        stages = {_plain(stage): stage for stage in protocol.stages}
        if all(_plain(stage) in stages for stage in reference.percent):
            percents = {stages[_plain(stage)]: percent for stage, percent in reference.percent.items()}
            fitting[job] = Reference(source=reference.source, percent=percents).model_dump()
    if not fitting:
        known = "; ".join(f"{job} has {', '.join(scheme.stages)}" for job, scheme in protocols.items())
        raise GonadiaError(f"{path}: its stages are not those of this study: {known or 'it has no slides'}")
    return fitting


def _plain(stage: str) -> str:
    """Papers print a range with a dash, which is typed as a hyphen."""
    return re.sub(r"\W+", "-", stage.casefold())
