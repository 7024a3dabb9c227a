"""Train the networks that find, outline and type nuclei.

Each has two phases. The first learns nuclei from nothing, mostly in simulated tissue. The second goes on
from there with more real pictures, and teaches two scans of each crop to agree.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from gonadia.models.network import Network
from gonadia.recipes import he_fields
from gonadia.recipes.agreement import TwoScans, paired_crop
from gonadia.recipes.count_balance import CountBalance
from gonadia.recipes.dapi_nuclei import labelled_dapi
from gonadia.recipes.he_nuclei import labelled_tubules
from gonadia.recipes.resuming import as_onnx, resume_from
from gonadia.recipes.sampling import examples, mixture
from gonadia.recipes.self_labelled import Mirrored
from gonadia.testis.nuclei import RAY_ANGLES
from gonadia.testis.protocol import load_protocol
from gonadia.training.loop import fit
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI, NetworkSpec
from gonadia.training.networks import UNet
from gonadia.training.nucleus_crops import NucleusField, nucleus_crop, simulated_nuclei
from gonadia.training.run import Run
from gonadia.training.targets import object_losses

Sources = Sequence[tuple[float, list[NucleusField]]]


def first_dapi_nuclei(run: Run, tubules: Network) -> bytes:
    """Learn from simulation, then also from real tubules that this first network labels."""
    network, simulated = _network(run, DAPI), simulated_nuclei(run, DAPI)
    first = _fit(run, "dapi-nuclei", DAPI, network, [(1, simulated)], steps=3600, rate=4e-3)
    sources = [(0.75, simulated), (0.25, labelled_dapi(run.data, tubules, Network(first)))]
    return _fit(run, "dapi-nuclei-real", DAPI, network, sources, steps=1800, rate=2e-3)


def agreeing_dapi_nuclei(run: Run, tubules: Network, first: bytes) -> bytes:
    germ_types = load_protocol(DAPI.protocol).germ_types
    sources = [
        (0.5, simulated_nuclei(run, DAPI, count=130)),
        (0.06, simulated_nuclei(run, DAPI, count=16, lost=germ_types)),
        (0.44, labelled_dapi(run.data, tubules, Mirrored(first))),
    ]
    return _agreeing(run, "dapi-nuclei-agreeing", DAPI, first, sources, steps=4000, rate=6e-4)


def first_bright_field_nuclei(run: Run) -> bytes:
    """Learn from simulation and other organs' nuclei, then also from real tubules of mouse and bear."""
    spec, network = BRIGHT_FIELD, _network(run, BRIGHT_FIELD)
    dogs, mice = simulated_nuclei(run, spec), simulated_nuclei(run, spec, "mouse", 90)
    organs = he_fields.other_organs(run.data)
    first = _fit(run, "he-nuclei", spec, network, [(0.53, dogs), (0.2, mice), (0.27, organs)], 3600, 4e-3)
    real = labelled_tubules(run.data, Network(first))
    sources = [(0.35, dogs), (0.16, _depleted(run, 100)), (0.05, mice), (0.22, organs), (0.22, real)]
    return _fit(run, "he-nuclei-real", spec, network, sources, steps=10_000, rate=4e-3)


def agreeing_bright_field_nuclei(run: Run, first: bytes) -> bytes:
    simulated = partial(simulated_nuclei, run, BRIGHT_FIELD)
    sources = [
        (0.12, simulated("dog", 90)),
        (0.07, simulated("mouse", 45)),
        (0.09, simulated("rat", 70)),
        (0.06, simulated("rat", 50, pyknotic=True) + simulated("mouse", 14, pyknotic=True)),
        (0.03, simulated("dog", 30, pyknotic=True)),
        (0.08, _depleted(run, 40)),
        (0.03, simulated("dog", 14, ducts="epididymis") + simulated("dog", 4, ducts="vessels")),
        (0.11, he_fields.other_organs(run.data)),
        (0.25, labelled_tubules(run.data, Network(first))),
        (0.09, he_fields.labelled_rats(run.data, Mirrored(first))),
        (0.07, he_fields.other_testes(run.data, Mirrored(first))),
    ]
    return _agreeing(run, "he-nuclei-agreeing", BRIGHT_FIELD, first, sources, steps=7000, rate=6e-4)


def _depleted(run: Run, count: int) -> list[NucleusField]:
    """Without these the network expects germ cells in any epithelium, and would hide the loss of them."""
    types = load_protocol(BRIGHT_FIELD.protocol).germ_types
    return [
        field
        for first, share in ((0, 0.45), (2, 0.2), (3, 0.2), (4, 0.15))
        for field in simulated_nuclei(run, BRIGHT_FIELD, count=round(count * share), lost=types[first:])
    ]


def _network(run: Run, spec: NetworkSpec) -> UNet:
    torch.manual_seed(run.seed)
    maps = {"centre": 1, "kind": len(load_protocol(spec.protocol).types), "size": len(RAY_ANGLES)}
    return UNet(spec.channels, [32, 48, 64, 96], maps)


def _fit(
    run: Run, name: str, spec: NetworkSpec, network: UNet, sources: Sources, steps: int, rate: float
) -> bytes:
    sample = mixture(sources, lambda rng, field: nucleus_crop(rng, spec, field))
    fit(run, name, network, sample, object_losses, steps=steps, batch=8, rate=rate)
    return as_onnx(network, spec.channels)


def _agreeing(
    run: Run, name: str, spec: NetworkSpec, first: bytes, sources: Sources, steps: int, rate: float
) -> bytes:
    network = _network(run, spec)
    sample = mixture(sources, lambda rng, field: paired_crop(rng, spec, field))
    resume_from(network, first, np.concatenate(np.split(examples(sample, run.seed), 2, axis=1)))
    paired = TwoScans(network, CountBalance(spec.channels, len(load_protocol(spec.protocol).types)))
    fit(run, name, paired, sample, paired.losses, steps=steps, batch=4, rate=rate)
    return as_onnx(network, spec.channels)
