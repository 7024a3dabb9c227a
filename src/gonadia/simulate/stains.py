"""Render a simulated section as a DAPI or an H&E image."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from gonadia.simulate.canvas import Canvas
from gonadia.simulate.chromatin import draw_chromatin
from gonadia.simulate.cytoplasm import (
    acrosomes,
    connective_tissue,
    epithelial_cytoplasm,
    residual_bodies,
    spermatid_lobes,
)
from gonadia.simulate.section import Section


@dataclass(frozen=True)
class Micrograph:
    """`pixels` is uint8, grey or RGB. `outlines_px` (n, 24, 2) follows the rows of `Section.nuclei`."""

    pixels: np.ndarray
    outlines_px: np.ndarray


def render_dapi(section: Section, um_per_px: float, seed: int) -> Micrograph:
    """Widefield fluorescence: nuclei, their haze, and faint cytoplasm."""
    rng = np.random.default_rng([seed, 1])
    canvas = Canvas(rng, section, um_per_px)
    # The faintest caps would be lost in the cytoplasm, and a network taught to find them invents nuclei.
    lit = replace(section, nuclei=section.nuclei.assign(gain=section.nuclei.gain.clip(lower=0.58)))
    chromatin = draw_chromatin(rng, lit, um_per_px, rng.uniform(0.6, 1.5))
    glow = rng.uniform(0.01, 0.11)
    fade = (1.3 - canvas.depth * 0.9).clip(0.15, 1) * np.exp(rng.uniform(0.15, 0.35) * canvas.noise(4))
    # Lobes of spermatid cytoplasm reach into the lumen.
    lobes = (canvas.noise(5.5) * 5 - 1).clip(0, 1) * (1 - np.abs(canvas.depth - 1) * 2).clip(0)
    fade += lobes * rng.uniform(0, 0.7)
    tails = canvas.strokes(0.006, 25, 0.8, 0, 0.7) * (canvas.depth > 1) * rng.uniform(0, 0.5)
    basal = rng.uniform(0, 0.12) * np.exp(-np.abs(canvas.distance_um) / 9)
    light = canvas.inside * (glow * (fade + tails) + basal)
    light += (
        canvas.stroma * rng.uniform(0.04, 0.22) * np.exp(0.25 * canvas.noise(14) + 0.12 * canvas.noise(2))
    )
    light += canvas.membrane(0.9) * rng.uniform(0, 0.14) * (1 + 0.5 * canvas.noise(20)).clip(0)
    light *= 1 - 0.6 * chromatin.body
    dimming = np.exp(0.15 * canvas.noise(120))
    nuclei = chromatin.density * dimming * (1.12 - rng.uniform(0, 0.35) * canvas.depth.clip(0, 1))
    halo = canvas.blur(nuclei, 1.8) * rng.uniform(0.08, 0.3)
    light += nuclei * 0.8 + halo + canvas.blur(nuclei, 7) * rng.uniform(0.03, 0.22)
    light = canvas.out_of_focus_patches(canvas.blur(light, rng.uniform(0.12, 0.3)), rng.uniform(0.3, 0.8))
    counts = light * rng.uniform(110, 190) + rng.uniform(1, 7)
    counts += rng.standard_normal(canvas.shape, np.float32) * np.sqrt(counts.clip(0)) * rng.uniform(0.03, 0.2)
    return Micrograph(counts.clip(0, 255).astype(np.uint8), chromatin.outlines_px)


def render_he(section: Section, um_per_px: float, seed: int, lobed: bool = False) -> Micrograph:
    """Haematoxylin and eosin in transmitted light. Each seed is another laboratory's fixation and stain.

    With `lobed`, the spermatids' cytoplasm has parted into long lobes, as it often has in rodents.
    """
    rng = np.random.default_rng([seed, 2])
    canvas = Canvas(rng, _as_fixed(rng, section), um_per_px)
    chromatin = draw_chromatin(rng, canvas.section, um_per_px, rng.uniform(0.4, 0.9))
    # Acid fixatives clump the chromatin, and leave the nucleus clear between the clumps.
    detail = chromatin.density - canvas.blur(chromatin.density, 0.9)
    clumped = chromatin.density + rng.uniform(0, 1.6) * detail
    nuclear = clumped.clip(0) ** rng.uniform(0.85, 1.3) * rng.uniform(0.45, 1.2)
    outside_nuclei = 1 - rng.uniform(0.2, 0.9) * chromatin.body
    cytoplasm = epithelial_cytoplasm(canvas, chromatin.body) * outside_nuclei
    cytoplasm += canvas.scaled(section.lining) * rng.uniform(0.3, 0.6) * np.exp(0.12 * canvas.noise(2))
    collagen, lumps = connective_tissue(canvas) * outside_nuclei, residual_bodies(canvas)
    blood = canvas.scaled(section.blood) * (canvas.noise(4) + 0.8).clip(0, 1)
    eosin = cytoplasm + collagen + nuclear * rng.uniform(0, 0.5) + lumps * rng.uniform(0.4, 0.9) + 1.2 * blood
    if lobed:
        lobes, clefts = spermatid_lobes(canvas, chromatin.body)
        eosin = (eosin + lobes) * (1 - clefts)
        cytoplasm = (cytoplasm + rng.uniform(0, 0.4) * lobes) * (1 - clefts)
    haematoxylin = nuclear + cytoplasm * rng.uniform(0.1, 0.65) + collagen * rng.uniform(0.03, 0.4)
    haematoxylin = haematoxylin + lumps * rng.uniform(0.1, 0.5)

    dyes = np.array([[0.85, 1.05, 0.52], [0.17, 0.95, 0.45]]) * rng.lognormal(0, 0.15, (2, 3))
    amounts = np.dstack([haematoxylin, eosin]).astype(np.float32)
    density = cv2.transform(amounts, dyes.T * rng.uniform(0.6, 1.3))
    light = np.exp(-density * (np.exp(0.08 * canvas.noise(200)) * (1 - 0.8 * acrosomes(canvas)))[..., None])
    light = canvas.out_of_focus_patches(canvas.blur(light, rng.uniform(0.1, 0.38)), rng.uniform(0.25, 0.6))
    light += (1 - light) * rng.uniform(0, 0.18)  # glare in the optics
    counts = light * (rng.uniform(215, 250) * rng.uniform(0.95, 1, 3)).astype(np.float32)
    counts += rng.standard_normal(counts.shape, np.float32) * rng.uniform(0.5, 3)
    return Micrograph(counts.clip(0, 255).astype(np.uint8), chromatin.outlines_px)


def _as_fixed(rng: np.random.Generator, section: Section) -> Section:
    """Fixation shrinks nuclei, and darkens some kinds more than others."""
    looks, nuclei = list(section.anatomy.looks), section.nuclei
    gain, size = (
        nuclei.look.map(dict(zip(looks, rng.lognormal(0, spread, len(looks)), strict=True)))
        for spread in (0.14, 0.035)
    )
    size *= rng.uniform(0.86, 1.04)
    fixed = nuclei.assign(gain=nuclei.gain.clip(lower=0.55) * gain, size=nuclei["size"] * size)
    return replace(section, nuclei=fixed)
