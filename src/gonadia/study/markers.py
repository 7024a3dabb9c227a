"""Apply markers to analysed slides, and count their positive cells. No network runs here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gonadia.errors import InputError
from gonadia.images.base import Image
from gonadia.images.files import open_image
from gonadia.models.card import Card
from gonadia.report.marker_overlay import marker_overlay
from gonadia.study.folder import OVERLAYS, replacing
from gonadia.study.store import Input, Study
from gonadia.testis.channels import channel_called
from gonadia.testis.markers import Marker
from gonadia.testis.protocol import UNSTAGED

MARKER_COLUMNS = [
    "file",
    "marker",
    "stage",
    "type",
    "n_cells",
    "n_positive",
    "pct_positive",
    "threshold",
    "region",
]


def located(image: Image, markers: Sequence[Marker]) -> list[Marker]:
    """`markers` with their channels in `image`. Raises `InputError` for one that it lacks."""
    if markers and image.info.channels == 1:
        raise InputError("it has one channel, so it holds no marker")
    return [replace(marker, channel=channel_called(image.info, marker.name)) for marker in markers]


def apply_markers(study: Study, entry: Input, given: Sequence[Marker]) -> None:
    """Set `given` on a slide, keep its other markers, and redraw their overlays."""
    earlier = study.markers(entry)
    if not (given or earlier) or not entry.facts["has_nuclei"]:
        study.set_markers(entry, [])
        return
    cells = study.cells(entry)
    with open_image(entry.path, white_background=False, scene=entry.scene) as image:
        by_channel = {}
        for marker in [*earlier, *given]:
            try:
                (marker,) = located(image, [marker])
            except InputError:
                continue  # the file was replaced by one without this channel
            by_channel[marker.channel] = marker.fitted(cells, np.dtype(image.info.dtype).kind != "f")
        study.set_markers(entry, list(by_channel.values()))
        for marker in by_channel.values() if len(cells) else ():
            picture = marker_overlay(
                image, entry.facts["um_per_px"], entry.facts["nuclear_channel"], cells, marker
            )
            with replacing(
                study.folder / OVERLAYS / f"{entry.name}.marker{marker.channel + 1}.jpg"
            ) as scratch:
                scratch.write_bytes(picture.jpeg())


def marker_rows(study: Study, entry: Input, card: Card, tubules: pd.DataFrame) -> list[tuple]:
    """The slide's rows of `markers.csv`, from the cells of `tubules`."""
    markers, rows = study.markers(entry), []
    if not markers:
        return []
    cells = study.cells(entry).merge(tubules[["tubule", "stage"]])
    every = pd.MultiIndex.from_product([[*card.classes, UNSTAGED], card.cell_types])
    for marker in markers:
        groups = marker.positive(cells).groupby([cells.stage.astype(str), cells["type"].astype(str)])
        for (stage, kind), n, positive in (
            groups.agg(["size", "sum"]).reindex(every, fill_value=0).itertuples()
        ):
            percent = round(100 * positive / n, 2) if n else None
            rows.append(
                (entry.file, marker.name, stage, kind, n, positive, percent, marker.threshold, marker.region)
            )
    return rows
