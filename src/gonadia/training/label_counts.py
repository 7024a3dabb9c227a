"""Count the labels of each kind, and say how many more it takes to learn from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gonadia.labels.model import LabelledImage

MIN_PER_STAGE = 3
MIN_CELLS = 20
MIN_OUTLINES = 3


@dataclass(frozen=True)
class LabelCounts:
    """The usable labels of each kind. A count is 0 if there are too few, and `missing` says how many more."""

    stages: int
    cells: int
    outlines: int
    missing: dict[str, str]
    begun: list[str]  # what has labels, but too few

    def __bool__(self) -> bool:
        return bool(self.stages or self.cells or self.outlines)


def count_labels(
    staged: Sequence[str], stages: Sequence[str], cells: int, outlines: int | None
) -> LabelCounts:
    """Count labels. `staged` has each stage label. `outlines` is None if outlines cannot be used."""
    counts, missing = Counter(staged), {}
    if short := [f"{MIN_PER_STAGE - counts[s]} more for {s}" for s in stages if counts[s] < MIN_PER_STAGE]:
        missing["stages"] = f"each stage needs {MIN_PER_STAGE} labels: {', '.join(short)}"
    if cells < MIN_CELLS:
        missing["cell types"] = f"cell types need {MIN_CELLS} labelled cells: {MIN_CELLS - cells} more"
    if outlines is not None and outlines < MIN_OUTLINES:
        missing["outlines"] = f"outlines need {MIN_OUTLINES} drawn tubules: {MIN_OUTLINES - outlines} more"
    given = {"stages": sum(counts[stage] for stage in stages), "cell types": cells, "outlines": outlines or 0}
    usable = {name: 0 if name in missing else n for name, n in given.items()}
    begun = [name for name in missing if given[name]]
    return LabelCounts(usable["stages"], usable["cell types"], usable["outlines"], missing, begun)


def count_labels_in(
    images: Sequence[LabelledImage], stages: Sequence[str], deep: bool, smear: bool
) -> LabelCounts:
    """Count the labels in `images`. Only deep training uses untyped cells and the outlines of tubules."""
    staged = [label.name or "" for image in images for label in image.stages.named]
    cells = sum(len(image.cells.labels if deep else image.cells.named) for image in images)
    outlines = sum(len(image.stages.drawn) for image in images) if deep and not smear else None
    return count_labels(staged, stages, cells, outlines)
