"""The pictures that the tubule networks learn from, each kind with its share of the crops."""

from collections.abc import Sequence

import numpy as np

from gonadia.recipes import tubule_fields as real
from gonadia.recipes.lab_pictures import LabPicture, lab_pictures
from gonadia.recipes.teaching import Source
from gonadia.recipes.tubule_collages import collages
from gonadia.simulate.ducts import Kind
from gonadia.simulate.section import simulate_section
from gonadia.training.network_specs import BRIGHT_FIELD, DAPI, NetworkSpec
from gonadia.training.run import Run
from gonadia.training.tubule_crops import TubuleField, close_up, rendered_field, simulated_tubules

DUCTS: list[Kind] = ["epididymis", "vessels", "epididymis", "rete", "epididymis"]


def dapi_tubules(run: Run) -> list[Source]:
    simulated = simulated_tubules(run, DAPI, 48) + simulated_tubules(run, DAPI, 10, lifted_um=220)
    cut_outs, labs = real.dapi_cut_outs(run.data), _outlined(_lab_fields(run))
    packed = collages(run.seeds("collages", 80), cut_outs, DAPI.tubule_um_per_px)
    testes = [real.as_dapi(field) for picture, field in labs if picture.is_testis]
    mice = [real.as_dapi(field) for field in real.mouse_fields(run.data)]
    close_ups = _close_ups(run, DAPI, simulated * 2 + packed + cut_outs * 4 + (testes + mice) * 2)
    rng, ducts = np.random.default_rng(run.seed), _beside_ducts(run, DAPI, ["mouse"])
    return [
        Source(0.23, simulated),
        Source(0.03, cut_outs),
        Source(0.1, packed),
        Source(0.06, testes + mice),
        Source(0.04, real.dapi_strips(run.data), corrects=True),
        Source(0.1, close_ups, corrects=True),
        Source(0.15, [real.as_thick_section(rng, field) for field in close_ups], corrects=True),
        Source(0.06, [real.as_thick_section(rng, field) for field in simulated + packed], corrects=True),
        Source(0.11, ducts),
        Source(0.03, [real.as_thick_section(rng, field) for field in ducts], corrects=True),
        Source(0.04, [real.as_dapi(field) for picture, field in labs if not picture.is_testis]),
        Source(0.035, real.without_tubules(run.data, DAPI), corrects=True),
        Source(0.015, real.static(run, DAPI)),
    ]


def bright_field_tubules(run: Run) -> list[Source]:
    spec, labs, scale = BRIGHT_FIELD, _lab_fields(run), BRIGHT_FIELD.tubule_um_per_px
    # A picture is drawn more often the more tubules it has, but no site may drown the others.
    testes = [field for own, field in labs for _ in range(round(len(own.shapes("tubule")) ** 0.7 / 1.5))]
    mice, mink, bears = real.mouse_fields(run.data), *(real.carnivores(run.data, n) for n in ("mink", "bear"))
    packed = [
        collages(run.seeds(f"collages {index}", 120), own, scale)
        for index, own in enumerate([[field for _, field in _outlined(labs)], mice, bears + mink[::3]])
    ]
    return [
        Source(0.05, simulated_tubules(run, spec, 24, "dog")),
        Source(0.09, _thick_walled(run), corrects=True),
        Source(
            0.03, simulated_tubules(run, spec, 12, "mouse") + simulated_tubules(run, spec, 6, "mouse", 150)
        ),
        Source(0.03, simulated_tubules(run, spec, 14, "rat")),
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


def _lab_fields(run: Run) -> list[tuple[LabPicture, TubuleField]]:
    return [(picture, real.lab_field(picture)) for picture in lab_pictures(run.data, "train").values()]


def _outlined(labs: list[tuple[LabPicture, TubuleField]]) -> list[tuple[LabPicture, TubuleField]]:
    return [(picture, field) for picture, field in labs if picture.shapes("tubule", "duct")]


def _close_ups(run: Run, spec: NetworkSpec, fields: Sequence[TubuleField]) -> list[TubuleField]:
    generators = map(np.random.default_rng, run.seeds("close-ups", 1500))
    return [
        close_up(rng, fields[int(rng.integers(len(fields)))], spec.tubule_um_per_px) for rng in generators
    ]


def _thick_walled(run: Run) -> list[TubuleField]:
    """Half are damaged, and one section in four is Sertoli-only."""
    fields = []
    for index, seed in enumerate(run.seeds("thick walls", 40)):
        rng = np.random.default_rng(seed)
        anatomy = BRIGHT_FIELD.anatomy(("dog", "dog", "mouse")[index % 3]).with_thick_walls(rng)
        anatomy = anatomy if index % 4 else anatomy.sertoli_only(rng)
        section = simulate_section(anatomy, seed, (700, 700), damaged_share=0.5)
        fields.append(rendered_field(BRIGHT_FIELD, section, seed))
    return fields


def _beside_ducts(run: Run, spec: NetworkSpec, species: list[str]) -> list[TubuleField]:
    """Vessels, rete and epididymis, among tubules of which many are atrophic and so look much like them."""
    fields = []
    for index, seed in enumerate(run.seeds("ducts", 60)):
        kind = DUCTS[index % len(DUCTS)]
        section = simulate_section(
            spec.anatomy(species[index % len(species)]).with_other_ducts(np.random.default_rng(seed)),
            seed,
            (800, 800),
            damaged_share=0.5,
            missing_share=0.3 if kind == "vessels" else (0.6, 1)[index % 2],
            ducts=kind,
        )
        fields.append(rendered_field(spec, section, seed, outline_ducts=kind == "epididymis"))
    return fields
