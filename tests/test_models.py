import json
import shutil

import onnxruntime
import pytest
from conftest import gonadia, save_smear, table

from gonadia.models.folder import SHIPPED, STAGE, as_json, load_model, save_model

JOBS = ["smear", "mouse-dapi", "dog-he", "mouse-he", "rat-he"]
pytestmark = pytest.mark.no_report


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
    classifier = model.classifier.model_copy(update={"bias": [0, 99, 0, 0]})
    save_model(folder, model.card, model.files | {STAGE: as_json(classifier)})
    gonadia(*call, "--model", folder)
    assert table(tmp_path / "study", "smears").stage.tolist() == ["proestrus"]


@pytest.mark.parametrize("fault", [None, "falls back", "fails to run"])
def test_cuda_loads_its_libraries_first_and_names_those_that_are_missing(tmp_path, monkeypatch, fault):
    """A stand-in for ONNX Runtime's CUDA build computes on the CPU."""
    events = []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, network, options, providers, **more):
            super().__init__(network, options, ["CPUExecutionProvider"], **more)
            self.is_cuda = providers[0][0] == "CUDAExecutionProvider"
            events.extend(["session"] * self.is_cuda)

        def get_providers(self):
            return ["CUDAExecutionProvider"] * (fault != "falls back") + super().get_providers()

        def run(self, *given):
            if self.is_cuda and fault:
                raise RuntimeError("cuDNN is unavailable")
            return super().run(*given)

    def preload():
        events.append("libraries")
        if fault == "falls back":
            print("Failed to load libcublasLt.so.13: libcublasLt.so.13: cannot open shared object file")

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "preload_dlls", preload)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    call = "smear", save_smear(tmp_path / "a.png"), "--device", "cuda", "--out", tmp_path / "study"
    result = gonadia(*call, status=2 if fault else 0)
    assert events[:2] == ["libraries", "session"] and (tmp_path / "study").exists() != bool(fault)
    if fault:
        cause = "are missing: libcublasLt.so.13." if fault == "falls back" else "cuDNN is unavailable"
        assert cause in result.stderr and "onnxruntime-gpu[cuda,cudnn]" in result.stderr
