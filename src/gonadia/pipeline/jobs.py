"""What each job stores and writes for one image."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from gonadia.drawing.colours import colours_for
from gonadia.drawing.slide_overlays import cell_close_up, overview, stage_map
from gonadia.drawing.smear_overlays import cell_overlay, heat_maps
from gonadia.images.base import Image
from gonadia.models.folder import Model
from gonadia.paths import OVERLAYS
from gonadia.pipeline.image_analyser import ImageAnalyser, Job, Result
from gonadia.smear.analysis import analyse_smear
from gonadia.smear.cells import CELL_TYPES
from gonadia.study.parquet import as_arrow, parquet_of
from gonadia.study.records import SMEAR_JOB, ImageFacts, SlideFacts, SmearRecord, TubuleRecord
from gonadia.study.store import Row
from gonadia.testis import scale
from gonadia.testis.analysis import Analysis, analyse_slide
from gonadia.testis.notes import UNFAMILIAR, UNFAMILIAR_NOTE
from gonadia.testis.nuclei import Nuclei, NucleusFinder
from gonadia.testis.protocol import UNSTAGED, Protocol
from gonadia.testis.slide import Tiling


def smear_job(model: Model, at_once: int, stages: int = 3) -> Job:
    work = ImageAnalyser(partial(_smear_result, stages=stages), model, Tiling())
    return Job(SMEAR_JOB, {"stages": stages}, work, at_once)


def testis_job(
    model: Model, protocol: Protocol, tiling: Tiling, um_per_px: float | None, nuclear_channel: str | None
) -> Job:
    settings: Row = {"um_per_px": um_per_px, "nuclear_channel": nuclear_channel}
    analyse = partial(_testis_result, protocol=protocol, **settings)
    return Job(protocol.name, settings, ImageAnalyser(analyse, model, tiling, not protocol.fluorescent))


def _smear_result(image: Image, model: Model, _: Tiling, stages: int) -> Result:
    analysis, um_per_px = analyse_smear(image, model, stages), image.info.um_per_px
    field, call = analysis.field, analysis.call
    counts = dict(zip(CELL_TYPES, field.counts.tolist(), strict=True)) if analysis.is_counted else {}
    picture = cell_overlay(analysis, um_per_px)
    outputs = {OVERLAYS + "/{}.jpg": picture.jpeg()}
    if analysis.heat:
        outputs[OVERLAYS + "/{}.heat.jpg"] = heat_maps(analysis, um_per_px).jpeg()
    record = SmearRecord(
        model_stage=call.stage, probabilities=call.probabilities, flags=call.flags, counts=counts
    )
    return Result(
        summary=call.stage + (f" ({', '.join(call.flags)})" if call.flags else ""),
        facts=ImageFacts(**_geometry(image), um_per_px=um_per_px),
        calls=[record],
        cells=parquet_of([as_arrow(analysis.cell_table())]),
        preview=picture.preview(480),
        outputs=outputs,
    )


def _testis_result(
    image: Image,
    model: Model,
    tiling: Tiling,
    protocol: Protocol,
    um_per_px: float | None,
    nuclear_channel: str | None,
) -> Result:
    analysis = analyse_slide(image, model, protocol, tiling, um_per_px, nuclear_channel)
    doubts = [UNFAMILIAR] if UNFAMILIAR_NOTE in analysis.notes else []
    if fitting := scale.fitting_um_per_px(analysis.slide, NucleusFinder.of(model)):
        analysis, doubts = _with_wrong_scale(analysis, fitting), [*doubts, scale.FLAG]
    tubules, slide = _tubule_records(analysis, protocol), analysis.slide
    stage_colours = colours_for([*protocol.stages, UNSTAGED])
    outputs = {OVERLAYS + "/{}.jpg": stage_map(analysis, stage_colours, f"Stages ({protocol.name})").jpeg()}
    if analysis.batches.count:
        outputs[OVERLAYS + "/{}.cells.jpg"] = cell_close_up(analysis, colours_for(protocol.types)).jpeg()
    staged = sum(call.stage != UNSTAGED for call in analysis.calls)
    nuclei = "1 nucleus" if analysis.batches.count == 1 else f"{analysis.batches.count:,} nuclei"
    found = f"{len(tubules)} tubule{'' if len(tubules) == 1 else 's'}, {staged} staged, {nuclei}."
    return Result(
        summary=" ".join([found, *analysis.notes]),
        facts=SlideFacts(
            **_geometry(image),
            um_per_px=slide.um_per_px,
            nuclear_channel=slide.channels[0] if protocol.fluorescent else None,
            has_nuclei=slide.shows_nuclei,
            notes=analysis.notes + [f"Warning: {image.info.warning}."] * bool(image.info.warning),
            protocol=protocol,
            doubts=doubts,
        ),
        calls=tubules,
        cells=parquet_of(_with_outlines(cells, nuclei) for cells, nuclei in analysis.batches),
        preview=overview(analysis).preview(1400),
        outputs=outputs,
    )


def _with_wrong_scale(analysis: Analysis, fitting: float) -> Analysis:
    slide = analysis.slide
    note = (
        f"Its nuclei are too {'small' if fitting > slide.um_per_px else 'large'} for {slide.um_per_px:g} "
        f"um/px, and would fit about {fitting:.2g}; check the pixel size."
    )
    calls = [replace(call, flags=[*call.flags, scale.FLAG]) for call in analysis.calls]
    return replace(analysis, calls=calls, notes=[*analysis.notes, note])


def _with_outlines(cells: pd.DataFrame, nuclei: Nuclei) -> pa.Table:
    rays_um = nuclei.rays_um.round(1)
    offsets = np.arange(len(rays_um) + 1, dtype=np.int32) * rays_um.shape[1]
    return as_arrow(cells).append_column("rays_um", pa.ListArray.from_arrays(offsets, rays_um.ravel()))


def _geometry(image: Image) -> dict[str, Any]:
    return {
        name: getattr(image.info, name)
        for name in ("width", "height", "origin_px", "y_stretch", "orientation", "projection")
    }


def _tubule_records(analysis: Analysis, protocol: Protocol) -> list[TubuleRecord]:
    um_per_px, records = analysis.slide.um_per_px, []
    counts: Counter[tuple[int, str]] = Counter()
    for cells, _ in analysis.batches:
        counts.update(cells.groupby(["tubule", "type"]).size().to_dict())
    counted_types = protocol.types if analysis.slide.shows_nuclei else []
    for number, (tubule, call) in enumerate(zip(analysis.tubules, analysis.calls, strict=True), 1):
        x_px, y_px = (tubule.centre_um / um_per_px).round(1).tolist()
        height_um = call.epithelium.height_um if call.epithelium else None
        record = TubuleRecord(
            tubule=number,
            profile=analysis.profiles[number - 1],
            model_stage=call.stage,
            probabilities=call.probabilities,
            flags=call.flags,
            counts={name: counts[number, name] for name in counted_types},
            condition=call.condition,
            most_advanced=call.most_advanced,
            lumen_um2=round(call.epithelium.lumen_um2, 1) if call.epithelium else None,
            epithelium_height_um=round(height_um, 1) if height_um else None,
            excluded=call.excluded,
            touches_edge=tubule.touches_edge,
            x_px=x_px,
            y_px=y_px,
            area_um2=round(tubule.outline.area, 1),
            diameter_um=round(tubule.diameter_um, 1),
            outline=shapely.transform(tubule.outline, lambda xy: xy / um_per_px),
            membrane=shapely.transform(tubule.membrane, lambda xy: xy / um_per_px),
        )
        records.append(record)
    return records
