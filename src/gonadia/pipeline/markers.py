"""Apply markers to analysed slides, and draw their overlays. No network runs here."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pandas as pd

from gonadia.corrections.log import last_id
from gonadia.corrections.reviewed import reviewed_cells, reviewed_markers
from gonadia.corrections.steps import record
from gonadia.drawing.marker_overlay import marker_overlay
from gonadia.errors import InputError, input_errors
from gonadia.images.base import Image
from gonadia.paths import OVERLAYS
from gonadia.study.records import SlideInput
from gonadia.study.store import Input, Study
from gonadia.testis.channels import channel_called
from gonadia.testis.intensities import intensity_columns
from gonadia.testis.markers import Marker


def located(image: Image, markers: Sequence[Marker]) -> list[Marker]:
    """`markers` with their channels in `image`. Raises `InputError` for one that it lacks."""
    if markers and image.info.channels == 1:
        raise InputError("it has one channel, so it holds no marker")
    return [replace(marker, channel=channel_called(image.info, marker.name)) for marker in markers]


def apply_markers(study: Study, entry: Input, given: Sequence[Marker]) -> None:
    """Set `given` on a slide, keep its other markers, and redraw their overlays."""
    earlier = study.markers(entry)
    if not (given or earlier) or not isinstance(entry, SlideInput) or not entry.has_nuclei:
        study.set_markers(entry, [])
        return
    by_hand = set(reviewed_markers(study, entry)) - set(earlier)
    with entry.open() as image:
        by_channel = {}
        for marker in [*earlier, *given]:
            try:
                (marker,) = located(image, [marker])
            except InputError:
                continue  # the file was replaced by one without this channel
            cells = study.cells(entry, list(intensity_columns(marker.channel, marker.region)))
            by_channel[marker.channel] = marker.fitted(cells, np.dtype(image.info.dtype).kind != "f")
        # A threshold set now replaces earlier corrections of this marker. Repeating a command does not.
        typed = [marker for marker in by_channel.values() if not marker.automatic and marker not in earlier]
        with study.db.transaction():
            for marker in typed:
                if marker.channel in {other.channel for other in by_hand}:
                    with record(study, why="given to gonadia testis") as step:
                        step.set_threshold(entry, marker)
            study.set_markers(entry, list(by_channel.values()))
        _draw_overlays(study, entry, image)


def redraw_marker_overlays(study: Study, entry: SlideInput) -> None:
    """Bring the overlays in step with a person's corrections, or remove them if the image is missing."""
    if not last_id(study, entry):
        return
    stem = f"{OVERLAYS}/{entry.name}.marker"
    for output in study.outputs.written():
        if output.startswith(stem) and output.removeprefix(stem).removesuffix(".jpg").isdecimal():
            study.outputs.remove(output)
    with ExitStack() as stack:
        try:
            with input_errors(entry.path):
                image = stack.enter_context(entry.open())
        except InputError:
            return
        if (image.info.width, image.info.height) == (entry.width, entry.height):
            _draw_overlays(study, entry, image)


def _draw_overlays(study: Study, entry: SlideInput, image: Image) -> None:
    markers = reviewed_markers(study, entry)
    cells = reviewed_cells(study, entry) if markers else pd.DataFrame()
    for marker in markers if len(cells) else ():
        picture = marker_overlay(image, entry.um_per_px, entry.nuclear_channel or 0, cells, marker)
        with study.writing(f"{OVERLAYS}/{entry.name}.marker{marker.channel + 1}.jpg") as scratch:
            scratch.write_bytes(picture.jpeg())
