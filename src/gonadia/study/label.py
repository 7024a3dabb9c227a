"""The one model of a person's label, whether it comes from a file of annotations, a sheet or a review."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import shapely

_NONE: Mapping[str, str] = {}  # shared, since an import may hold a million labels


@dataclass(frozen=True, slots=True)
class Exported:
    """The id, class and area with which gonadia exported an object, as far as its file still has them."""

    id: str | None
    class_code: float | None
    area_um2: float | None


@dataclass(frozen=True, slots=True)
class Label:
    """What a person said about a smear, a tubule or a cell.

    A reader of annotations fills in `classes`, and an import works out `name` and `kind` from them. The
    audit trail logs each change of a label, and replaying it gives the labels back.
    """

    shape: shapely.Geometry | None = None  # in the image's pixels; None for the whole image
    name: str | None = None  # the stage or cell type; None for a bare outline
    is_drawn: bool = False  # `shape` is the object's outline, and does not just point at it
    blind: bool = True  # made without sight of the model's call
    readings: Mapping[str, str] = field(default_factory=lambda: _NONE)  # each reader's stage, by reader
    sighted_readers: frozenset[str] = frozenset()  # those of them who saw the model's call
    kind: str | None = None  # smear, tubule, cell or background, where the context does not say
    classes: Mapping[str, str] = field(default_factory=lambda: _NONE)  # as a file names them, by attribute
    is_box: bool = False  # `shape` is a bounding box
    exported: Exported | None = None


def consensus(stages: Iterable[str]) -> str:
    """The stage that most readers gave. In a tie it is the first reader's."""
    return Counter(stages).most_common(1)[0][0]
