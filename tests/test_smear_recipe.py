"""The phases of the smear network, on one simulated smear in place of each set of pictures."""

from dataclasses import replace

import numpy as np
import pytest

from gonadia.models.folder import load_model
from gonadia.models.network import Network
from gonadia.simulate.smear import simulate_smear

pytestmark = pytest.mark.torch
MOSTLY_CORNIFIED = (0, 0.5, 0.5, 0)


@pytest.fixture(scope="module")
def estrus():
    from gonadia.training.smear_crops import at_working_zoom, stored_smear

    smear = simulate_smear("estrus", 0, 400, 400)
    return at_working_zoom(stored_smear(smear.pixels), smear.cells)


def without_boxes(field, floors):
    pixels = np.dstack([field.pixels, np.zeros(field.pixels.shape[:2], np.uint8)])
    return replace(field, pixels=pixels, cells=field.cells[:0], fine=None, floors=floors)


def test_floors_cost_something_only_where_the_cells_contradict_them(estrus):
    import torch

    from gonadia.recipes.smear_losses import correcting, from_labels
    from gonadia.training.smear_crops import smear_crop
    from gonadia.training.tunable import Tunable

    network = Tunable(load_model("smear").files["cells.onnx"]).requires_grad_(False)

    def costs(field):
        crop = smear_crop(np.random.default_rng(0), [field], zoom=1, coarse=0)
        truth = {name: torch.tensor(own[None]).float() for name, own in crop.items()}
        output = network(truth["pixels"])
        return np.array([losses(network, output, truth)["floors"] for losses in (from_labels, correcting)])

    assert not costs(estrus).any()
    assert not costs(without_boxes(estrus, MOSTLY_CORNIFIED)).any()
    assert (costs(without_boxes(estrus, (0.5, 0, 0, 0))) > 1).all()


@pytest.mark.slow
def test_every_phase_runs_and_gives_the_maps_of_the_shipped_network(estrus, tmp_path, monkeypatch):
    from gonadia.recipes import smear_network as recipe
    from gonadia.training.networks import SmearNet
    from gonadia.training.run import Run

    unboxed = [without_boxes(estrus, MOSTLY_CORNIFIED)]
    sets = {name: [estrus] for name in recipe.MIXES} | {"lavages": unboxed}
    monkeypatch.setattr(recipe, "smear_sets", lambda _: sets)
    monkeypatch.setattr(recipe, "self_labelled", lambda *_: {})
    monkeypatch.setattr(recipe, "with_known_shares", lambda _: unboxed)
    monkeypatch.setattr(recipe, "SmearNet", lambda: SmearNet(pretrained=False))
    monkeypatch.setattr(recipe, "PHASES", [replace(phase, batch=2) for phase in recipe.PHASES])
    monkeypatch.setattr(recipe, "LAST_PHASE", replace(recipe.LAST_PHASE, batch=2))
    said = []
    run = Run(tmp_path, tmp_path, effort=0.0004, say=said.append)
    maps = Network(recipe.corrected(run, recipe.smear_network(run)))(np.ones((64, 96, 3)))
    assert list(maps) == load_model("smear").networks["cells"].outputs
    assert all(np.isfinite(own).all() for own in maps.values())
    assert [" taught " in line for line in said] == [False, True, True, True, True]
