"""What each job stores and writes for one image, from the result of the library's function."""

from functools import partial

from gonadia.drawing.colours import colours_for
from gonadia.drawing.slide_overlays import cell_close_up, overview, stage_map
from gonadia.drawing.smear_overlays import cell_overlay, heat_maps
from gonadia.images.base import Image
from gonadia.library.smear import analyse_smear
from gonadia.library.testis import analyse_testis
from gonadia.models.folder import Model
from gonadia.paths import OVERLAYS
from gonadia.pipeline.image_analyser import ImageAnalyser, Job, Result
from gonadia.study.parquet import as_arrow, parquet_of
from gonadia.study.records import SMEAR_JOB, SmearRecord
from gonadia.study.store import Row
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
    smear = analyse_smear(image, stages=stages, model=model)
    picture = cell_overlay(smear.analysis, smear.facts.um_per_px)
    outputs = {OVERLAYS + "/{}.jpg": picture.jpeg()}
    if smear.analysis.heat:
        outputs[OVERLAYS + "/{}.heat.jpg"] = heat_maps(smear.analysis, smear.facts.um_per_px).jpeg()
    record = SmearRecord(
        model_stage=smear.stage, probabilities=smear.probabilities, flags=smear.flags, counts=smear.counts
    )
    return Result(
        summary=smear.summary,
        facts=smear.facts,
        calls=[record],
        cells=parquet_of([as_arrow(smear.cells)]),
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
    slide = analyse_testis(
        image,
        protocol,
        um_per_px=um_per_px,
        nuclear_channel=nuclear_channel,
        model=model,
        workers=tiling.workers,
        progress=tiling.on_tile,
    )
    analysis, stage_colours = slide.analysis, colours_for([*protocol.stages, UNSTAGED])
    outputs = {OVERLAYS + "/{}.jpg": stage_map(analysis, stage_colours, f"Stages ({protocol.name})").jpeg()}
    if analysis.batches.count:
        outputs[OVERLAYS + "/{}.cells.jpg"] = cell_close_up(analysis, colours_for(protocol.types)).jpeg()
    return Result(
        summary=" ".join([slide.summary, *analysis.notes]),
        facts=slide.facts,
        calls=slide.records,
        cells=parquet_of(slide.stored_cells()),
        preview=overview(analysis).preview(1400),
        outputs=outputs,
    )
