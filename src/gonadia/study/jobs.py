"""What each job stores and writes for one image."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from gonadia.images.base import Image
from gonadia.models.folder import Model
from gonadia.report.colours import colours_for
from gonadia.report.picture import Picture
from gonadia.report.slide_overlays import cell_close_up, overview, stage_map
from gonadia.report.smear_overlays import cell_overlay, heat_maps
from gonadia.smear.analysis import analyse_smear
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import UNSCORABLE
from gonadia.study import qupath
from gonadia.study.batch import Job, Result
from gonadia.study.folder import OVERLAYS, QUPATH
from gonadia.study.store import Row
from gonadia.testis.analysis import Analysis, analyse_slide
from gonadia.testis.protocol import UNSTAGED, Protocol
from gonadia.testis.slide import Tiling


def smear_job(model: Model, at_once: int, stages: int = 3) -> Job:
    def analyse(image: Image) -> Result:
        analysis, um_per_px = analyse_smear(image, model, stages), image.info.um_per_px
        field, call = analysis.field, analysis.call
        # What the network finds in a section or a blur are no cells, so they are not counted.
        is_counted = call.stage != UNSCORABLE or call.flags == ["no-cells"]
        counts = dict(zip(CELL_TYPES, field.counts.tolist(), strict=True)) if is_counted else {}
        cells = pd.DataFrame(
            np.column_stack([field.xy_px, field.width_px]), columns=["x_px", "y_px", "width_px"]
        )
        cells = cells.round(1).assign(type=np.array(CELL_TYPES)[field.kinds.argmax(axis=1)])
        picture = cell_overlay(analysis, um_per_px)
        outputs = {OVERLAYS + "/{}.jpg": _writer(picture)}
        if analysis.heat:
            outputs[OVERLAYS + "/{}.heat.jpg"] = _writer(heat_maps(analysis, um_per_px))
        return Result(
            summary=call.stage + (f" ({', '.join(call.flags)})" if call.flags else ""),
            facts=_facts(image, um_per_px),
            calls=[
                {
                    "model_stage": call.stage,
                    "probabilities": call.probabilities,
                    "flags": call.flags,
                    "counts": counts,
                }
            ],
            cells=cells if is_counted else cells[:0],
            preview=picture.preview(480),
            outputs=outputs,
        )

    return Job("smear", "smears", model.card, {"stages": stages}, analyse, at_once)


def testis_job(
    model: Model, protocol: Protocol, tiling: Tiling, um_per_px: float | None, nuclear_channel: str | None
) -> Job:
    stage_colours, type_colours = colours_for([*protocol.stages, UNSTAGED]), colours_for(protocol.types)

    def analyse(image: Image) -> Result:
        analysis = analyse_slide(image, model, protocol, tiling, um_per_px, nuclear_channel)
        rows, origin = _tubule_rows(analysis, protocol), image.info.origin_px
        picture = stage_map(analysis, stage_colours, f"Stages ({protocol.name})")
        outputs: dict[str, Callable[[Path], object]] = {
            OVERLAYS + "/{}.jpg": _writer(picture),
            QUPATH + "/{}.geojson": lambda path: qupath.write_tubules(path, rows, origin, stage_colours),
            QUPATH + "/{}.cells.geojson": lambda path: qupath.write_cells(
                path, analysis, origin, type_colours
            ),
        }
        if len(analysis.cells):
            outputs[OVERLAYS + "/{}.cells.jpg"] = _writer(cell_close_up(analysis, type_colours))
        rays = analysis.nuclei.rays_um.round(1)
        outlines = pa.FixedSizeListArray.from_arrays(rays.ravel(), rays.shape[1])
        staged = sum(call.stage != UNSTAGED for call in analysis.calls)
        return Result(
            summary=" ".join(
                [f"{len(rows)} tubules, {staged} staged, {len(rays):,} nuclei.", *analysis.notes]
            ),
            facts=_facts(image, analysis.slide.um_per_px)
            | {"nuclear_channel": analysis.slide.channels[0] if protocol.fluorescent else None}
            | {"has_nuclei": analysis.slide.shows_nuclei, "notes": analysis.notes, "scheme": protocol.scheme}
            | {"protocol": protocol.model_dump(), "plain_preview": True},
            calls=rows,
            cells=analysis.cells.assign(rays_um=outlines.to_pandas()),
            preview=overview(analysis).preview(1400),
            outputs=outputs,
        )

    settings = {"um_per_px": um_per_px, "nuclear_channel": nuclear_channel}
    return Job(
        protocol.name, "tubules", model.card, settings, analyse, white_background=not protocol.fluorescent
    )


def _facts(image: Image, um_per_px: float | None) -> Row:
    info = image.info
    known = {
        "width": info.width,
        "height": info.height,
        "origin_px": info.origin_px,
        "projection": info.projection,
    }
    return known | {"um_per_px": um_per_px}


def _writer(picture: Picture) -> Callable[[Path], object]:
    return partial(Path.write_bytes, data=picture.jpeg())


def _tubule_rows(analysis: Analysis, protocol: Protocol) -> list[Row]:
    um_per_px, rows = analysis.slide.um_per_px, []
    counts = Counter(zip(analysis.cells.tubule.tolist(), analysis.cells["type"].tolist(), strict=True))
    for number, (tubule, call) in enumerate(zip(analysis.tubules, analysis.calls, strict=True), 1):
        x_px, y_px = (tubule.centre_um / um_per_px).round(1).tolist()
        row = {
            "tubule": number,
            "profile": analysis.profiles[number - 1],
            "model_stage": call.stage,
            "probabilities": call.probabilities,
            "flags": call.flags,
            "counts": {name: counts[number, name] for name in protocol.types}
            if analysis.slide.shows_nuclei
            else {},
            "condition": call.condition,
            "most_advanced": call.most_advanced,
            "lumen_um2": round(call.epithelium.lumen_um2, 1) if call.epithelium else None,
            "epithelium_height_um": round(height, 1)
            if call.epithelium and (height := call.epithelium.height_um)
            else None,
            "excluded": call.excluded,
            "touches_edge": tubule.touches_edge,
            "x_px": x_px,
            "y_px": y_px,
            "area_um2": round(tubule.outline.area, 1),
            "diameter_um": round(tubule.diameter_um, 1),
            "outline": shapely.transform(tubule.outline, lambda xy: xy / um_per_px).wkb,
        }
        rows.append(row)
    return rows
