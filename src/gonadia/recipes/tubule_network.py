"""Train the networks that outline tubules. The one for bright field goes on from the one for DAPI."""

from collections.abc import Sequence

import torch
from torch import nn

from gonadia.recipes import tubule_fields as real
from gonadia.recipes.lab_pictures import lab_pictures
from gonadia.recipes.resuming import Sampler, as_onnx, examples, mixture, resume_from
from gonadia.simulate.ducts import Kind
from gonadia.simulate.section import simulate_section
from gonadia.training.loop import fit
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI, NetworkSpec
from gonadia.training.networks import Maps, UNet
from gonadia.training.run import Run
from gonadia.training.tubule_crops import (
    TubuleField,
    rendered_field,
    simulated_tubules,
    tubule_crop,
    tubule_losses,
)

WIDTHS = [16, 32, 48, 64, 96]
DUCTS: list[Kind] = ["epididymis", "vessels", "epididymis", "rete"]


class GreenOnly(nn.Module):
    """Gives a network the green channel alone, with glass dark and nuclei bright, as they are in DAPI.

    Every stain absorbs green. A network that sees colour takes an unfamiliar one for another organ.
    """

    def __init__(self, network: UNet) -> None:
        super().__init__()
        self.green, self.network = nn.Conv2d(3, 1, 1).requires_grad_(False), network
        weights = {"weight": torch.tensor([0, -1.3, 0]).reshape(1, 3, 1, 1), "bias": torch.tensor([1.3])}
        self.green.load_state_dict(weights)

    def forward(self, pixels: torch.Tensor) -> Maps:
        return self.network(self.green(pixels))


def dapi_tubules(run: Run) -> bytes:
    sources = [
        (0.86, simulated_tubules(run, DAPI, 150) + simulated_tubules(run, DAPI, 30, lifted_um=220)),
        (0.05, real.dapi_cut_outs(run.data)),
        (0.06, real.without_tubules(run.data, DAPI)),
        (0.03, real.static(run, DAPI)),
    ]
    torch.manual_seed(run.seed)
    network = UNet(1, WIDTHS, {"inside": 1, "core": 1})
    fit(run, "dapi-tubules", network, _sampler(DAPI, sources), tubule_losses, steps=7500, batch=8, rate=4e-3)
    return as_onnx(network, 1)


def bright_field_tubules(run: Run, dapi: bytes) -> bytes:
    spec, pictures = BRIGHT_FIELD, list(lab_pictures(run.data, "train").values())
    # A picture is drawn more often the more tubules it has, but no site may drown the others.
    testes = [
        field
        for picture in pictures
        if (count := len(picture.shapes("tubule")))
        for field in [real.lab_field(picture)] * round(count**0.7 / 1.5)
    ]
    sources = [
        (0.13, simulated_tubules(run, spec, 40, "dog")),
        (0.07, simulated_tubules(run, spec, 16, "mouse") + simulated_tubules(run, spec, 6, "mouse", 150)),
        (0.06, simulated_tubules(run, spec, 18, "rat")),
        (0.08, _beside_ducts(run)),
        (0.27, testes),
        (0.1, [real.lab_field(picture) for picture in pictures if not picture.is_testis]),
        (0.11, real.carnivores(run.data, "mink")),
        (0.09, real.carnivores(run.data, "bear")),
        (0.04, real.mouse_fields(run.data)),
        (0.04, real.without_tubules(run.data, spec)),
        (0.01, real.static(run, spec)),
    ]
    torch.manual_seed(run.seed)
    network, sample = (
        GreenOnly(UNet(1, WIDTHS, {"inside": 1, "core": 1, "foreign": 1})),
        _sampler(spec, sources),
    )
    resume_from(
        network.network, dapi, network.green(torch.tensor(examples(sample, run.seed)).float()).numpy()
    )
    fit(run, "he-tubules", network, sample, tubule_losses, steps=6000, batch=8, rate=4e-3)
    fit(run, "he-tubules-slower", network, sample, tubule_losses, steps=3000, batch=8, rate=1.5e-3)
    return as_onnx(network, 3)


def _sampler(spec: NetworkSpec, sources: Sequence[tuple[float, Sequence[TubuleField]]]) -> Sampler:
    return mixture(sources, lambda rng, field: tubule_crop(rng, spec, field))


def _beside_ducts(run: Run) -> list[TubuleField]:
    """Vessels, rete and epididymis, among tubules of which many are atrophic and so look much like them."""
    fields = []
    for index, seed in enumerate(run.seeds("ducts", 32)):
        kind, species = DUCTS[index % 4], ("dog", "rat", "dog")[index % 3]
        share = 0.3 if kind == "vessels" else (0.6, 1)[index // 4 % 2]
        section = simulate_section(
            BRIGHT_FIELD.anatomy(species),
            seed,
            (800, 800),
            damaged_share=0.5,
            missing_share=share,
            ducts=kind,
        )
        fields.append(rendered_field(BRIGHT_FIELD, section, seed, outline_ducts=kind == "epididymis"))
    return fields
