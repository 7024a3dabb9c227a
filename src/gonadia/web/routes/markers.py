"""A channel's histogram, with the positive cells at each threshold on it."""

from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Response

from gonadia.testis.markers import Marker
from gonadia.web.routes.context import App, Sighted, reply
from gonadia.web.session import Unknown

router = APIRouter()
BINS, STEPS = 60, 240


@router.get("/api/images/{key}/markers/{channel}")
def histogram(
    app: App,
    reader: Sighted,
    key: str,
    channel: int,
    region: Literal["nucleus", "ring"] | None = None,
    threshold: Annotated[float | None, Query(ge=0, le=1e30)] = None,
) -> Response:
    """Counts the cells that `markers.csv` does. The saved and the given threshold are among the `steps`."""
    with app.slide(key, with_nuclei=True) as state:
        if not state.measures(channel):
            raise Unknown("This channel was not measured.")
        saved, version = state.markers.get(channel), state.version("marker", channel)
        counted = [n for n in state.tubules.numbers() if not state.tubules.call(n).excluded]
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
