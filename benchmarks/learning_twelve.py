"""The mouse's twelve stages, from docs/protocols/mouse-12.toml and labels alone, on simulated sections."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from scoring import Figure, stage_figure
from simulated_labs import calls, labelled_slides

from gonadia.simulate.anatomy import Anatomy, Layer, load_anatomy
from gonadia.simulate.stains import render_dapi
from gonadia.training.lab import train_testis

PROTOCOL = Path(__file__).parents[1] / "docs" / "protocols" / "mouse-12.toml"
# Stages I to VIII: the basal germ cells per 100 um, and how deep the heads lie and how many in a bundle.
# Spermatogonia multiply, and the heads go down between the round spermatids and come back up.
EARLY = {
    "I": ({"gonium-a": 0.8}, (0.7, 1.05), 3),
    "II": ({"gonium-a": 1.4}, (0.6, 1.0), 4),
    "III": ({"gonium-a": 1.4, "gonium-b": 0.6}, (0.5, 0.9), 5),
    "IV": ({"gonium-a": 0.7, "gonium-b": 1.8}, (0.38, 0.8), 5),
    "V": ({"gonium-a": 0.5, "gonium-b": 3}, (0.25, 0.7), 5),
    "VI": ({"gonium-a": 0.4, "gonium-b": 3.5}, (0.65, 1.05), 2),
    "VII": ({"gonium-a": 0.5, "preleptotene": 7.5}, (0.92, 1.12), 1),
    "VIII": ({"gonium-a": 0.6, "preleptotene": 7.5}, (1.1, 1.45), 1),
}


def twelve_stages() -> Anatomy:
    """The simulator's five classes, with its pachytene nuclei growing evenly from stage I to VIII."""
    mouse, stages = load_anatomy("mouse"), {}
    looks, first, last = dict(mouse.looks), mouse.looks["pachytene-early"], mouse.looks["pachytene-mid"]
    for index, (stage, (basal, heads, bundle)) in enumerate(EARLY.items()):
        size = 8.8 + 0.36 * index
        grown = {
            "size_um": (size, 0.91 * size),
            "level": first.level + (last.level - first.level) * index / 7,
        }
        looks[f"pachytene-{stage}"] = first.model_copy(update=grown)
        layers = [
            *(Layer(look=look, per_100um=n) for look, n in {"sertoli": 2.8, **basal}.items()),
            Layer(look=f"pachytene-{stage}", per_100um=10, depth=(0.07 + index / 100, 0.27 + index / 55)),
            Layer(look="round-new" if index < 2 else "round", per_100um=27, depth=(0.25, 0.95)),
            Layer(
                look="condensed" if index < 6 else "condensed-tip", per_100um=18, depth=heads, bundle=bundle
            ),
        ]
        stages[stage] = [layers]
    for stage, swaps in {
        "X": {"zygotene": "leptotene", "step-12": "step-9"},
        "XI": {"leptotene": "zygotene"},
    }.items():
        (layers,) = mouse.stages["X-XI"]
        stages[stage] = [[own.model_copy(update={"look": swaps.get(own.look, own.look)}) for own in layers]]
    order = [*EARLY, "IX", "X", "XI", "XII"]
    return mouse.model_copy(update={"looks": looks, "stages": {s: (mouse.stages | stages)[s] for s in order}})


def figures(data: Path, scratch: Path) -> Iterator[Figure]:
    anatomy = twelve_stages()
    train, test = (
        labelled_slides(scratch / name, anatomy, lambda *given: render_dapi(*given).pixels, animals)
        for name, animals in (("train", range(100, 116)), ("test", range(120, 128)))
    )
    called = calls(test, model=train_testis(train, scratch / "model", protocol=PROTOCOL).folder)
    about = f"Twelve mouse stages, from {len(pd.read_csv(train))} labels"
    for measure in ("accuracy", "within one stage"):
        yield stage_figure(about, measure, called, "simulated", stages=list(anatomy.stages))
