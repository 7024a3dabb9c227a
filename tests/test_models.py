import json
import shutil

import pytest
from conftest import gonadia, save_smear, table

from gonadia.models.folder import SHIPPED, load_model, write_model

JOBS = ["smear", "mouse-dapi", "dog-he", "mouse-he", "rat-he"]


def test_shipped_models_are_small_and_carry_credit_tests_and_limits():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.*")) < 30e6
    for job in JOBS:
        card = load_model(job).card
        assert card.training and card.tests and card.limits and "--seed" in card.command


def test_the_bright_field_networks_are_stored_once_and_each_card_says_how_they_were_made():
    assert sorted(path.parent.name for path in SHIPPED.rglob("nuclei.onnx")) == ["dog-he", "mouse-dapi"]
    assert load_model("rat-he").files["nuclei.onnx"] == load_model("dog-he").files["nuclei.onnx"]
    for job in JOBS[1:]:
        assert "DINOv2" in load_model(job).card.made["nuclei"] and load_model(job).card.made["tubules"]
    assert any("Nakata" in source.credit for source in load_model("mouse-dapi").card.training)


@pytest.mark.parametrize("file", ["tubules.onnx", "nuclei.onnx", "stage.json", "card.json"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "deleted"])
def test_a_damaged_model_file_is_named_before_any_image_is_read(tmp_path, file, damage):
    path = shutil.copytree(SHIPPED / "dog-he", tmp_path / "model") / file
    content = bytearray(path.read_bytes())
    path.unlink()
    if damage != "deleted":
        content[len(content) // 2] ^= 0x80
        path.write_bytes(content[: len(content) // 2] if damage == "cut" else content)
    (tmp_path / "empty.tif").touch()
    options = "--protocol", "dog-he", "--model", path.parent, "--out", tmp_path / "study"
    (line,) = gonadia("testis", tmp_path / "empty.tif", *options, status=2).stderr.splitlines()
    assert str(path) in line
    assert not (tmp_path / "study").exists()


def test_a_model_for_another_job_or_a_newer_format_is_refused(tmp_path):
    call = "smear", save_smear(tmp_path / "a.png"), "--out", tmp_path / "study", "--model"
    assert "is for dog-he" in gonadia(*call, SHIPPED / "dog-he", status=2).stderr
    card = shutil.copytree(SHIPPED / "smear", tmp_path / "model") / "card.json"
    card.write_text(json.dumps(json.loads(card.read_bytes()) | {"format": 99}))
    assert "newer gonadia" in gonadia(*call, card.parent, status=2).stderr


def test_another_model_replaces_the_calls(tmp_path):
    call = "smear", save_smear(tmp_path / "a.png", "estrus"), "--out", tmp_path / "study"
    gonadia(*call)
    model, folder = load_model("smear"), shutil.copytree(SHIPPED / "smear", tmp_path / "model")
    write_model(folder, model.card, model.classifier.model_copy(update={"bias": [0, 99, 0, 0]}))
    gonadia(*call, "--model", folder)
    assert table(tmp_path / "study", "smears").stage.tolist() == ["proestrus"]
