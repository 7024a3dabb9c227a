"""The method that made a result. Whether a result is out of date is always a comparison of two methods.

| Question | Answer |
|---|---|
| Would an image get the same calls again? | If the methods are equal |
| May the results of two images be compared? | If their `shared` parts are equal |
| Must an image of the daily command be analysed again? | If the lab `has_chosen_otherwise` |
"""

import hashlib
import json
from dataclasses import astuple, dataclass, replace

from gonadia import __version__
from gonadia.models.folder import PROTOCOL
from gonadia.study.store import Row, Study


@dataclass(frozen=True)
class Method:
    """All that decides an image's calls, apart from its pixels."""

    version: str  # of gonadia
    model: tuple[tuple[str, str], ...]  # the checksum of each of its files
    scales: str  # the pixel sizes at which its networks work
    stages: int | None = None  # of a smear
    um_per_px: float | None = None  # if it was given for a slide
    nuclear_channel: str | None = None  # the same

    @classmethod
    def of(cls, version: str, card: Row, settings: Row) -> "Method":
        given = (settings.get(name) for name in ("stages", "um_per_px", "nuclear_channel"))
        scales = json.dumps(card["um_per_px"], sort_keys=True)
        return cls(version, tuple(sorted(card["sha256"].items())), scales, *given)

    @property
    def settings(self) -> Row:
        """As a run stores them."""
        of_slide = {"um_per_px": self.um_per_px, "nuclear_channel": self.nuclear_channel}
        return {"stages": self.stages} if self.stages else of_slide

    @property
    def shared(self) -> "Method":
        """The method without what differs from slide to slide."""
        return replace(self, um_per_px=None, nuclear_channel=None)

    @property
    def fingerprint(self) -> str:
        """A checksum of the method. The ids in a slide's QuPath files hold its first digits."""
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()

    def has_chosen_otherwise(self, before: "Method", with_lab_model: bool) -> bool:
        """Whether this differs from `before` by the lab's choice. A new release and its models are none."""
        files, files_before = dict(self.model), dict(before.model)
        # A new release may write the same protocol with other fields.
        has_other_protocol = files.pop(PROTOCOL, None) != files_before.pop(PROTOCOL, None)
        return (
            self.settings != before.settings
            or (with_lab_model and files != files_before)
            or (has_other_protocol and self.version == before.version)
        )


def methods(study: Study) -> dict[int, Method]:
    """The method of each run, by its number."""
    return {run["id"]: Method.of(run["version"], run["card"], run["settings"]) for run in study.runs()}


def outdated_runs(study: Study) -> set[int]:
    """The runs whose results cannot be compared with those that a new image of their job would get."""
    jobs, used = dict(study.db.execute("SELECT id, job FROM runs ORDER BY id")), methods(study)
    current = {job: replace(used[run].shared, version=__version__) for run, job in jobs.items()}
    return {run for run, job in jobs.items() if used[run].shared != current[job]}
