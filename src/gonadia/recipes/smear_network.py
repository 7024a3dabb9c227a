"""Train the network that finds and types the cells of a smear."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.recipes.datasets import (
    nuinsseg_training_images,
    smear_boxes,
    smear_training_rows,
)
from gonadia.recipes.lavages import carpets_and_heaps, sprinkled, training_lavages
from gonadia.recipes.resuming import as_onnx
from gonadia.recipes.sampling import Sampler, examples
from gonadia.recipes.smear_zoom import refit_zoom
from gonadia.recipes.unfolding import load_unfolded
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.stage import FOUR_STAGES
from gonadia.training.loop import Sample, fit, training_device
from gonadia.training.network_specs import rescale
from gonadia.training.networks import SmearNet
from gonadia.training.run import Run
from gonadia.training.smear_cameras import camera_crop, camera_losses, simulated_lavages, taught_losses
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


def smear_network(run: Run) -> bytes:
    """Learn stained smears, then any camera and unstained ones, then real lavages that it labels itself."""
    torch.manual_seed(run.seed)
    fields = _Fields(run)
    stained = as_onnx(_stained(run, fields), 3)
    sample = _sampler(fields)
    network = _resumed(stained, sample, run)
    fit(run, "smear-cameras", network, sample, camera_losses, steps=2400, batch=16, rate=2e-3)
    return _self_taught(run, fields, stained, as_onnx(network, 3))


class _Fields:
    """What the rounds learn from. Each set is read or drawn when it is first needed."""

    def __init__(self, run: Run) -> None:
        self.run = run

    @cached_property
    def boxed(self) -> list[SmearField]:
        fields = []
        for row in smear_training_rows(self.run.data).itertuples():
            rgb = read_rgb(self.run.data / "smear" / row.file)
            cells = smear_boxes(self.run.data / "smear" / row.boxes, rgb.shape)
            if len(cells):
                fields.append(at_working_zoom(rgb, cells))
        return fields

    @cached_property
    def simulated(self) -> list[SmearField]:
        drawn = (
            simulate_smear(stage, self.run.seed * 1000 + i, 640, 640)
            for i, stage in enumerate(["diestrus", *FOUR_STAGES] * self.run.scaled(20))
        )
        return [at_working_zoom(smear.pixels, smear.cells) for smear in drawn]

    @cached_property
    def carpets(self) -> list[SmearField]:
        drawn = (
            simulate_smear("diestrus", self.run.seed * 1000 + 500 + i, 400, 400, covered=0.6 + i % 4 * 0.5)
            for i in range(self.run.scaled(16))
        )
        return [at_working_zoom(smear.pixels, smear.cells) for smear in drawn]

    @cached_property
    def simulated_lavages(self) -> list[SmearField]:
        return simulated_lavages(self.run.seed * 1000 + 10_000, self.run.scaled(280))

    @cached_property
    def other_tissue(self) -> list[SmearField]:
        return _other_tissue(self.run.data)

    @cached_property
    def sections(self) -> list[SmearField]:
        return simulated_sections(self.run)


def _stained(run: Run, fields: _Fields) -> SmearNet:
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


def _self_taught(run: Run, fields: _Fields, stained: bytes, any_camera: bytes) -> bytes:
    sample = _sampler(fields, Network(any_camera))
    network, teacher = _resumed(any_camera, sample, run), _resumed(stained, sample, run)
    losses = partial(taught_losses, teacher.to(training_device()))
    fit(run, "smear-self-taught", network, sample, losses, steps=3600, batch=16, rate=1.5e-3)
    carpets, heaps = carpets_and_heaps(training_lavages(run.data), Network(any_camera))
    unstained = fields.simulated_lavages[::8] + (carpets + heaps * 2) * 2
    refit_zoom(run, network, fields.boxed + fields.simulated[::4] + fields.carpets, unstained)
    return as_onnx(network, 3)


def _resumed(exported: bytes, sample: Sampler, run: Run) -> SmearNet:
    network = SmearNet(pretrained=False)
    load_unfolded(network, exported, torch.from_numpy(examples(sample, run.seed)).float())
    return network


def _sampler(fields: _Fields, labeller: Network | None = None) -> Sampler:
    """Real lavages of mostly leukocytes, cornified or nucleated cells are drawn equally often."""
    lavages = training_lavages(fields.run.data)
    weights = np.sqrt([len(field.cells) for field in fields.boxed])
    unboxed = [lavage.unboxed() for lavage in lavages]
    commonest = np.array([lavage.shares.argmax() for lavage in lavages])
    chances = 1 / np.bincount(commonest)[commonest]
    carpets, heaps = carpets_and_heaps(lavages, labeller) if labeller else ([], [])
    mixing = np.random.default_rng(fields.run.seed)
    metestrus = [sprinkled(mixing, heap, carpet) for heap in heaps for carpet in carpets]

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

        sources: list[tuple[float, Callable[[], Sample]]] = [
            (0.06, lambda: camera_crop(rng, one(fields.other_tissue), is_smear=False)),
            (0.025, lambda: camera_crop(rng, one(fields.sections), is_smear=False)),
            (0.015, lambda: camera_crop(rng, [static_field(rng)], is_smear=False)),
            (0.07, lambda: camera_crop(rng, one(fields.simulated + fields.carpets * 2))),
            (0.07, lambda: camera_crop(rng, boxed(2))),
            (0.4, lambda: camera_crop(rng, boxed(1))),
        ]
        if labeller:
            sources += [
                (0.16, lambda: layered(fields.simulated_lavages)),
                (0.06, lavage),
                (0.05, lambda: layered(metestrus)),
                (0.02, lambda: layered(metestrus, heaps)),
                (0.02, lambda: layered(heaps, heaps)),
                (0.05, lambda: layered(carpets + heaps * 3)),
            ]
        else:
            sources += [
                (0.23, lambda: layered(fields.simulated_lavages)),
                (0.1, lavage),
                (0.03, lambda: camera_crop(rng, boxed(1), unstain=True)),
            ]
        return sources[rng.choice(len(sources), p=[share for share, _ in sources])][1]()

    return sample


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
