"""Train the network that finds and types the cells of a smear."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from gonadia.images.files import read_rgb
from gonadia.recipes.datasets import nuinsseg_training_images, smear_boxes, smear_training_rows
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.stage import FOUR_STAGES
from gonadia.training.loop import Sample, fit
from gonadia.training.network_specs import rescale
from gonadia.training.networks import SmearNet, export
from gonadia.training.run import Run
from gonadia.training.smear_crops import (
    SmearField,
    at_working_zoom,
    cell_losses,
    guard_losses,
    simulated_sections,
    smear_crop,
    static_field,
    stored_smear,
)


def train_smear_network(run: Run, path: Path) -> None:
    rows: pd.DataFrame = smear_training_rows(run.data)
    real = []
    for row in rows.itertuples():
        rgb = read_rgb(run.data / "smear" / row.file)
        cells = smear_boxes(run.data / "smear" / row.boxes, rgb.shape)
        if len(cells):
            real.append(at_working_zoom(rgb, cells))
    weights = np.sqrt([len(field.cells) for field in real])
    drawn = [
        simulate_smear(stage, run.seed * 1000 + i, 640, 640)
        for i, stage in enumerate(["diestrus", *FOUR_STAGES] * run.scaled(20))
    ]
    simulated = [at_working_zoom(smear.pixels, smear.cells) for smear in drawn]
    foreign = _other_tissue(run.data)

    sections = simulated_sections(run)

    def sample(rng: np.random.Generator, guards: bool = False) -> Sample:
        defocus_px = rng.uniform(0.5, 9) if guards and rng.random() < 0.14 else 0.0
        if guards and rng.random() < 0.04:
            return smear_crop(rng, [sections[rng.integers(len(sections))]], is_smear=False)
        choice = rng.random()
        if choice < 0.08:
            return smear_crop(rng, [foreign[rng.integers(len(foreign))]], is_smear=False)
        if choice < 0.095:
            return smear_crop(rng, [static_field(rng)], is_smear=False)
        if choice < 0.22:
            return smear_crop(rng, [simulated[rng.integers(len(simulated))]], defocus_px=defocus_px)
        # Two smears laid over each other are crowded, and mix cells of two stages and stains.
        chosen = rng.choice(len(real), 1 + (choice < 0.32), p=weights / weights.sum())
        return smear_crop(rng, [real[i] for i in chosen], defocus_px=defocus_px)

    torch.manual_seed(run.seed)
    network = SmearNet()
    fit(run, "smear-cells", network, sample, cell_losses, steps=4500, batch=16, rate=2.5e-3)
    # Out of focus, a large cell looks like a small one seen close up. A second phase teaches them apart.
    fit(
        run,
        "smear-guards",
        network,
        partial(sample, guards=True),
        guard_losses,
        steps=1600,
        batch=16,
        rate=1.2e-3,
    )
    export(network, 3, path)


def _other_tissue(data: Path) -> list[SmearField]:
    tiles = nuinsseg_training_images(data)[::6]
    sections = sorted(data.glob("he/carnivore/images/*.jpg"))[::3] + sorted(
        data.glob("he/mouse_fields/images/*")
    )
    fluorescent = sorted(data.glob("dapi/dsb2018/images/*"))[::25] + sorted(
        data.glob("dapi/strip/0[4-7].png")
    )
    images = [stored_smear(read_rgb(path)) for path in tiles + sections + fluorescent]
    # Sections come at low power too, where their nuclei are as small as leukocytes.
    images += [rescale(image, 0.4) for image in images if min(image.shape[:2]) > 600] * 2
    return [SmearField(image, np.zeros((0, 4))) for image in images]
