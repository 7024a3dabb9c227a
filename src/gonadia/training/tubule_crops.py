"""Training crops and losses for the tubule network, from labelled or simulated fields."""

from dataclasses import dataclass

import cv2
import numpy as np

from gonadia.simulate.noise import smooth_noise
from gonadia.simulate.section import Section, simulate_section
from gonadia.training import augment
from gonadia.training.loop import Sample
from gonadia.training.network_specs import NetworkSpec, rescale
from gonadia.training.networks import Maps
from gonadia.training.run import Run
from gonadia.training.targets import map_loss

SIDE = 192
# A tubule's core lies this far inside its membrane, so the cores of neighbours never touch.
CORE_UM = 11


@dataclass(frozen=True)
class TubuleField:
    """`truth` has two planes: distance inside the membrane in um, and 1 where that is known."""

    pixels: np.ndarray
    truth: np.ndarray


def simulated_tubules(run: Run, recipe: NetworkSpec, count: int, lifted_um: float = 0) -> list[TubuleField]:
    fields = []
    for index in range(run.scaled(count)):
        seed = run.seed * 10_000 + (1500 if lifted_um else 1000) + index
        missing = (0, 0, 0, 0, 0.05, 0.05, 0.5)[index % 7]
        damaged = (0, 0.05, 0.1, 0.1, 0.8)[index % 5]
        section = simulate_section(
            recipe.species,
            seed,
            (900, 900),
            damaged_share=damaged,
            capsule=index % 3 == 0 or lifted_um > 0,
            lifted_um=lifted_um,
            missing_share=missing,
        )
        fields.append(rendered_field(recipe, section, seed))
    return fields


def rendered_field(recipe: NetworkSpec, section: Section, seed: int) -> TubuleField:
    pixels = recipe.prepare(recipe.render(section, 1, seed).pixels, 1, recipe.tubule_um_per_px)
    return field_with_truth(pixels, section.distance_um.clip(0), np.ones_like(section.depth))


def field_with_truth(pixels: np.ndarray, distance_um: np.ndarray, known: np.ndarray) -> TubuleField:
    truth = np.dstack([np.minimum(distance_um, 100), known]).astype(np.float32)
    return TubuleField(pixels, cv2.resize(truth, pixels.shape[1::-1], interpolation=cv2.INTER_AREA))


def tubule_crop(rng: np.random.Generator, recipe: NetworkSpec, field: TubuleField) -> Sample:
    pixels, truth = field.pixels, field.truth
    if rng.random() < 0.15:
        # The pipeline mirrors an image at its edges; a narrow band teaches what that does to a strip.
        band = int(rng.integers(55, 110))
        top = rng.integers(max(1, len(pixels) - band))
        pixels, truth = pixels[top : top + band], truth[top : top + band]
    extent = np.array(pixels.shape[1::-1])
    zoom = float(np.exp(rng.normal(0, 0.18)))
    view = augment.random_view(rng, rng.uniform(0.15, 0.85, 2) * extent, zoom, SIDE)
    pixels, truth = augment.warp(pixels, view, SIDE), augment.warp(truth, view, SIDE)
    if rng.random() < 0.12:
        # A wide stretch of bare glass, which tubules may be torn against.
        glass = smooth_noise(rng, (SIDE, SIDE), 130) > rng.uniform(-1.2, 0.4)
        pixels[glass], truth[glass] = np.percentile(pixels, 2 if recipe.channels == 1 else 99), (0, 1)
    varied = recipe.vary(rng, pixels, coarsest=2.8, restain=0.9)
    if recipe.channels == 1 and rng.random() < 0.3:
        varied = np.sqrt(varied**2 + rng.uniform(0, 0.2) * np.exp(0.15 * smooth_noise(rng, (SIDE, SIDE), 90)))
    if recipe.channels == 3 and rng.random() < 0.2:
        varied = augment.as_coarse_jpeg(rng, varied, coarsest=2.5)
    if rng.random() < 0.12:
        # Scanners leave blocks unscanned, darker or whiter than any glass.
        rows, columns = (np.s_[:n] if rng.random() < 0.5 else np.s_[-n:] for n in rng.integers(20, SIDE, 2))
        varied[:, rows, columns], truth[rows, columns] = recipe.channels > 1, (0, 1)
    distance, known = rescale(truth, 0.5).transpose(2, 0, 1)[:, None]
    return {
        "pixels": varied,
        "inside": (distance / 2.5).clip(0, 1),
        "core": ((distance * zoom - CORE_UM) / 4 + 0.5).clip(0, 1),
        "weight": known * (1 + 1.5 * ((distance > 0) & (distance < CORE_UM))),
    }


def tubule_losses(output: Maps, truth: Maps) -> Maps:
    return {name: map_loss(output[name], truth[name], truth["weight"]) for name in ("inside", "core")}
