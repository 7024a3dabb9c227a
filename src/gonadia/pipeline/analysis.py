"""Analyse one image for a study: call the library's function for its job, and draw the overlays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gonadia.drawing.colours import colours_for
from gonadia.drawing.slide_overlays import cell_close_up, overview, stage_map
from gonadia.drawing.smear_overlays import cell_overlay, heat_maps
from gonadia.errors import InputError, cause_of
from gonadia.images.sources import Source
from gonadia.library.slide_result import SlideResult
from gonadia.library.smear import SmearResult, analyse_smear
from gonadia.library.testis import analyse_testis
from gonadia.models.folder import Model
from gonadia.study.method import Method
from gonadia.study.parquet import as_arrow, parquet_of
from gonadia.study.records import ImageFacts, SmearRecord, StageCall
from gonadia.testis.protocol import Protocol
from gonadia.testis.slide import OnTile


@dataclass(frozen=True)
class Result:
    """All that a study stores of one image. It is plain data, so that a cluster can carry it."""

    summary: str
    facts: ImageFacts
    calls: Sequence[StageCall]
    cells: bytes  # Parquet
    preview: bytes
    overlays: dict[str, bytes]  # by the end of each one's file name


def analyse(
    source: Source,
    model: Model,
    protocol: Protocol | None,
    method: Method,
    workers: int,
    on_tile: OnTile | None = None,
) -> Result | InputError:
    """Analyse a slide, or a smear if there is no `protocol`. An error is returned, and not raised."""
    try:
        with source.open(not (protocol and protocol.fluorescent)) as image:
            if not protocol:
                return _of_smear(analyse_smear(image, model=model, **method.settings))
            slide = analyse_testis(
                image, protocol, model=model, workers=workers, progress=on_tile, **method.settings
            )
            return _of_slide(slide, model)
    except Exception as error:  # image decoders raise every kind
        return InputError(cause_of(error))


def _of_smear(smear: SmearResult) -> Result:
    picture = cell_overlay(smear.analysis, smear.facts.um_per_px)
    overlays = {".jpg": picture.jpeg()}
    if smear.analysis.heat:
        overlays[".heat.jpg"] = heat_maps(smear.analysis, smear.facts.um_per_px).jpeg()
    call = SmearRecord(
        model_stage=smear.stage, probabilities=smear.probabilities, flags=smear.flags, counts=smear.counts
    )
    cells = parquet_of([as_arrow(smear.cells)])
    return Result(smear.summary, smear.facts, [call], cells, picture.preview(480), overlays)


def _of_slide(slide: SlideResult, model: Model) -> Result:
    analysis, protocol = slide.analysis, slide.facts.protocol
    whole, title = overview(analysis), f"Stages ({protocol.name})"
    overlays = {".jpg": stage_map(whole.pixels, slide.facts, slide.records, title).jpeg()}
    if analysis.batches.count:
        overlays[".cells.jpg"] = cell_close_up(analysis, colours_for(protocol.types)).jpeg()
    return Result(
        summary=" ".join([slide.summary, *analysis.notes]),
        facts=replace(slide.facts, stage_classifier=model.classifier.model_dump()),
        calls=slide.records,
        cells=parquet_of(slide.stored_cells()),
        preview=whole.preview(1400),
        overlays=overlays,
    )
