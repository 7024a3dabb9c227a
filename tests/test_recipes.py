"""`gonadia train smear`: SECREIT's recipes."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import gonadia, save_smear, table

from gonadia import api
from gonadia.smear.quadrants import split_quadrants

FOLDERS = {"D": "diestrus", "Prooestrus": "proestrus", "estrus": "estrus"}
pytestmark = pytest.mark.no_report


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    for name, stage in FOLDERS.items():
        for seed in range(3):
            save_smear(folder / name / f"animal {seed}" / f"{seed}.png", stage, seed)
    return folder


@pytest.fixture
def narrow(monkeypatch):
    """Both networks with a few channels and no download, so that they train in a moment."""
    from torch import nn

    from gonadia.training import quadrant_networks

    def vgg(*_):
        return SimpleNamespace(features=nn.Sequential(nn.Conv2d(3, 4, 16, 16), nn.ReLU(), nn.MaxPool2d(2)))

    monkeypatch.setattr(quadrant_networks, "WIDTHS", [4] * 5)
    monkeypatch.setattr(quadrant_networks, "timm_network", vgg)


@pytest.mark.torch
def test_a_stopped_recipe_resumes_and_ends_with_the_same_network(labels, narrow, tmp_path):
    def stop(line):
        if line.startswith("whole 1/"):
            raise KeyboardInterrupt

    said, plan = [], {"recipe": "secreit", "frozen_epochs": 2, "epochs": 2}
    with pytest.raises(KeyboardInterrupt):
        api.train_smear(labels, tmp_path / "stopped", say=stop, **plan)
    resumed = api.train_smear(labels, tmp_path / "stopped", say=said.append, **plan)
    assert {"frozen: resuming from step 2", "whole: resuming from step 1"} <= set(said)
    assert resumed.card.sha256 == api.train_smear(labels, tmp_path / "whole", **plan).card.sha256


@pytest.mark.torch
@pytest.mark.parametrize(
    "options",
    [["cbr-larget", "--epochs", 1], ["secreit", "--frozen-epochs", 1, "--epochs", 0]],
    ids=lambda o: o[0],
)
def test_a_recipe_writes_an_ordinary_model_folder(labels, narrow, tmp_path, options):
    model, image = tmp_path / "model", labels / "estrus" / "animal 0" / "0.png"
    assert "validation" in gonadia("train", "smear", labels, "--out", model, "--recipe", *options).stdout
    assert sorted(path.name for path in model.iterdir()) == [
        "card.json",
        "cells.onnx",
        "quadrants.onnx",
        "stage.json",
    ]
    assert json.loads((model / "card.json").read_bytes())["tests"][0]["n"] == 3
    gonadia("smear", image, "--out", tmp_path / "shipped")
    gonadia("smear", image, "--out", tmp_path / "study", "--model", model)
    ours, shipped = (table(tmp_path / name, "smears").iloc[0] for name in ("study", "shipped"))
    assert ours.filter(regex="^p_").sum() == pytest.approx(1, abs=1e-3)
    assert ours.p_estrus != shipped.p_estrus and ours.cornified == shipped.cornified
    assert (tmp_path / "study" / "overlays" / "0.heat.jpg").exists()


@pytest.mark.torch
@pytest.mark.parametrize("name", ["Secreit", "CbrLargeT"])
def test_the_built_in_grad_cam_equals_that_of_backpropagation(name):
    import torch

    from gonadia.training import quadrant_networks

    torch.manual_seed(0)
    network = getattr(quadrant_networks, name)(*[False] * (name == "Secreit")).eval()
    pixels = torch.rand(1, 3, 240, 320) * 4
    with torch.no_grad():
        cam, features = network(pixels)["cam"][0], network.features(pixels)
    features.requires_grad_()
    for stage in range(3):
        (gradient,) = torch.autograd.grad(network.head(features).softmax(1)[0, stage], features)
        expected = (gradient.sum((2, 3), keepdim=True) * features).sum(1)[0].relu()
        assert torch.allclose(cam[stage], expected, atol=1e-3 * float(cam.max()))
    assert cam.max() > 0


@pytest.mark.torch
def test_the_checkpoint_rule_puts_65_percent_in_every_stage_before_accuracy():
    from gonadia.training.quadrant_training import checkpoint_rank

    truth = np.repeat([0, 1, 2], 10)
    lopsided, even = truth.copy(), truth.copy()
    lopsided[10:14], even[[0, 1, 2, 10, 11, 12, 20, 21, 22]] = 0, -1
    assert checkpoint_rank(truth, even, is_final=True) > checkpoint_rank(truth, lopsided, is_final=True)
    assert checkpoint_rank(truth, even, is_final=False) < checkpoint_rank(truth, lopsided, is_final=False)


@pytest.mark.parametrize("upright", [False, True])
def test_quadrants_tile_the_photograph(upright):
    photo = np.kron(np.array([[0, 1], [2, 3]], np.uint8)[..., None], np.ones((480, 640, 3), np.uint8))
    quadrants = split_quadrants(photo.transpose(1, 0, 2) if upright else photo)
    assert quadrants.shape == (4, 240, 320, 3)
    assert [np.unique(quadrant).tolist() for quadrant in quadrants] == [[0], [1], [2], [3]]


def test_too_few_animals_are_counted_before_training(labels, tmp_path):
    rows = [
        f"{name}/animal {n}/{n}.png;{stage[:3]};{n if stage == 'estrus' else 1}"
        for name, stage in FOLDERS.items()
        for n in range(3)
    ]
    sheet = labels.parent / "labels.csv"
    sheet.write_text("\n".join(["File;Stage;Animal", *(f"{labels.name}/{row}" for row in rows)]))
    result = gonadia("train", "smear", sheet, "--out", tmp_path / "model", "--recipe", "secreit", status=2)
    assert "2 more for diestrus, 2 more for proestrus" in result.stderr and "for estrus" not in result.stderr


def test_an_unknown_stage_folder_is_named(tmp_path):
    save_smear(tmp_path / "labels" / "maybe" / "a.png")
    result = gonadia(
        "train", "smear", tmp_path / "labels", "--out", tmp_path / "m", "--recipe", "secreit", status=2
    )
    assert "maybe" in result.stderr
