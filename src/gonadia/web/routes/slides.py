"""A slide's tubules, cells and markers. Most routes read only one tile or one object of it."""

from typing import Annotated, Literal

import numpy as np
import shapely
from fastapi import APIRouter, HTTPException, Path, Query, Response

from gonadia.corrections.cells import REACH_UM
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.study.store import Row
from gonadia.testis.markers import Marker
from gonadia.web.cards import call_details, cell_card, cell_rings, rings
from gonadia.web.pyramid import TILE_PX
from gonadia.web.reader import Reader
from gonadia.web.routes.context import App, Person, Sighted, reply
from gonadia.web.routes.pictures import Index, Place

router = APIRouter(prefix="/api/images/{key}")
CELLS_FROM_UM_PER_PX = 0.8  # on the screen; this bounds the cells of a tile
CLICK_UM = 0.7  # beyond a cell's outline
LABEL_REACH_PX = 40
BINS, STEPS = 60, 240  # of a marker's histogram
Region = Literal["nucleus", "ring"]
_PAINTED = {"call", "reviewed", "flags", "excluded"}


@router.get("/shapes/{level}/{column}/{row}")
def shapes(
    app: App,
    reader: Person,
    key: str,
    level: Annotated[int, Path(ge=-8, le=20)],
    column: Index,
    row: Index,
    channel: Annotated[int | None, Query(ge=0)] = None,
    region: Region = "nucleus",
) -> Response:
    """What to draw on a tile. With a `channel`, each cell has the threshold below which it is positive."""
    step = 2.0**level
    tile = shapely.box(*np.array([column, row, column + 1, row + 1]) * TILE_PX * step)
    with app.slide(key) as state:
        um_per_px, cells = state.model.um_per_px, None
        tubules = _tubules(state, state.tubules.at(tile, LABEL_REACH_PX * step), 0.6 * step, reader)
        if state.entry.has_nuclei and not reader.blind and step * um_per_px <= CELLS_FROM_UM_PER_PX:
            marker = None if channel is None else Marker("", region, channel=channel)
            cells = _cells(state, tile.buffer(REACH_UM / um_per_px), marker)
    return reply({"tubules": tubules, "cells": cells})


def _tubules(state: CorrectedSlide, numbers: list[int], tolerance_px: float, reader: Reader) -> list[Row]:
    """Describe the tubules of a tile. Empty values are left out, because there may be thousands."""
    tubules = []
    for number, ring in zip(
        numbers, rings([state.tubules.outline(n) for n in numbers], tolerance_px), strict=True
    ):
        call = state.tubules.call(number)
        verdict = {name: value for name, value in reader.verdict(call).items() if value and name in _PAINTED}
        if ring:
            tubules.append({"number": number, "x": call.x_px, "y": call.y_px, "ring": ring, **verdict})
    return tubules


def _cells(state: CorrectedSlide, place: shapely.Polygon, marker: Marker | None) -> Row:
    cells = state.cells.table(place.bounds)
    columns = {name: cells[name].tolist() for name in ("type", "tubule", "reviewed")}
    strengths = None
    if marker and state.measures(marker.channel):
        strengths = marker.strengths(cells).fillna(-1).astype(float).tolist()
    return columns | {"ring": cell_rings(state, cells), "strength": strengths}


@router.get("/at")
def object_at(
    app: App,
    reader: Person,
    key: str,
    x: Place,
    y: Place,
    cells: bool = False,
    stage: str = "",
    type: str = "",
) -> Response:
    """The tubule under a click, and the cell too if `cells` are in view and the filters show it."""
    point, cell = shapely.Point(x, y), None
    with app.slide(key) as state:
        tubule = state.tubules.holding(point)
        is_shown = not stage or (tubule and _at_stage(state, [tubule], stage))
        if cells and is_shown and state.entry.has_nuclei and not reader.blind:
            cell = state.cells.under(point, CLICK_UM, type)
    return reply({"tubule": tubule, "cell": cell})


@router.get("/matches")
def matches(app: App, reader: Sighted, key: str, stage: str = "", type: str = "") -> Response:
    """The numbers of the tubules at `stage`. With a `type`, the numbers of their cells of that type."""
    with app.slide(key, with_nuclei=bool(type)) as state:
        tubules = _at_stage(state, state.tubules.numbers(), stage)
        if not type:
            return reply(tubules)
        cells = state.cells.table()
    cells = cells[(cells["type"] == type) & cells.tubule.isin(tubules)]
    return reply(cells.sort_values("tubule", kind="stable").cell.tolist())


def _at_stage(state: CorrectedSlide, numbers: list[int], stage: str) -> list[int]:
    calls = (state.tubules.call(number) for number in numbers)
    return [call.tubule for call in calls if not call.excluded and stage in ("", call.stage)]


@router.get("/tubules/{number}")
def tubule(app: App, reader: Person, key: str, number: int) -> Response:
    with app.slide(key) as state:
        return reply(call_details(state, number, reader))


@router.get("/cells/{number}")
def cell(app: App, reader: Sighted, key: str, number: int) -> Response:
    with app.slide(key, with_nuclei=True) as state:
        return reply(cell_card(state, number, reader))


@router.get("/markers/{channel}")
def histogram(
    app: App,
    reader: Sighted,
    key: str,
    channel: int,
    region: Region | None = None,
    threshold: Annotated[float | None, Query(ge=0, le=1e30)] = None,
) -> Response:
    """A channel's histogram, and at each of the thresholds `steps`, how many cells are positive.

    It counts the cells that `markers.csv` does. The saved and the given threshold are among the steps.
    """
    with app.slide(key, with_nuclei=True) as state:
        if not state.measures(channel):
            raise HTTPException(404, "This channel was not measured.")
        saved, version = state.markers.get(channel), state.version("marker", channel)
        counted = _at_stage(state, state.tubules.numbers(), "")
        cells, types = state.cells.table(), state.model.protocol.types
    marker = Marker("", region or (saved.region if saved else "nucleus"), channel=channel)
    cells = cells[cells.tubule.isin(counted) & marker.means(cells).notna()]
    means = marker.means(cells).to_numpy(float)
    wanted = [level for level in (threshold, saved.threshold if saved else None) if level is not None]
    top = 1.1 * max([np.percentile(means, 99.8) if len(means) else 0, *wanted]) or 1
    steps = sorted({float(f"{level:.3g}") for level in np.linspace(0, top, STEPS)} | set(wanted))
    strengths, by_type = marker.strengths(cells), []
    for name in types:
        of_type = strengths[cells["type"] == name]
        known = np.sort(of_type.dropna().to_numpy())
        positives = len(known) - np.searchsorted(known, np.array(steps, known.dtype), "right")
        by_type.append({"type": name, "cells": len(of_type), "positives": positives.tolist()})
    return reply(
        {
            "version": version,
            "region": marker.region,
            "saved": saved and vars(saved),
            "top": top,
            "bins": np.histogram(means.clip(0, top), BINS, (0, top))[0].tolist(),
            "steps": steps,
            "types": by_type,
        }
    )
