"""Train the networks that outline tubules."""

from collections.abc import Sequence
from copy import deepcopy

import torch

from gonadia.recipes import tubule_fields as real
from gonadia.recipes.lab_pictures import LabPicture, lab_pictures
from gonadia.recipes.resuming import as_onnx, resume_from
from gonadia.recipes.sampling import Sampler, examples, mixture
from gonadia.recipes.tubule_architectures import Averaged, GreenOnly, TubuleNet
from gonadia.recipes.tubule_collages import collages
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
Sources = list[tuple[float, Sequence[TubuleField]]]
LabFields = list[tuple[LabPicture, TubuleField]]


def first_dapi_tubules(run: Run) -> bytes:
    torch.manual_seed(run.seed)
    network, sample = UNet(1, WIDTHS, {"inside": 1, "core": 1}), _sampler(DAPI, _dapi_sources(run))
    fit(run, "dapi-tubules", network, sample, tubule_losses, steps=7500, batch=8, rate=4e-3)
    return as_onnx(network, 1)


def later_dapi_tubules(run: Run, first: bytes) -> bytes:
    """Go on from `first`, with ducts and more real tissue."""
    labs = _outlined(_lab_fields(run))
    sources: Sources = [
        *_dapi_sources(run),
        (0.2, collages(run.seeds("collages", 80), real.dapi_cut_outs(run.data), DAPI.tubule_um_per_px)),
        (0.14, _beside_ducts(run, DAPI, ["mouse"])),
        (0.1, [real.as_dapi(field) for picture, field in labs if picture.is_testis]),
        (0.07, [real.as_dapi(field) for picture, field in labs if not picture.is_testis]),
    ]
    network, sample = UNet(1, WIDTHS, {"inside": 1, "core": 1, "foreign": 1}), _sampler(DAPI, sources)
    resume_from(network, first, examples(sample, run.seed))
    fit(run, "dapi-tubules-later", network, sample, tubule_losses, steps=3500, batch=8, rate=1.2e-3)
    sample = _sampler(DAPI, [*sources, (0.4, _beside_ducts(run, DAPI, ["mouse"], ["epididymis"]))])
    fit(run, "dapi-tubules-ducts", network, sample, tubule_losses, steps=1700, batch=8, rate=2.5e-3)
    return as_onnx(network, 1)


def bright_field_tubules(run: Run, dapi: bytes) -> bytes:
    """Two networks, which err in different places: one goes on from `dapi`, and one from ImageNet."""
    torch.manual_seed(run.seed)
    labs = _lab_fields(run)
    sources = _bright_field_sources(run, labs)
    sample = _sampler(BRIGHT_FIELD, sources)
    plain = GreenOnly(UNet(1, WIDTHS, {"inside": 1, "core": 1, "foreign": 1}))
    resume_from(plain.network, dapi, plain.green(torch.tensor(examples(sample, run.seed)).float()).numpy())
    fit(run, "he-tubules-plain", plain, sample, tubule_losses, steps=6000, batch=8, rate=4e-3)
    fit(run, "he-tubules-plain-slower", plain, sample, tubule_losses, steps=3000, batch=8, rate=1.5e-3)
    pretrained = TubuleNet()
    fit(run, "he-tubules", pretrained, sample, tubule_losses, steps=10_000, batch=8, rate=2e-3)
    packed = _bright_field_collages(run, labs)
    sample = _sampler(BRIGHT_FIELD, sources + packed)
    before = deepcopy(pretrained.cpu().state_dict())
    fit(run, "he-tubules-packed", pretrained, sample, tubule_losses, steps=3000, batch=8, rate=8e-4)
    fit(run, "he-tubules-plain-packed", plain, sample, tubule_losses, steps=3200, batch=8, rate=1.2e-3)
    # Collages part neighbours, but also teach a network to cut long tubules up and to doubt ducts.
    # So one network goes halfway back, and the other is shown more of both.
    for name, weights in pretrained.cpu().state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(before[name], 0.5)
    sources += [(0.6 * share, own) for share, own in packed]
    sample = _sampler(BRIGHT_FIELD, sources, longer=0.35)
    fit(run, "he-tubules-plain-long", plain, sample, tubule_losses, steps=3000, batch=8, rate=1e-3)
    ducts = _beside_ducts(run, BRIGHT_FIELD, ["rat", "dog", "dog"], ["epididymis"])
    sample = _sampler(BRIGHT_FIELD, [*sources, (0.45, ducts)], longer=0.2)
    fit(run, "he-tubules-plain-ducts", plain, sample, tubule_losses, steps=1500, batch=8, rate=1.5e-3)
    return as_onnx(Averaged([plain, pretrained]), 3)


def _dapi_sources(run: Run) -> Sources:
    return [
        (0.86, simulated_tubules(run, DAPI, 150) + simulated_tubules(run, DAPI, 30, lifted_um=220)),
        (0.05, real.dapi_cut_outs(run.data)),
        (0.06, real.without_tubules(run.data, DAPI)),
        (0.03, real.static(run, DAPI)),
    ]


def _lab_fields(run: Run) -> LabFields:
    return [(picture, real.lab_field(picture)) for picture in lab_pictures(run.data, "train").values()]


def _outlined(labs: LabFields) -> LabFields:
    return [(picture, field) for picture, field in labs if picture.shapes("tubule", "duct")]


def _bright_field_collages(run: Run, labs: LabFields) -> Sources:
    sets = [
        (0.13, [field for _, field in _outlined(labs)]),
        (0.14, real.mouse_fields(run.data)),
        (0.04, real.carnivores(run.data, "bear") + real.carnivores(run.data, "mink")[::3]),
    ]
    return [
        (
            share,
            collages(run.seeds(f"collages {share}", round(share * 900)), own, BRIGHT_FIELD.tubule_um_per_px),
        )
        for share, own in sets
    ]


def _bright_field_sources(run: Run, labs: LabFields) -> Sources:
    spec, testes = BRIGHT_FIELD, []
    for picture, field in labs:
        # A picture is drawn more often the more tubules it has, but no site may drown the others.
        testes += [field] * round(len(picture.shapes("tubule")) ** 0.7 / 1.5)
    return [
        (0.13, simulated_tubules(run, spec, 40, "dog")),
        (0.07, simulated_tubules(run, spec, 16, "mouse") + simulated_tubules(run, spec, 6, "mouse", 150)),
        (0.06, simulated_tubules(run, spec, 18, "rat")),
        (0.08, _beside_ducts(run, spec, ["dog", "rat", "dog"])),
        (0.27, testes),
        (0.1, [field for picture, field in labs if not picture.is_testis]),
        (0.11, real.carnivores(run.data, "mink")),
        (0.09, real.carnivores(run.data, "bear")),
        (0.04, real.mouse_fields(run.data)),
        (0.04, real.without_tubules(run.data, spec)),
        (0.01, real.static(run, spec)),
    ]


def _sampler(spec: NetworkSpec, sources: Sources, longer: float = 0) -> Sampler:
    return mixture(sources, lambda rng, field: tubule_crop(rng, spec, field, longer))


def _beside_ducts(
    run: Run, spec: NetworkSpec, species: list[str], kinds: list[Kind] = DUCTS
) -> list[TubuleField]:
    """Vessels, rete and epididymis, among tubules of which many are atrophic and so look much like them."""
    fields = []
    for index, seed in enumerate(run.seeds(f"ducts {kinds}", 32)):
        kind = kinds[index % len(kinds)]
        share = 0.3 if kind == "vessels" else (0.6, 1)[index // 4 % 2]
        section = simulate_section(
            spec.anatomy(species[index % len(species)]),
            seed,
            (800, 800),
            damaged_share=0.5,
            missing_share=share,
            ducts=kind,
        )
        fields.append(rendered_field(spec, section, seed, outline_ducts=kind == "epididymis"))
    return fields
