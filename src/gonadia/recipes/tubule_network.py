"""Train the networks that outline tubules."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
import pandas as pd
import torch

from gonadia.images.files import read_pixels, read_rgb
from gonadia.recipes import datasets
from gonadia.simulate.ducts import Kind
from gonadia.simulate.noise import smooth_noise
from gonadia.simulate.section import simulate_section
from gonadia.training.loop import Sample, fit
from gonadia.training.network_specs import DOG_HE, MOUSE_DAPI, NetworkSpec, rescale
from gonadia.training.networks import UNet, export
from gonadia.training.run import Run
from gonadia.training.tubule_crops import (
    TubuleField,
    field_with_truth,
    rendered_field,
    simulated_tubules,
    tubule_crop,
    tubule_losses,
)

Sources = Sequence[tuple[float, Sequence[TubuleField]]]


def train_mouse_tubules(run: Run, path: Path) -> None:
    recipe, staged = MOUSE_DAPI, run.data / "dapi" / "staged"
    cut_outs = []
    for row in pd.read_csv(staged / "labels.csv").itertuples():
        pixels, mask = (
            np.pad(read_pixels(staged / name)[..., 0], round(90 / row.um_per_px))
            for name in (row.file, row.file.replace(".png", "_mask.png"))
        )
        cut_outs.append(_labelled(recipe, pixels, mask > 127, row.um_per_px))
    cultures = [read_rgb(p)[:256, :256, 0] for p in sorted(run.data.glob("dapi/dsb2018/images/*"))[::3]]
    organs = [255 - tile[..., 0] for tile in _other_organs(run.data)]
    others = _mosaics(recipe, [c for c in cultures if c.shape == (256, 256)], 0.5) + _mosaics(
        recipe, organs, 0.25
    )
    sources = [
        (0.86, simulated_tubules(run, recipe, 150) + simulated_tubules(run, recipe, 30, lifted_um=220)),
        (0.05, cut_outs),
        (0.06, others),
        (0.03, _static(run, recipe)),
    ]
    network = _network(run, recipe)
    _fit(run, "mouse-tubules", recipe, network, sources, steps=7500, rate=4e-3)
    export(network, 1, path)


def train_dog_tubules(run: Run, paths: dict[str, Path]) -> None:
    """Learn from simulation and mouse fields, then also from mink, then also from the few bear fields.

    `paths` maps what to leave out to a file: an animal, "bear" for all bears, or "none".
    """
    recipe = DOG_HE
    animals = {
        animal: [_labelled(recipe, read_rgb(p), datasets.carnivore_tubules(p), 0.4) for p in images]
        for animal, images in datasets.carnivore_fields(run.data).items()
    }
    mice = [
        _labelled(recipe, read_rgb(p), datasets.label_image(p, "masks") > 0, 0.302, only_near=True)
        for p in sorted(run.data.glob("he/mouse_fields/images/*.jpg"))
    ]
    others = _mosaics(recipe, _other_organs(run.data), datasets.NUINSSEG_UM_PER_PX)
    smears = datasets.smear_training_rows(run.data).file[::10]
    others += [_empty(recipe.prepare(read_rgb(run.data / "smear" / f), 1, 2)) for f in smears]
    common = [
        (0.4, simulated_tubules(run, recipe, 130)),
        (0.16, simulated_tubules(run, replace(recipe, species="mouse"), 50)),
        (0.1, _beside_ducts(run, recipe)),
        (0.08, mice),
        (0.06, others),
        (0.01, _static(run, recipe)),
    ]
    for left_out, path in paths.items():
        mink, bears = (
            [f for name, own in animals.items() if name.startswith(kind) and name != left_out for f in own]
            for kind in ("mink", "bear")
        )
        network = _network(run, recipe)
        _fit(run, "dog-tubules", recipe, network, common, steps=13_000, rate=5e-3)
        name = f"dog-tubules-mink-without-{left_out if left_out.startswith('mink') else 'none'}"
        _fit(run, name, recipe, network, [*common, (0.45, mink)], steps=1400, rate=2e-3)
        if left_out != "bear":
            sources = [*common, (0.35, mink), (0.45, bears)]
            _fit(
                run, f"dog-tubules-bears-without-{left_out}", recipe, network, sources, steps=700, rate=1.5e-3
            )
        export(network, 3, path)


def _network(run: Run, recipe: NetworkSpec) -> UNet:
    torch.manual_seed(run.seed)
    return UNet(recipe.channels, [16, 32, 48, 64, 96], {"inside": 1, "core": 1})


def _fit(
    run: Run, name: str, recipe: NetworkSpec, network: UNet, sources: Sources, steps: int, rate: float
) -> None:
    shares = np.array([share for share, _ in sources])

    def sample(rng: np.random.Generator) -> Sample:
        fields = sources[rng.choice(len(sources), p=shares / shares.sum())][1]
        return tubule_crop(rng, recipe, fields[int(rng.integers(len(fields)))])

    fit(run, name, network, sample, tubule_losses, steps=steps, batch=8, rate=rate)


def _beside_ducts(run: Run, recipe: NetworkSpec) -> list[TubuleField]:
    """Vessels, rete and epididymis, among tubules of which many are atrophic and so look much like them."""
    fields, kinds = [], get_args(Kind)
    for index in range(run.scaled(36)):
        seed, kind = run.seed * 10_000 + 1700 + index, kinds[index % len(kinds)]
        share = 0.3 if kind == "vessels" else (0.6, 1)[index % 2]
        section = simulate_section(
            recipe.species, seed, (800, 800), damaged_share=0.5, missing_share=share, ducts=kind
        )
        fields.append(rendered_field(recipe, section, seed))
    return fields


def _labelled(
    recipe: NetworkSpec, pixels: np.ndarray, labels: np.ndarray, um_per_px: float, only_near: bool = False
) -> TubuleField:
    """With `only_near`, other tubules are unlabelled, so only a thin band outside the labels is known."""
    labels, square = labels.astype(np.uint16), np.ones((3, 3), np.uint8)
    interior = (labels > 0) & (cv2.erode(labels, square) == cv2.dilate(labels, square))
    distance = cv2.distanceTransform(interior.astype(np.uint8), cv2.DIST_L2, 5) * um_per_px
    outside = cv2.distanceTransform((labels == 0).astype(np.uint8), cv2.DIST_L2, 5) * um_per_px
    known = outside < (5 if only_near else np.inf)
    return field_with_truth(recipe.prepare(pixels, um_per_px, recipe.tubule_um_per_px), distance, known)


def _empty(pixels: np.ndarray) -> TubuleField:
    return field_with_truth(pixels, np.zeros(pixels.shape[:2]), np.ones(pixels.shape[:2]))


def _other_organs(data: Path) -> list[np.ndarray]:
    return [read_rgb(p) for p in datasets.nuinsseg_training_images(data)]


def _mosaics(recipe: NetworkSpec, tiles: list[np.ndarray], um_per_px: float) -> list[TubuleField]:
    """Tissue without tubules: runs of nine small tiles, joined to fill a crop."""
    small = [rescale(tile, um_per_px) for tile in tiles]
    joined = (
        np.vstack([np.hstack(small[i + j : i + j + 3]) for j in (0, 3, 6)])
        for i in range(0, len(small) - 8, 9)
    )
    return [_empty(recipe.prepare(mosaic, 1, recipe.tubule_um_per_px)) for mosaic in joined]


def _static(run: Run, recipe: NetworkSpec) -> list[TubuleField]:
    rng = np.random.default_rng(run.seed)
    grains = np.exp(rng.uniform(0, 4, 24))
    planes = (
        np.dstack([smooth_noise(rng, (400, 400), grain) for _ in range(recipe.channels)]) for grain in grains
    )
    return [_empty(recipe.prepare((150 + rng.uniform(3, 50) * noise).clip(0), 1, 2)) for noise in planes]
