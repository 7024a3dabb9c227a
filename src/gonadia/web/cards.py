"""Describe one smear, tubule or cell for the browser. Places are in pixels of the image."""

from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from fastapi import HTTPException

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import Kind
from gonadia.corrections.reviewed import with_counts
from gonadia.study.store import Row
from gonadia.testis.cell_table import cell_outlines
from gonadia.testis.nuclei import RAY_ANGLES
from gonadia.web.reader import Reader, key_of

TUBULE_FRAME_UM = (280, 560)  # most tubules fit the first, and so are shown at one scale
CELL_FRAME_UM = 26


def rings(outlines: list[shapely.Polygon], tolerance_px: float) -> list[list[float]]:
    """Each outline's corners as x, y, x, y, and so on."""
    lines = shapely.simplify(shapely.get_exterior_ring(outlines), tolerance_px, preserve_topology=False)
    corners = shapely.get_coordinates(lines).ravel()
    flat = (corners.round(1) if tolerance_px < 2 else corners.round().astype(int)).tolist()
    ends = (2 * shapely.get_num_coordinates(lines).cumsum()).tolist()
    return [flat[start:end] for start, end in pairwise([0, *ends])]


def cell_rings(state: CorrectedSlide, cells: pd.DataFrame) -> list[list[float]]:
    corners = cell_outlines(cells, state.model.um_per_px)
    return corners.round(1).reshape(-1, 2 * len(RAY_ANGLES)).tolist()


def call_card(state: CorrectedImage, number: int, reader: Reader) -> Row:
    """A smear, or a tubule with its outline and the square that shows it."""
    if not state.has(state.entry.staged_object, number):
        raise HTTPException(404, f"There is no tubule {number} any more.")
    card = identity(state, state.entry.staged_object, number, reader)
    card |= reader.verdict(state.stage_call(number))
    if not isinstance(state, CorrectedSlide):
        return card
    call, um_per_px = state.tubules.call(number), state.entry.um_per_px
    outline = call.outline
    low, high = np.reshape(outline.bounds, (2, 2))
    side_um = 1.1 * (high - low).max() * um_per_px
    x, y = (low + high) / 2 if side_um <= TUBULE_FRAME_UM[1] else (call.x_px, call.y_px)
    frame = [round(x), round(y), round(np.clip(side_um, *TUBULE_FRAME_UM) / um_per_px)]
    card |= {"frame": frame, "um_per_px": um_per_px, "point": [call.x_px, call.y_px]}
    return card | {"ring": rings([outline], 0.5 / um_per_px)[0]}


def call_details(state: CorrectedImage, number: int, reader: Reader) -> Row:
    """Describe a smear or tubule as `call_card` does, and add the evidence for its stage."""
    card = call_card(state, number, reader)
    if reader.blind:
        return card
    call = state.stage_call(number)
    if isinstance(state, CorrectedSlide) and state.entry.has_nuclei:
        found = state.cells.of_tubule(number)["type"].value_counts()
        counts = {name: int(found.get(name, 0)) for name in state.entry.cell_types}
        call = with_counts(state.tubules.call(number), counts)
    return card | {
        "probabilities": list(call.probabilities.items()),
        "counts": list(call.counts.items()),
        "readings": [
            *([who, label.name, False] for who, label in call.labels_by_reader.items() if not label.blind),
            *([who, stage, True] for who, stage in call.blind_readings.items()),
        ],
        **{name: getattr(call, name, None) for name in ("condition", "diameter_um", "touches_edge", "drawn")},
    }


def cell_cards(state: CorrectedSlide, cells: pd.DataFrame, reader: Reader) -> list[Row]:
    """Describe each of `cells`, which are rows of `state.cells.table`."""
    side_px = round(CELL_FRAME_UM / state.model.um_per_px)
    named = cells.rename(columns={"type": "call", "model_type": "model"})  # as on the card of a tubule
    return [
        identity(state, "cell", cell["cell"], reader)
        | cell
        | {"frame": [round(cell["x_px"]), round(cell["y_px"]), side_px], "ring": ring}
        for cell, ring in zip(json_rows(named.drop(columns="rays_um")), cell_rings(state, cells), strict=True)
    ]


def cell_card(state: CorrectedSlide, number: int, reader: Reader) -> Row:
    if number in state.cells:
        near = state.cells.table(state.cells.centre(number).buffer(1).bounds)
        for card in cell_cards(state, near[near.cell == number], reader):
            return card
    raise HTTPException(404, f"There is no cell {number} any more.")


def identity(state: CorrectedImage, kind: Kind, number: int, reader: Reader) -> Row:
    """What the browser sends back to name this object in a change."""
    return {
        "image": key_of(state.entry),
        "label": reader.label(state.entry),
        "kind": kind,
        "number": number,
        "version": state.version(kind, number),
    }


def json_rows(table: pd.DataFrame) -> list[Row]:
    """A table's rows as JSON can hold them, with None for each missing value."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
