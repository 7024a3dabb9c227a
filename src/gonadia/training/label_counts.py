"""Count the labels of each kind, and say how many more it takes to learn from them."""

from collections.abc import Sequence

MIN_PER_STAGE = 3
MIN_CELLS = 20
MIN_OUTLINES = 3


class LabelCounts:
    """The numbers of usable `stages`, `cells` and `outlines`. A number is 0 if there are too few labels.

    `staged` has each stage label. `outlines` is None where outlines cannot be learned.
    """

    def __init__(
        self, staged: Sequence[str], stages: Sequence[str], cells: int = 0, outlines: int | None = None
    ) -> None:
        counts, missing = {stage: staged.count(stage) for stage in stages}, {}
        short = [f"{MIN_PER_STAGE - n} more for {stage}" for stage, n in counts.items() if n < MIN_PER_STAGE]
        if short:
            missing["stages"] = f"each stage needs {MIN_PER_STAGE} labels: {', '.join(short)}"
        if cells < MIN_CELLS:
            missing["cell types"] = f"cell types need {MIN_CELLS} labelled cells: {MIN_CELLS - cells} more"
        if outlines is not None and outlines < MIN_OUTLINES:
            more = MIN_OUTLINES - outlines
            missing["outlines"] = f"outlines need {MIN_OUTLINES} drawn tubules: {more} more"
        given = {"stages": sum(counts.values()), "cell types": cells, "outlines": outlines or 0}
        self.stages, self.cells, self.outlines = (0 if kind in missing else n for kind, n in given.items())
        self.missing = missing  # by kind, how many more are needed
        self.begun = {kind: needs for kind, needs in missing.items() if given[kind]}

    def __bool__(self) -> bool:
        return bool(self.stages or self.cells or self.outlines)
