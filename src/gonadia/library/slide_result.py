"""What the analysis of one image of testis gives: tables, label images, a plot and exports."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from gonadia.annotations import qupath
from gonadia.corrections.cells import unreviewed
from gonadia.drawing.picture import SHIFT, fixed
from gonadia.drawing.slide_overlays import overview, stage_map
from gonadia.errors import GonadiaError, OutputError, cause_of
from gonadia.library.cells import to_anndata
from gonadia.library.display import as_html
from gonadia.library.given_image import GivenImage
from gonadia.models.card import Card
from gonadia.options import PathLike
from gonadia.outputs.call_rows import tubule_row
from gonadia.outputs.cell_tables import cell_table, marker_facts
from gonadia.outputs.slide_tables import SlideRows, slide_tables
from gonadia.study.database import Row
from gonadia.study.parquet import as_arrow
from gonadia.study.records import SlideFacts, TubuleRecord
from gonadia.testis.analysis import Analysis
from gonadia.testis.markers import Marker
from gonadia.testis.nuclei import paint_nuclei
from gonadia.testis.protocol import UNSTAGED

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.axes import Axes

MAX_LABEL_PX = 1_000_000_000  # four gigabytes


@dataclass(frozen=True, repr=False, eq=False)
class SlideResult:
    """The tubules and nuclei of one image. Each table has the columns of a study's."""

    names: Row  # its `file`, `animal` and `group`
    facts: SlideFacts
    records: list[TubuleRecord]
    fitted_markers: list[Marker]
    analysis: Analysis
    card: Card
    given: GivenImage

    @property
    def tubules(self) -> pd.DataFrame:
        """A row per tubule."""
        return self._tables["tubules"]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row per nucleus in a tubule."""
        about = self.records, self.fitted_markers, self.names
        return pd.concat([cell_table(cells, *about) for cells in self._batches()], ignore_index=True)

    @property
    def stage_frequencies(self) -> pd.DataFrame:
        """A row per stage, of the tubules that are not excluded."""
        return self._tables["stage_frequencies"]

    @property
    def cell_counts(self) -> pd.DataFrame:
        """A row per stage and cell type."""
        return self._tables["cell_counts"]

    @property
    def markers(self) -> pd.DataFrame:
        """A row per marker, stage and cell type; empty without markers."""
        return self._tables.get("markers", pd.DataFrame())

    @property
    def outlines(self) -> list[shapely.Polygon]:
        """The outline of each row of `tubules`, in pixels."""
        return [record.outline for record in self.records]

    @property
    def um_per_px(self) -> float:
        return self.facts.um_per_px

    @property
    def doubts(self) -> list[str]:
        """Why a study would hold this image back from its group results, such as `pixel-size`."""
        return self.facts.doubts

    @property
    def notes(self) -> list[str]:
        """Sentences about the image as a whole, the warnings among them."""
        unjudged = [
            f"{marker.name} shows no group of brighter cells, so none is positive; give it a threshold."
            for marker in self.fitted_markers
            if marker.threshold is None
        ]
        advice = (
            [] if self.records else ["To type the nuclei of a part of a tubule, outline it in `tubules`."]
        )
        return [*self.facts.notes, *advice, *unjudged]

    @property
    def summary(self) -> str:
        tubules, nuclei = len(self.records), self.analysis.batches.count
        staged = sum(record.stage != UNSTAGED for record in self.records)
        counted = "1 nucleus" if nuclei == 1 else f"{nuclei:,} nuclei"
        return f"{tubules} tubule{'' if tubules == 1 else 's'}, {staged} staged, {counted}."

    def tubule_labels(self, downsample: float = 1) -> np.ndarray:
        """An int32 image in which each tubule has its number, and all else is 0.

        Args:
            downsample: How many times smaller than the image it is, along each side.
        """
        labels = self._blank_labels(downsample)
        for record in self.records:
            # OpenCV also fills the pixels under an outline, so that is moved in by half a pixel.
            inner = shapely.transform(record.outline, lambda xy: xy / downsample - 0.5).buffer(-0.5)
            rings = [fixed(shapely.get_coordinates(own.exterior)) for own in shapely.get_parts(inner) if own]
            cv2.fillPoly(labels, rings, record.tubule, shift=SHIFT)
        return labels

    def cell_labels(self, downsample: float = 1) -> np.ndarray:
        """An int32 image in which each nucleus has its `cell`. Of two that overlap, the smaller is on top.

        Args:
            downsample: How many times smaller than the image it is, along each side.
        """
        labels, um_per_px = self._blank_labels(downsample), self.um_per_px * downsample
        for cells, nuclei in self.analysis.batches:
            order = np.argsort(-nuclei.area_um2, kind="stable")
            xy_px, rays_px = nuclei.xy_um[order] / um_per_px, nuclei.rays_um[order] / um_per_px
            paint_nuclei(labels, xy_px, rays_px.clip(0.5), cells.cell.to_numpy()[order])
        return labels

    def plot(self, show: str = "stages", *, tubule: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the calls over the image, on axes that count its pixels.

        Args:
            show: `"stages"`, `"cells"` or a marker's name.
            tubule: The number of one tubule, to see it closely.
            ax: Matplotlib's axes to draw on; by default those of a new figure.

        Examples:
            >>> result.plot("cells", tubule=3).figure.savefig("tubule-3.png")
        """
        from gonadia.library.plots import plot_slide  # Matplotlib is slow to load

        by_name = {marker.key: marker for marker in self.fitted_markers}
        if show not in ("stages", "cells") and str(show).casefold() not in by_name:
            choices = ["stages", "cells", *(marker.name for marker in self.fitted_markers)]
            raise GonadiaError(f"show {show!r}: choose from {', '.join(choices)}")
        if tubule is not None and tubule not in range(1, len(self.records) + 1):
            raise GonadiaError(f"tubule {tubule!r}: there are {len(self.records)}, numbered from 1")
        with self.given.open() as image:
            analysis = replace(self.analysis, slide=replace(self.analysis.slide, image=image))
            return plot_slide(analysis, self.records, by_name.get(show.casefold(), show), tubule, ax)

    def to_geojson(self, path: PathLike, *, cells: bool = True) -> None:
        """Write the tubules for QuPath, as annotations, and their nuclei as detections.

        Args:
            path: The file, which is replaced if it exists.
            cells: False leaves out the nuclei.
        """
        nuclei = qupath.cell_features(self.facts, self._batches() if cells else [], self.fitted_markers)
        try:
            qupath.write_features(Path(path), chain(qupath.tubule_features(self.facts, self.records), nuclei))
        except OSError as error:
            raise OutputError(f"{path}: cannot write it: {cause_of(error)}") from error

    def to_anndata(self) -> "AnnData":
        """Return `cells` as AnnData, for Scanpy and Squidpy. See `gonadia.to_anndata`."""
        return to_anndata(self.cells)

    def stored_cells(self) -> Iterator[pa.Table]:
        """The cells as a study stores them, in batches: with their outlines and every channel's intensity."""
        for cells, nuclei in self.analysis.batches:
            rays_um = nuclei.rays_um.round(1)
            offsets = np.arange(len(rays_um) + 1, dtype=np.int32) * rays_um.shape[1]
            yield as_arrow(cells).append_column("rays_um", pa.ListArray.from_arrays(offsets, rays_um.ravel()))

    def __repr__(self) -> str:
        return f"<SlideResult {self._heading} {' '.join([self.summary, *self.notes])}>"

    def _repr_html_(self) -> str:
        picture = stage_map(overview(self.analysis).pixels, self.facts, self.records, "Stages")
        table = self.stage_frequencies[["stage", "n_tubules", "pct_tubules", "pct_area"]].round(1)
        lines = [self.summary, *self.notes, self.card.caution]
        return as_html(self._heading, lines, picture, table)

    @property
    def _heading(self) -> str:
        parts = [self.names["file"], self.facts.protocol.name, f"{self.um_per_px:g} um/px"]
        if self.facts.nuclear_channel is not None and self.analysis.slide.image.info.channels > 1:
            parts.append(f"nuclei in channel {self.facts.nuclear_channel + 1}")
        return ", ".join(parts) + ":"

    def _blank_labels(self, downsample: float) -> np.ndarray:
        height, width = self.facts.height, self.facts.width
        least = int(np.ceil(np.sqrt(height * width / MAX_LABEL_PX)))
        if not (isinstance(downsample, Real) and least <= downsample <= min(height, width)):
            raise GonadiaError(f"for this image, downsample must be from {least} to {min(height, width)}")
        return np.zeros((round(height / downsample), round(width / downsample)), np.int32)

    def _batches(self) -> Iterator[pd.DataFrame]:
        return (unreviewed(batch.to_pandas(use_threads=False)) for batch in self.stored_cells())

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        rows = [tubule_row(record, self.um_per_px) for record in self.records]
        markers = marker_facts(self._batches(), self.records, self.fitted_markers, self.facts.protocol)
        tables = slide_tables([SlideRows(self.names["file"], self.facts, rows, markers)], [self.card])
        described = self.names | ({"held_back": ";".join(self.doubts)} if self.doubts else {})
        return {name: table.assign(**described) for name, table in tables.items()}
