"""Describe one smear, tubule or cell for the browser. Places are in pixels of the image."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import shapely

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.log import Kind
from gonadia.corrections.reviewed import with_counts
from gonadia.review.reader import Reader
from gonadia.review.session import Unknown, key_of
from gonadia.study.store import Row
from gonadia.testis.nuclei import RAY_ANGLES, nucleus_outlines

TUBULE_FRAME_UM = (280, 560)  # most tubules fit the first, and so are shown at one scale
CELL_FRAME_UM = 26


def rings(outlines: list[shapely.Polygon], tolerance_px: float) -> list[list[float]]:
    """Each outline's corners as x, y, x, y, and so on."""
    lines = shapely.simplify(shapely.get_exterior_ring(outlines), tolerance_px, preserve_topology=False)
    corners = shapely.get_coordinates(lines).ravel()
    flat = (corners.round(1) if tolerance_px < 2 else corners.round().astype(int)).tolist()
    ends = (2 * shapely.get_num_coordinates(lines).cumsum()).tolist()
    return [flat[start:end] for start, end in pairwise([0, *ends])]


def cell_rings(state: CorrectedImage, cells: pd.DataFrame) -> list[list[float]]:
    rays_px = np.reshape(list(cells.rays_um), (-1, len(RAY_ANGLES))) / state.model.um_per_px
    corners = nucleus_outlines(cells[["x_px", "y_px"]].to_numpy(float), rays_px.astype(float))
    return corners.round(1).reshape(-1, 2 * len(RAY_ANGLES)).tolist()


def call_card(state: CorrectedImage, number: int, reader: Reader) -> Row:
    """A tubule, or with `number` 0 a smear."""
    if number not in state.tubules:
        raise Unknown(f"There is no tubule {number} any more.")
    call = state.tubules.call(number)
    card = _identity(state, state.model.kind, number, reader) | reader.verdict(call)
    if state.model.kind == "smear":
        return card
    outline, um_per_px = state.tubules.outline(number), state.model.um_per_px
    low, high = np.reshape(outline.bounds, (2, 2))
    side_um = 1.1 * (high - low).max() * um_per_px
    x, y = (low + high) / 2 if side_um <= TUBULE_FRAME_UM[1] else (call["x_px"], call["y_px"])
    frame = [round(x), round(y), round(np.clip(side_um, *TUBULE_FRAME_UM) / um_per_px)]
    return card | {"frame": frame, "ring": rings([outline], 0.5 / um_per_px)[0]}


def call_details(state: CorrectedImage, number: int, reader: Reader) -> Row:
    """The card, with the evidence for the call."""
    card = call_card(state, number, reader)
    if reader.blind:
        return card
    call = state.tubules.call(number)
    if state.entry.facts.get("has_nuclei"):
        found = state.cells.of_tubule(number)["type"].value_counts()
        call = with_counts(call, {name: int(found.get(name, 0)) for name in state.model.protocol.types})
    return card | {
        "probabilities": list(call["probabilities"].items()),
        "counts": list(call["counts"].items()),
        "readings": [[who, own["stage"], own["blind"]] for who, own in call["readings"].items()],
        **{name: call.get(name) for name in ("condition", "diameter_um", "touches_edge", "drawn")},
    }


def cell_cards(state: CorrectedImage, cells: pd.DataFrame, reader: Reader) -> list[Row]:
    """`cells` are rows of `state.cells.table`."""
    return [
        _identity(state, "cell", cell["cell"], reader)
        | {
            "call": cell["type"],
            "reviewed": cell["reviewed"],
            "model": _known(cell["model_type"]),
            "raw": _known(cell["raw_type"]),
            "confidence": _known(cell["confidence"]),
            "tubule": cell["tubule"],
            "area_um2": cell["area_um2"],
            "frame": [round(cell["x_px"]), round(cell["y_px"]), round(CELL_FRAME_UM / state.model.um_per_px)],
            "ring": corners,
        }
        for cell, corners in zip(cells.to_dict("records"), cell_rings(state, cells), strict=True)
    ]


def cell_card(state: CorrectedImage, number: int, reader: Reader) -> Row:
    if number in state.cells:
        near = state.cells.table(state.cells.centre(number).buffer(1).bounds)
        for card in cell_cards(state, near[near.cell == number], reader):
            return card
    raise Unknown(f"There is no cell {number} any more.")


def _identity(state: CorrectedImage, kind: Kind, number: int, reader: Reader) -> Row:
    return {
        "image": key_of(state.entry),
        "label": reader.label(state.entry),
        "kind": kind,
        "number": number,
        "version": state.version(kind, number),
    }


def _known(value: Any) -> Any:
    return None if pd.isna(value) else value
