"""The pictures that the tubule networks learn from, each kind with its share of the crops."""

from functools import partial

import numpy as np

from gonadia.recipes import tubule_fields as real
from gonadia.recipes.lab_pictures import lab_pictures
from gonadia.recipes.teaching import Source
from gonadia.recipes.tubule_collages import collages
from gonadia.simulate.anatomy import Anatomy
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI, NetworkSpec
from gonadia.training.run import Run
from gonadia.training.tubule_crops import TubuleField, simulated_tubules


def dapi_tubules(run: Run) -> list[Source]:
    rng = np.random.default_rng(run.seed)
    simulated = simulated_tubules(run, DAPI, 48)
    simulated += simulated_tubules(run, DAPI, 10, capsule=True, lifted_um=220)
    cut_outs, ducts = real.dapi_cut_outs(run.data), _beside_ducts(run, DAPI, ["mouse"])
    packed = collages(run.seeds("collages", 80), cut_outs, DAPI.tubule_um_per_px)
    labs = [own for own in lab_pictures(run.data, "train").values() if own.shapes("tubule", "duct")]
    testes = [real.as_dapi(real.lab_field(own)) for own in labs if own.is_testis]
    testes += map(real.as_dapi, real.mouse_fields(run.data))
    close_ups = _close_ups(run, DAPI, simulated * 2 + packed + cut_outs * 4 + testes * 2)
    return [
        Source(0.23, simulated),
        Source(0.03, cut_outs),
        Source(0.1, packed),
        Source(0.06, testes),
        Source(0.04, real.dapi_strips(run.data), corrects=True),
        Source(0.1, close_ups, corrects=True),
        Source(0.15, [real.as_thick_section(rng, field) for field in close_ups], corrects=True),
        Source(0.06, [real.as_thick_section(rng, field) for field in simulated + packed], corrects=True),
        Source(0.11, ducts),
        Source(0.03, [real.as_thick_section(rng, field) for field in ducts], corrects=True),
        Source(0.04, [real.as_dapi(real.lab_field(own)) for own in labs if not own.is_testis]),
        Source(0.035, real.without_tubules(run.data, DAPI), corrects=True),
        Source(0.015, real.static(run, DAPI)),
    ]


def bright_field_tubules(run: Run) -> list[Source]:
    spec, simulated = BRIGHT_FIELD, partial(simulated_tubules, run, BRIGHT_FIELD)
    labs = [(own, real.lab_field(own)) for own in lab_pictures(run.data, "train").values()]
    # A picture is drawn more often the more tubules it has, but no site may drown the others.
    testes = [field for own, field in labs for _ in range(round(len(own.shapes("tubule")) ** 0.7 / 1.5))]
    outlined = [field for own, field in labs if own.shapes("tubule", "duct")]
    mice, mink, bears = real.mouse_fields(run.data), *(real.carnivores(run.data, n) for n in ("mink", "bear"))
    packed = [
        collages(run.seeds(f"collages {index}", 120), own, spec.tubule_um_per_px)
        for index, own in enumerate([outlined, mice, bears + mink[::3]])
    ]
    walls = {"species": ["dog", "dog", "mouse"], "altered": [_atrophic, *[Anatomy.with_thick_walls] * 3]}
    thick_walled = simulated(40, 700, damaged_share=0.5, capsule=False, missing_share=0, **walls)
    lifted = simulated(6, species="mouse", capsule=True, lifted_um=150)
    return [
        Source(0.05, simulated(24, species="dog")),
        Source(0.09, thick_walled, corrects=True),
        Source(0.03, simulated(12, species="mouse") + lifted),
        Source(0.03, simulated(14, species="rat")),
        Source(0.14, _beside_ducts(run, spec, ["dog", "rat", "mouse"]), corrects=True),
        Source(0.17, testes),
        Source(0.11, [field for picture, field in labs if not picture.is_testis]),
        Source(0.06, mink),
        Source(0.06, bears),
        Source(0.03, mice),
        Source(0.1, packed[0] + packed[1] + packed[2][::2]),
        Source(0.05, _close_ups(run, spec, testes + bears + packed[1]), corrects=True),
        Source(0.06, real.other_organs(run.data)),
        Source(0.015, real.without_tubules(run.data, spec)),
        Source(0.005, real.static(run, spec)),
    ]


def _atrophic(anatomy: Anatomy, rng: np.random.Generator) -> Anatomy:
    return anatomy.with_thick_walls(rng).sertoli_only(rng)


def _beside_ducts(run: Run, spec: NetworkSpec, species: list[str]) -> list[TubuleField]:
    """Vessels, rete and epididymis, among tubules of which many are atrophic and so look much like them."""
    tissue = {"species": species, "altered": Anatomy.with_other_ducts, "damaged_share": 0.5, "capsule": False}
    return [
        field
        for kind, count, share in (("epididymis", 36, [0.6, 1]), ("rete", 12, [0.6, 1]), ("vessels", 12, 0.3))
        for field in simulated_tubules(run, spec, count, 800, ducts=kind, missing_share=share, **tissue)
    ]


def _close_ups(run: Run, spec: NetworkSpec, fields: list[TubuleField]) -> list[TubuleField]:
    draws = map(np.random.default_rng, run.seeds("close-ups", 1500))
    return [real.close_up(rng, fields[rng.integers(len(fields))], spec.tubule_um_per_px) for rng in draws]
