"""Analyse one photograph of a smear."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from gonadia.drawing.smear_overlays import cell_overlay
from gonadia.library.arguments import naming_arguments
from gonadia.library.display import as_html
from gonadia.library.given_image import GivenImage
from gonadia.library.given_model import smear_model
from gonadia.models.folder import Model
from gonadia.options import PathLike, check_stages
from gonadia.smear.analysis import SmearAnalysis, analyse_photo
from gonadia.smear.cells import CELL_TYPES
from gonadia.study.records import ImageFacts, geometry_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class SmearResult:
    """The stage of one photograph, and its cells."""

    file: str
    facts: ImageFacts
    analysis: SmearAnalysis

    @property
    def stage(self) -> str:
        """`diestrus`, `proestrus`, `estrus`, with four stages `metestrus`, or else `unscorable`."""
        return self.analysis.call.stage

    @property
    def probabilities(self) -> dict[str, float]:
        """The probability of each stage. It is empty for an unscorable photograph."""
        return self.analysis.call.probabilities

    @property
    def flags(self) -> list[str]:
        """The reasons to doubt the stage, or why there is none."""
        return self.analysis.call.flags

    @property
    def counts(self) -> dict[str, int]:
        """The number of cells of each type. It is empty if the picture is blurred, too small or no smear."""
        counts = self.analysis.field.counts.tolist()
        return dict(zip(CELL_TYPES, counts, strict=True)) if self.analysis.is_counted else {}

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row per counted cell: `x_px`, `y_px`, `width_px`, `type` and `confidence`."""
        return self.analysis.cell_table()

    @property
    def summary(self) -> str:
        return self.stage + (f" ({', '.join(self.flags)})" if self.flags else "")

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the cells over the photograph, on axes that count its pixels.

        Args:
            ax: Matplotlib's axes to draw on; by default those of a new figure.
        """
        from gonadia.library.plots import plot_smear  # Matplotlib is slow to load

        return plot_smear(self.analysis, self.cells, self.summary, ax)

    def __repr__(self) -> str:
        return f"<SmearResult {self.file}: {self.summary}>"

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self.probabilities.items(), columns=["stage", "probability"]).round(3)
        return as_html(
            f"{self.file}:", [self.summary], cell_overlay(self.analysis, self.facts.um_per_px), table
        )


def analyse_smear(
    image: Any,
    *,
    stages: int = 3,
    channel_names: Sequence[str] | None = None,
    channel_axis: int | None = None,
    scene: int | None = None,
    model: PathLike | Model | None = None,
    device: str = "cpu",
) -> SmearResult:
    """Find the cells in one photograph of a vaginal smear, and read its stage. Nothing is written.

    Args:
        image: An array in colour or grey, or a path. Its zoom need not be known.
        stages: 3, or 4 to add metestrus.
        channel_names: `"BGR"` for an array from OpenCV; by default RGB.
        channel_axis: The axis of an array that holds its colours; by default the shortest.
        scene: Which scene to read from a file that has several, counted from 1.
        model: A model folder to use in place of the shipped one.
        device: `"cpu"`, `"gpu"`, `"cuda[:N]"`, `"directml[:N]"` or `"coreml"`.

    Returns:
        Its `stage`, `probabilities`, `flags`, `counts` and `cells`.

    Examples:
        >>> gonadia.analyse_smear(rgb).stage
    """
    with naming_arguments():
        check_stages(stages)
        loaded = smear_model(model, device)
    given = GivenImage(image, True, channel_axis, channel_names, scene)
    with given.open() as opened:
        facts = ImageFacts(**geometry_of(opened.info), um_per_px=opened.info.um_per_px)
        return SmearResult(given.file, facts, analyse_photo(opened, loaded, stages or 3))
