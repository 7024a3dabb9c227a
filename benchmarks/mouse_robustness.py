"""Whether a mouse tubule keeps its stage when the image changes, or a cell type is lost."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scoring import Figure, share

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_pixels
from gonadia.models.folder import load_model
from gonadia.parallel import core_count
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi
from gonadia.testis.analysis import Analysis, analyse_slide
from gonadia.testis.nuclei import nucleus_outlines
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling
from gonadia.testis.staging import TubuleCall

ELONGATED = ["elSpt-early", "elSpt-late"]
ARRESTS = [ELONGATED, ["RS", *ELONGATED]]
SEED = 800_000  # no model was trained on seeds this high

Analyse = Callable[[np.ndarray, float], Analysis]
# The true stage, the call, and the types of the tubule's cells that it should not have.
Knockout = tuple[str, TubuleCall, pd.Series]


def figures(staged: Path, folder: Path) -> Iterator[Figure]:
    model, protocol = load_model("mouse-dapi", folder), load_protocol("mouse-dapi")

    def analyse(pixels: np.ndarray, um_per_px: float) -> Analysis:
        return analyse_slide(ArrayImage(pixels, um_per_px), model, protocol, Tiling(core_count()))

    right, painted_out = [], []
    for row in pd.read_csv(staged / "labels.csv").itertuples():
        pixels = read_pixels(staged / row.file)[..., 0]
        variants = [
            (changed, row.um_per_px) for changed in (pixels, np.fliplr(pixels), np.rot90(pixels), pixels // 2)
        ]
        analyses = [analyse(*v) for v in variants + [(pixels, row.um_per_px * off) for off in (0.85, 1.15)]]
        right += [analysis.calls[_largest(analysis)].stage == row.stage for analysis in analyses]
        knockout = analyse(_without_elongated(pixels, analyses[0]), row.um_per_px)
        painted_out.append(_knockout(row.stage, knockout, _largest(knockout), ELONGATED))
    data = "The five example tubules, all trained on"
    measure = "same stage: as is, flipped, turned, dimmed, pixel size 15% off either way"
    yield share(data, measure, sum(right), len(right), "expert")
    yield from _losses("The same, with elongated spermatids painted out", painted_out, "expert")
    yield from _losses("Simulated arrests", list(_arrests(analyse, list(protocol.stages))), "simulated")


def _largest(analysis: Analysis) -> int:
    return int(np.argmax([tubule.outline.area for tubule in analysis.tubules]))


def _without_elongated(pixels: np.ndarray, analysis: Analysis) -> np.ndarray:
    """Fill the found spermatids, and 2 um around, with the dark level nearby. Missed ones stay and count."""
    um_per_px, nuclei = analysis.slide.um_per_px, analysis.nuclei
    chosen = analysis.cells["type"].isin(ELONGATED).to_numpy()
    mask = np.zeros(pixels.shape, np.float32)
    for rows, grown_um, value in ((chosen, 2, 1), (~chosen, 0, 0)):
        for ring in nucleus_outlines(nuclei.xy_um[rows], nuclei.rays_um[rows] + grown_um):
            cv2.fillPoly(mask, [(ring / um_per_px).astype(np.int32)], value)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(16 / um_per_px) | 1,) * 2)
    dark = cv2.GaussianBlur(cv2.morphologyEx(pixels, cv2.MORPH_OPEN, disc), (0, 0), 1 / um_per_px)
    mask = cv2.GaussianBlur(mask, (0, 0), 0.4 / um_per_px)
    return (pixels * (1 - mask) + dark * mask).astype(np.uint8)


def _knockout(stage: str, analysis: Analysis, index: int, lost: list[str]) -> Knockout:
    return stage, analysis.calls[index], analysis.cells["type"][analysis.cells.tubule == index + 1].isin(lost)


def _arrests(analyse: Analyse, stages: list[str]) -> Iterator[Knockout]:
    for seed, (stage, lost) in enumerate(((stage, lost) for stage in stages for lost in ARRESTS), SEED):
        section = simulate_section("mouse", seed, (480, 480), stages=[stage], losses=dict.fromkeys(lost, 1))
        analysis = analyse(render_dapi(section, 0.32, seed).pixels, 0.32)
        yield from (
            _knockout(stage, analysis, i, lost) for i, call in enumerate(analysis.calls) if not call.excluded
        )


def _losses(data: str, knockouts: list[Knockout], reference: str) -> Iterator[Figure]:
    n = len(knockouts)
    yield share(data, "stage kept", sum(call.stage == stage for stage, call, _ in knockouts), n, reference)
    safe = sum(call.stage == stage or bool(call.flags) for stage, call, _ in knockouts)
    yield share(data, "stage kept or flagged", safe, n, reference)
    reported = sum(
        any(f.startswith(("missing-elSpt", "no-sperm", "no-germ")) for f in c.flags) for _, c, _ in knockouts
    )
    yield share(data, "loss reported", reported, n, reference)
    ghosts = pd.concat([cells for _, _, cells in knockouts])
    yield share(data, "cells called a missing type", int(ghosts.sum()), len(ghosts), reference)
