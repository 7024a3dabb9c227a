"""The retraining command, at a small share of its steps."""

import subprocess
import sys
from importlib.util import find_spec

import pytest
from conftest import gonadia, save_smear, table

from gonadia.models.folder import SHIPPED


def retrain(*arguments, cwd):
    command = [sys.executable, "-m", "gonadia.training", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.mark.skipif(not find_spec("torch"), reason="needs the train extra")
def test_retraining_writes_a_model_that_the_commands_load(data, tmp_path, mouse):
    options = "--start", SHIPPED / "mouse-dapi", "--effort", 0.025, "--seed", 1
    done = retrain("mouse-dapi", data, "--out", "model", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    gonadia(
        "testis",
        mouse.path,
        "--protocol",
        "mouse-dapi",
        "--model",
        tmp_path / "model",
        "--out",
        tmp_path / "study",
    )
    assert table(tmp_path / "study", "tubules").n_RS.sum() > 0
    assert "Its card records no test" in (tmp_path / "study" / "report.html").read_text(encoding="utf-8")


def test_retraining_overwrites_nothing(tmp_path):
    for part in ("smear", "dapi", "he"):
        (tmp_path / part).mkdir()
    save_smear(tmp_path / "model" / "mine.png")
    done = retrain("smear", tmp_path, "--out", "model", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "not an empty folder" in done.stderr
