"""The options of an import, and what became of its annotations."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Importing:
    """The options, as `api.import_annotations` describes them."""

    classes: Mapping[str, str]
    image: str | None = None
    who: str | None = None
    why: str = ""
    complete: bool = False
    confirm: bool = False
    corrected: bool = False


@dataclass
class Imported:
    """What became of the annotations. `unknown` counts objects by their class, and `left_out` by cause."""

    rows: list[tuple[str, str, int, int, int]] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    unread_names: Counter[str] = field(default_factory=Counter)  # of objects; these say no stage or type
    deleted: Counter[str] = field(default_factory=Counter)  # the study's tubules and cells, by kind
    known: list[str] = field(default_factory=list)  # the classes that the study has
    without_image: list[str] = field(default_factory=list)  # names that match no image of the study
    skipped: list[str] = field(default_factory=list)  # files in a folder that are no annotations
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def table(self) -> pd.DataFrame:
        """Return a table with a row for each file of annotations and each of its images."""
        return pd.DataFrame(self.rows, columns=["annotations", "file", "objects", "changes", "left_out"])

    def add(self, other: "Imported") -> None:
        """Add up the lists and the counts. A count of 0 is dropped."""
        for name in ("rows", "unknown", "left_out", "unread_names", "deleted", "without_image"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
