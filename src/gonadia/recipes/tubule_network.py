"""Train the networks that outline tubules."""

from collections.abc import Sequence

import torch

from gonadia.recipes import tubule_fields as real
from gonadia.recipes.lab_pictures import lab_pictures
from gonadia.recipes.resuming import as_onnx, resume_from
from gonadia.recipes.sampling import Sampler, examples, mixture
from gonadia.recipes.tubule_architectures import Averaged, GreenOnly, TubuleNet
from gonadia.simulate.ducts import Kind
from gonadia.simulate.section import simulate_section
from gonadia.training.loop import fit
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI, NetworkSpec
from gonadia.training.networks import UNet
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
    """Two networks, which err in different places: one goes on from `dapi`, and one from ImageNet."""
    torch.manual_seed(run.seed)
    sample = _bright_field_sampler(run)
    plain = GreenOnly(UNet(1, WIDTHS, {"inside": 1, "core": 1, "foreign": 1}))
    resume_from(plain.network, dapi, plain.green(torch.tensor(examples(sample, run.seed)).float()).numpy())
    fit(run, "he-tubules-plain", plain, sample, tubule_losses, steps=6000, batch=8, rate=4e-3)
    fit(run, "he-tubules-plain-slower", plain, sample, tubule_losses, steps=3000, batch=8, rate=1.5e-3)
    pretrained = TubuleNet()
    fit(run, "he-tubules", pretrained, sample, tubule_losses, steps=10_000, batch=8, rate=2e-3)
    return as_onnx(Averaged([plain, pretrained]), 3)


def _bright_field_sampler(run: Run) -> Sampler:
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
    return _sampler(spec, sources)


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
