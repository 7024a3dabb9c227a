"""Apply markers to analysed slides. No network runs here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from gonadia.corrections.reviewed import ReviewedSlide
from gonadia.corrections.steps import record
from gonadia.errors import InputError
from gonadia.study.records import SlideInput
from gonadia.study.store import Input, Study
from gonadia.testis.intensities import intensity_columns
from gonadia.testis.markers import Marker, located


def apply_markers(study: Study, entry: Input, given: Sequence[Marker]) -> None:
    """Give a slide the markers in `given`, and those of the study's others for which it has a channel.

    A marker's region and threshold hold for the whole study, so every other slide that has it follows.
    """
    if not isinstance(entry, SlideInput):
        return
    stored = study.fitted_markers(entry.job)
    known = {marker.key: marker for on_slide in [*stored.values(), stored[entry.id]] for marker in on_slide}
    if not (given or known) or not entry.has_nuclei:
        study.set_markers(entry, [])
        return
    named = {marker.key: _completed(marker, known.get(marker.key)) for marker in given}
    inherited = [
        marker for key, marker in known.items() if key not in {kept.key for kept in stored[entry.id]}
    ]
    by_channel = {}
    with entry.open() as image:
        is_integer = np.dtype(image.info.dtype).kind != "f"
        for marker in [*inherited, *stored[entry.id], *named.values()]:
            with suppress(InputError):  # this slide was not stained for it
                (found,) = located(image, [marker])
                if found.channel != entry.nuclear_channel or marker not in inherited:
                    by_channel[found.channel] = found
    with study.db.transaction():
        _store(study, entry, list(by_channel.values()), stored[entry.id], is_integer)
        for other in study.slides() if named else ():
            earlier = stored[other.id]
            markers = [replace(named.get(kept.key, kept), channel=kept.channel) for kept in earlier]
            if other.id != entry.id and list(map(_choice, markers)) != list(map(_choice, earlier)):
                _store(study, other, markers, earlier, is_integer)


def _completed(given: Marker, known: Marker | None) -> Marker:
    """A marker without a threshold takes the study's, if that is for the same region."""
    if known:
        given = replace(given, name=known.name)
    if given.automatic or given.threshold is not None:
        return given
    return known if known and known.region == given.region else replace(given, automatic=True)


def _choice(marker: Marker) -> tuple[object, ...]:
    """What a user has chosen of a marker."""
    return marker.name, marker.channel, marker.region, None if marker.automatic else marker.threshold


def _store(
    study: Study, entry: SlideInput, markers: list[Marker], earlier: list[Marker], is_integer: bool
) -> None:
    """A threshold set now replaces earlier corrections of this marker. Repeating a command does not."""
    corrected = {own.channel for own in set(ReviewedSlide(study, entry).markers) - set(study.markers(entry))}
    for marker in markers:
        if not marker.automatic and marker not in earlier and marker.channel in corrected:
            with record(study, why="given to gonadia testis") as step:
                step.set_threshold(entry, marker)
    columns = [intensity_columns(marker.channel, marker.region)[0] for marker in markers if marker.automatic]
    cells = study.cells(entry, columns) if columns else pd.DataFrame()
    study.set_markers(entry, [marker.fitted(cells, is_integer) for marker in markers])
