"""Train the network that finds and types the cells of a smear."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import numpy as np
import torch

from gonadia.models.network import Network
from gonadia.recipes.lavages import LabelledLavages
from gonadia.recipes.smear_fields import SmearFields
from gonadia.recipes.smear_zoom import refit_zoom
from gonadia.training.loop import Sample, Sampler, fit, training_device
from gonadia.training.networks import SmearNet, export
from gonadia.training.run import Run
from gonadia.training.smear_cameras import camera_crop, camera_losses, taught_losses
from gonadia.training.smear_crops import (
    SmearField,
    cell_losses,
    guard_losses,
    smear_crop,
    static_field,
)


def smear_network(run: Run) -> bytes:
    """Learn stained smears, then any camera and unstained ones, then real lavages that it labels itself."""
    torch.manual_seed(run.seed)
    fields = SmearFields(run)
    stained = _stained(run, fields)
    network = deepcopy(stained)
    fit(run, "smear-cameras", network, sampler(fields), camera_losses, steps=2400, batch=16, rate=2e-3)
    for steps in (3600, 5000):
        _self_taught(run, fields, stained, network, steps)
    return export(network, 3)


def _stained(run: Run, fields: SmearFields) -> SmearNet:
    real, simulated, foreign, sections = fields.boxed, fields.simulated, fields.other_tissue, fields.sections
    weights = np.sqrt([len(field.cells) for field in real])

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
    return network


def _self_taught(run: Run, fields: SmearFields, teacher: SmearNet, network: SmearNet, steps: int) -> None:
    labelled = LabelledLavages.of(fields.lavages, Network(export(network, 3)), run.seed)
    sample = sampler(fields, labelled)
    losses = partial(taught_losses, teacher.to(training_device()))
    fit(run, "smear-self-taught", network, sample, losses, steps=steps, batch=16, rate=1.5e-3)
    unstained = fields.simulated_lavages[::8] + labelled.carpets + (labelled.mixed + labelled.heaps) * 2
    refit_zoom(
        run, network, fields.boxed + fields.diestrus + fields.simulated[::4] + fields.carpets, unstained
    )


def sampler(fields: SmearFields, labelled: LabelledLavages | None = None) -> Sampler:
    """Real lavages of mostly leukocytes, cornified or nucleated cells are drawn equally often."""
    lavages = fields.lavages
    weights = np.sqrt([len(field.cells) for field in fields.boxed])
    unboxed = [lavage.unboxed() for lavage in lavages]
    commonest = np.array([lavage.shares.argmax() for lavage in lavages])
    chances = 1 / np.bincount(commonest)[commonest]

    def sample(rng: np.random.Generator) -> Sample:
        def one(among: list[SmearField]) -> list[SmearField]:
            return [among[rng.integers(len(among))]]

        def boxed(count: int) -> list[SmearField]:
            return [fields.boxed[i] for i in rng.choice(len(weights), count, p=weights / weights.sum())]

        def lavage() -> Sample:
            index = rng.choice(len(unboxed), p=chances / chances.sum())
            return camera_crop(rng, [unboxed[index]], is_stained=False, shares=lavages[index].shares)

        def layered(*layers: list[SmearField]) -> Sample:
            return camera_crop(rng, [field for layer in layers for field in one(layer)], is_stained=False)

        def leukocytes() -> Sample:
            """Seen too close, crowded ones are easily taken for epithelial cells at the right zoom."""
            layers = [field for _ in range(rng.integers(1, 4)) for field in one(fields.diestrus)]
            return camera_crop(rng, layers, too_close=0.55)

        sources: list[tuple[float, Callable[[], Sample]]] = [
            (0.06, lambda: camera_crop(rng, one(fields.other_tissue), is_smear=False)),
            (0.025, lambda: camera_crop(rng, one(fields.sections), is_smear=False)),
            (0.015, lambda: camera_crop(rng, [static_field(rng)], is_smear=False)),
            (0.07, lambda: camera_crop(rng, one(fields.simulated + fields.carpets * 2))),
            (0.07, lambda: camera_crop(rng, boxed(2))),
            (0.35, lambda: camera_crop(rng, boxed(1))),
            (0.05, leukocytes),
        ]
        if labelled:
            sources += [
                (0.11, lambda: layered(fields.simulated_lavages)),
                (0.08, lavage),
                (0.05, lambda: layered(labelled.metestrus)),
                (0.02, lambda: layered(labelled.metestrus, labelled.heaps)),
                (0.02, lambda: layered(labelled.heaps, labelled.heaps)),
                (0.05, lambda: layered(labelled.heaps)),
                (0.03, lambda: layered(labelled.carpets + labelled.mixed * 3)),
            ]
        else:
            sources += [
                (0.23, lambda: layered(fields.simulated_lavages)),
                (0.1, lavage),
                (0.03, lambda: camera_crop(rng, boxed(1), unstain=True)),
            ]
        return sources[rng.choice(len(sources), p=[share for share, _ in sources])][1]()

    return sample
