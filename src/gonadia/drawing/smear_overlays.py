"""Draw the evidence for a smear's stage: its cells, and a heat map per stage."""

import cv2
import numpy as np

from gonadia.drawing.colours import colours_for
from gonadia.drawing.picture import SHIFT, Picture, fixed, lettered, resized
from gonadia.smear.analysis import SmearAnalysis
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import UNSCORABLE

SIDE_PX = (800, 1600)
PANEL_PX = 480
_HOT = (213, 60, 0)


def cell_overlay(analysis: SmearAnalysis, um_per_px: float | None) -> Picture:
    photo, field, call = analysis.photo, analysis.field, analysis.call
    longest = max(photo.pixels.shape[:2])
    zoom = float(np.clip(longest, *SIDE_PX)) / longest
    pixels, scale = resized(photo.pixels, zoom), zoom * photo.scale
    picture_um_per_px = um_per_px / scale if um_per_px else None
    if call.stage == UNSCORABLE:
        return Picture(pixels, f"Model: {call.stage} ({', '.join(call.flags)})", {}, picture_um_per_px)
    colours = list(colours_for(CELL_TYPES).values())
    centres, radii = fixed(field.xy_px * scale - 0.5).tolist(), fixed(field.width_px * scale / 2).tolist()
    for centre, radius, kind in zip(centres, radii, field.kinds.argmax(axis=1), strict=True):
        cv2.circle(pixels, centre, radius, colours[kind], 1 + (radius > 9 << SHIFT), cv2.LINE_8, SHIFT)
    shares = zip(CELL_TYPES, field.counts, field.counts / max(1, field.counts.sum()), colours, strict=True)
    legend = {f"{name} {n} ({share:.0%})": colour for name, n, share, colour in shares}
    title = ", ".join([f"Model: {call.stage} {call.probabilities[call.stage]:.2f}", *call.flags])
    return Picture(pixels, title, legend, picture_um_per_px)


def heat_maps(analysis: SmearAnalysis, um_per_px: float | None) -> Picture:
    """A grey panel per stage, side by side, coloured on one scale where the field speaks for that stage."""
    photo = analysis.photo
    zoom = PANEL_PX / max(photo.pixels.shape[:2])
    grey = cv2.cvtColor(resized(cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2GRAY), zoom), cv2.COLOR_GRAY2RGB)
    hot = np.tile(np.array(_HOT, np.uint8), (*grey.shape[:2], 1))
    top = max(float(np.percentile([heat[::2, ::2] for heat in analysis.heat.values()], 99.8)), 1e-30)
    panels = []
    for heat in analysis.heat.values():
        share = 0.85 * np.sqrt(cv2.resize((heat / top).clip(0, 1).astype(np.float32), grey.shape[1::-1]))
        panel = cv2.blendLinear(hot, grey, share, 1 - share)
        panels.append(cv2.copyMakeBorder(panel, 30, 0, 3, 3, cv2.BORDER_CONSTANT, value=(255, 255, 255)))
    labels = [
        ((index * panels[0].shape[1] + 6, 15), f"{stage} {analysis.call.probabilities[stage]:.2f}")
        for index, stage in enumerate(analysis.heat)
    ]
    scale = um_per_px / zoom / photo.scale if um_per_px else None
    pixels = lettered(np.hstack(panels), labels, 20, "lm")
    return Picture(pixels, "Evidence", {"speaks for the stage": _HOT}, scale)
