"""Dog I-II against III-IV, on simulated sections where nothing but the acrosomes tells them apart."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from scoring import Figure, stage_figure
from simulated_labs import calls, labelled_slides

from gonadia.simulate.anatomy import load_anatomy
from gonadia.simulate.stains import render_he
from gonadia.training.lab import train_testis

PAIR = ["I-II", "III-IV"]


def figures(data: Path, scratch: Path) -> Iterator[Figure]:
    dog = load_anatomy("dog")
    early = dog.stages["I-II"][0]
    dented = [
        own.model_copy(update={"look": "round-dented"}) if "round" in own.look else own for own in early
    ]
    anatomy = dog.model_copy(update={"stages": dog.stages | {"I-II": [early], "III-IV": [dented]}})
    train, test = (
        labelled_slides(scratch / name, anatomy, lambda *given: render_he(*given).pixels, animals)
        for name, animals in (("train", range(200, 210)), ("test", range(220, 230)))
    )
    trained = train_testis(train, scratch / "model", protocol="dog-he").folder
    n = pd.read_csv(train).stage.isin(PAIR).sum()
    for name, options in {"shipped": {"protocol": "dog-he"}, f"{n} such labels": {"model": trained}}.items():
        called = calls(test, **options).query("reference in @PAIR")
        yield stage_figure(f"Dog I-II or III-IV by acrosomes alone: {name}", "accuracy", called, "simulated")
