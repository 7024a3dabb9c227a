"""Analyse one image of testis."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gonadia.errors import GonadiaError
from gonadia.library.arguments import naming_arguments
from gonadia.library.given_image import GivenImage
from gonadia.library.given_model import testis_model
from gonadia.library.given_outlines import outlines_of
from gonadia.library.slide_result import SlideResult
from gonadia.models.folder import Model
from gonadia.options import PathLike, check_um_per_px, cores_for
from gonadia.study.database import Row
from gonadia.study.records import SlideFacts, TubuleRecord, geometry_of
from gonadia.testis import scale
from gonadia.testis.analysis import Analysis, analyse_slide
from gonadia.testis.epithelium import EPITHELIUM_MEASURES
from gonadia.testis.intensities import intensity_columns
from gonadia.testis.markers import Marker, located, parse_markers
from gonadia.testis.notes import UNFAMILIAR, UNFAMILIAR_NOTE
from gonadia.testis.nuclei import NucleusFinder
from gonadia.testis.protocol import Protocol
from gonadia.testis.slide import OnTile, Tiling

Markers = Sequence[str] | Mapping[str, float | None]
BAR_WIDTH = 30


def analyse_testis(
    image: Any,
    protocol: PathLike | Protocol | None = None,
    *,
    um_per_px: float | None = None,
    nuclear_channel: str | int | None = None,
    markers: Markers = (),
    ring_markers: Markers = (),
    tubules: Any = None,
    channel_names: Sequence[str] | None = None,
    channel_axis: int | None = None,
    scene: int | None = None,
    animal: str | None = None,
    group: str | None = None,
    model: PathLike | Model | None = None,
    workers: int | None = None,
    device: str = "cpu",
    progress: bool | OnTile | None = False,
) -> SlideResult:
    """Outline and stage the tubules of one image, and type their nuclei. Nothing is written.

    Args:
        image: An array, which may be lazy as zarr's and dask's are, or a path.
        protocol: `"mouse-dapi"`, `"mouse-he"`, `"rat-he"`, `"dog-he"` or a TOML file. `model` may name it.
        um_per_px: The pixel size. An array needs it, and it takes the place of a file's own.
        nuclear_channel: The name of the DAPI channel, or its number from 1.
        markers: The channels of nuclear antibodies, as in `["SOX9"]` or, with thresholds, `{"SOX9": 450}`.
        ring_markers: The channels of acrosomal or cytoplasmic antibodies, given in the same way.
        tubules: Your own outlines: a label image, shapely polygons, or arrays of x and y in pixels.
        channel_names: The names of an array's channels, as in `["DAPI", "SOX9"]`, or `"BGR"` for OpenCV's.
        channel_axis: The axis of an array that holds its channels; by default the shortest.
        scene: Which scene to read from a file that has several, counted from 1.
        animal: The animal's name, for the tables.
        group: The name of its group, for the tables.
        model: A model folder to use in place of the shipped one.
        workers: How many cores to use; all by default.
        device: `"cpu"`, `"gpu"`, `"cuda[:N]"`, `"directml[:N]"` or `"coreml"`.
        progress: True shows a bar. A function is called with the step, the tiles done and the tiles in all.

    Returns:
        Its `tubules`, `cells` and `stage_frequencies` as data frames, with label images, plots and exports.

    Examples:
        >>> gonadia.analyse_testis(pixels, protocol="mouse-dapi", um_per_px=0.161).stage_frequencies
    """
    with naming_arguments():
        check_um_per_px(um_per_px)
        scheme, loaded = testis_model(protocol, model, device)
        wanted = parse_markers(_as_texts(markers), _as_texts(ring_markers))
        scheme.check_channels(bool(wanted) or nuclear_channel is not None)
        if not (callable(progress) or isinstance(progress, bool | None)):
            raise GonadiaError("progress must be True, or a function of the step, tiles done and all tiles")
        tiling = Tiling(cores_for(workers), on_tile=_show_bar if progress is True else progress or None)
    given = GivenImage(image, not scheme.fluorescent, channel_axis, channel_names, scene)
    with given.open() as opened:
        wanted = located(opened, wanted)
        outlines = None if tubules is None else outlines_of(tubules, opened.info)
        analysis = analyse_slide(
            *(opened, loaded, scheme, tiling),
            um_per_px=um_per_px and float(um_per_px),
            nuclear_channel=None if nuclear_channel is None else str(nuclear_channel),
            outlines_px=outlines and [outline for _, outline in outlines],
        )
        if outlines:
            analysis = replace(analysis, profiles=[label for label, _ in outlines])
        doubts = [UNFAMILIAR] if UNFAMILIAR_NOTE in analysis.notes else []
        if fitting := scale.fitting_um_per_px(analysis.slide, NucleusFinder.of(loaded)):
            analysis, doubts = _with_wrong_scale(analysis, fitting), [*doubts, scale.FLAG]
    names = {"file": given.file, "animal": animal, "group": group}
    return SlideResult(
        names={name: None if text is None else str(text) for name, text in names.items()},
        facts=_facts(analysis, doubts),
        records=_tubule_records(analysis),
        fitted_markers=_fitted(wanted, analysis),
        analysis=analysis,
        card=loaded.card,
        given=given,
    )


def _as_texts(markers: Markers | None) -> list[str]:
    """Write the markers as the command takes them, such as `SOX9=450`."""
    if isinstance(markers, Mapping):
        return [str(name) if level is None else f"{name}={level}" for name, level in markers.items()]
    return [] if markers is None else list(map(str, np.ravel(np.array(markers, object))))


def _show_bar(step: str, done: int, total: int) -> None:
    """Draw a bar that looks the same in a terminal and in a notebook, which limits the rate of messages."""
    filled = BAR_WIDTH * done // total
    if done in (1, total) or filled > BAR_WIDTH * (done - 1) // total:
        bar = "#" * filled + "-" * (BAR_WIDTH - filled)
        print(f"\r{step:<9}[{bar}] {done}/{total}", end="\n" * (done == total), file=sys.stderr, flush=True)


def _fitted(markers: list[Marker], analysis: Analysis) -> list[Marker]:
    if not (markers and analysis.slide.shows_nuclei):
        return []
    columns = [intensity_columns(marker.channel, marker.region)[0] for marker in markers]
    cells = pd.concat([batch[list(dict.fromkeys(columns))] for batch, _ in analysis.batches])
    is_integer = np.dtype(analysis.slide.image.info.dtype).kind != "f"
    return [replace(own, automatic=own.threshold is None).fitted(cells, is_integer) for own in markers]


def _facts(analysis: Analysis, doubts: list[str]) -> SlideFacts:
    slide, info = analysis.slide, analysis.slide.image.info
    return SlideFacts(
        **geometry_of(info),
        um_per_px=slide.um_per_px,
        nuclear_channel=slide.channels[0] if slide.protocol.fluorescent else None,
        has_nuclei=slide.shows_nuclei,
        notes=analysis.notes + [f"Warning: {info.warning}."] * bool(info.warning),
        protocol=slide.protocol,
        doubts=doubts,
    )


def _with_wrong_scale(analysis: Analysis, fitting: float) -> Analysis:
    slide = analysis.slide
    note = (
        f"Its nuclei are too {'small' if fitting > slide.um_per_px else 'large'} for {slide.um_per_px:g} "
        f"um/px, and would fit about {fitting:.2g}; check the pixel size."
    )
    calls = [replace(call, flags=[*call.flags, scale.FLAG]) for call in analysis.calls]
    return replace(analysis, calls=calls, notes=[*analysis.notes, note])


def _tubule_records(analysis: Analysis) -> list[TubuleRecord]:
    um_per_px, records = analysis.slide.um_per_px, []
    counts: Counter[tuple[int, str]] = Counter()
    for cells, _ in analysis.batches:
        counts.update(cells.groupby(["tubule", "type"]).size().to_dict())
    counted_types = analysis.slide.protocol.types if analysis.slide.shows_nuclei else []
    for number, (tubule, call) in enumerate(zip(analysis.tubules, analysis.calls, strict=True), 1):
        epithelium: Row = {name: getattr(call.epithelium, name, None) for name in EPITHELIUM_MEASURES}
        record = TubuleRecord(
            tubule=number,
            profile=analysis.profiles[number - 1],
            model_stage=call.stage,
            probabilities=call.probabilities,
            flags=call.flags,
            counts={name: counts[number, name] for name in counted_types},
            condition=call.condition,
            most_advanced=call.most_advanced,
            excluded=call.excluded,
            **epithelium,
            **tubule.measures(um_per_px),
        )
        records.append(record)
    return records
