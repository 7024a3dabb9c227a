"""Train the networks that find, outline and type nuclei."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from gonadia.images.files import read_rgb
from gonadia.models.network import Network
from gonadia.recipes import datasets
from gonadia.recipes.dapi_nuclei import model_labelled
from gonadia.recipes.he_nuclei import labelled_tubules
from gonadia.testis.nuclei import RAY_ANGLES
from gonadia.testis.protocol import load_protocol
from gonadia.training.loop import Sample, fit
from gonadia.training.network_specs import DOG_HE, MOUSE_DAPI, NetworkSpec
from gonadia.training.networks import UNet, export
from gonadia.training.nucleus_crops import (
    NucleusField,
    nucleus_crop,
    simulated_nuclei,
)
from gonadia.training.run import Run
from gonadia.training.targets import object_losses


def train_mouse_nuclei(run: Run, path: Path, tubules: Network) -> None:
    """Learn from simulation, then also from real tubules that this first network labels."""
    network, simulated = _network(run, MOUSE_DAPI), simulated_nuclei(run, MOUSE_DAPI)
    _fit(run, "mouse-nuclei", MOUSE_DAPI, network, [(1, simulated)], steps=3600, rate=4e-3)
    export(network, 1, path)
    real = model_labelled(run.data, {"tubules": tubules, "nuclei": Network(path.read_bytes())})
    _fit(
        run,
        "mouse-nuclei-real",
        MOUSE_DAPI,
        network,
        [(0.75, simulated), (0.25, real or simulated)],
        steps=1800,
        rate=2e-3,
    )
    export(network, 1, path)


def train_dog_nuclei(run: Run, path: Path) -> None:
    """Learn from simulation and other organs' nuclei, then also from real tubules of mouse and bear."""
    network = _network(run, DOG_HE)
    dogs, mice = simulated_nuclei(run, DOG_HE), simulated_nuclei(run, DOG_HE, "mouse", 90)
    organs = _nuinsseg(run.data)
    sources = [(0.53, dogs), (0.2, mice), (0.27, organs)]
    _fit(run, "dog-nuclei", DOG_HE, network, sources, steps=3600, rate=4e-3)
    export(network, 3, path)
    real = labelled_tubules(run.data, Network(path.read_bytes()))
    # Without these it expects germ cells in any epithelium, and would hide the loss of them.
    types = load_protocol(DOG_HE.name).germ_types
    depleted = [
        field
        for first, count in ((0, 50), (2, 20), (3, 30))
        for field in simulated_nuclei(run, DOG_HE, count=count, lost=types[first:])
    ]
    sources = [(0.35, dogs), (0.16, depleted), (0.05, mice), (0.22, organs), (0.22, real)]
    _fit(run, "dog-nuclei-real", DOG_HE, network, sources, steps=10_000, rate=4e-3)
    export(network, 3, path)


def _network(run: Run, recipe: NetworkSpec) -> UNet:
    torch.manual_seed(run.seed)
    maps = {"centre": 1, "kind": len(load_protocol(recipe.name).types), "size": len(RAY_ANGLES)}
    return UNet(recipe.channels, [32, 48, 64, 96], maps)


def _fit(
    run: Run,
    name: str,
    recipe: NetworkSpec,
    network: UNet,
    sources: Sequence[tuple[float, list[NucleusField]]],
    steps: int,
    rate: float,
) -> None:
    def sample(rng: np.random.Generator) -> Sample:
        fields = sources[rng.choice(len(sources), p=[share for share, _ in sources])][1]
        return nucleus_crop(rng, recipe, fields[rng.integers(len(fields))])

    fit(run, name, network, sample, object_losses, steps=steps, batch=8, rate=rate)


def _nuinsseg(data: Path) -> list[NucleusField]:
    """Real H&E nuclei of other organs teach where nuclei are, and nothing about their type."""
    fields, factor = [], datasets.NUINSSEG_UM_PER_PX / DOG_HE.cell_um_per_px
    for path in datasets.nuinsseg_split(data)[0]:
        labels = datasets.label_image(path, "instances")
        rings = []
        for label in np.unique(labels)[1:]:
            contours, _ = cv2.findContours(
                (labels == label).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
            )
            ring = max(contours, key=len)[:, 0]
            if len(ring) >= 12:
                rings.append(ring[np.linspace(0, len(ring), 24, endpoint=False).astype(int)])
        outlines = (np.array(rings).reshape(-1, 24, 2) + 0.5) * factor - 0.5
        kinds = np.zeros((len(rings), len(load_protocol(DOG_HE.name).types)))
        fields.append(
            NucleusField(
                DOG_HE.prepare(read_rgb(path), datasets.NUINSSEG_UM_PER_PX, DOG_HE.cell_um_per_px),
                outlines,
                kinds,
            )
        )
    return fields
