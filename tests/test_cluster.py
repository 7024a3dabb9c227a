"""`--scheduler`, with a real scheduler and two workers on loopback, and `--device`."""

import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import onnxruntime
import pytest
from conftest import gonadia, save_slide, written
from painted import paint_smear

from gonadia import api
from gonadia.pipeline import cluster
from gonadia.pipeline.progress import Progress

pytestmark = pytest.mark.usefixtures("stand_in_networks")
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
MANUAL = (Path(__file__).parents[1] / "docs" / "how-to" / "cluster.md").read_text("utf-8")
RECIPE_OPTIONS = re.search("dask scheduler (.*) --scheduler-file", MANUAL)[1].split()


@pytest.fixture
def workers(tmp_path):
    """Their scheduler's file is `scheduler.json`."""

    def started(program, *options):
        command = [sys.executable, "-m", f"distributed.cli.{program}", *ON_LOOPBACK, *options]
        command += ["--scheduler-file", tmp_path / "scheduler.json"]
        place = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        process = stack.enter_context(subprocess.Popen(command, env=place, stderr=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        started("dask_scheduler", *RECIPE_OPTIONS)
        pair = [started("dask_worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        assert all(any("Registered to" in line for line in worker.stderr) for worker in pair)
        yield pair


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_writes_what_a_local_run_writes(tmp_path, workers, painted_mouse):
    class Killing(Progress):
        def finished(self, file, summary):
            workers[0].kill()

    (slides := tmp_path / "slides").mkdir()
    for index in range(6):
        save_slide(
            slides / f"{index}.tif",
            painted_mouse.pixels[:640, 150 * index :][:, :640],
            painted_mouse.um_per_px,
        )
    paint_smear(slides / "unscaled.png")
    options = {"protocol": "mouse-dapi", "scheduler": str(tmp_path / "scheduler.json")}
    spread = api.testis(slides, tmp_path / "spread", progress=Killing(), **options)
    local = api.testis(slides, tmp_path / "local", protocol="mouse-dapi")
    assert workers[0].poll() == (1 if sys.platform == "win32" else -9) and workers[1].poll() is None
    assert len(spread.analysed) == 6 and spread.failed == local.failed and len(local.failed) == 1
    assert written(tmp_path / "spread") == written(tmp_path / "local")
    assert len(api.testis(slides, tmp_path / "local", **options).unchanged) == 6


def test_the_recipe_asks_for_no_fixed_port():
    for option in ("--port", "--dashboard-address"):  # the second is bound even without a dashboard
        assert RECIPE_OPTIONS[RECIPE_OPTIONS.index(option) + 1].rpartition(":")[2] == "0"


def test_a_scheduler_that_does_not_answer_makes_no_study(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        options = "--scheduler", "tcp://{}:{}".format(*unanswered.getsockname()), "--out", tmp_path / "study"
        assert (
            "cannot connect" in gonadia("smear", paint_smear(tmp_path / "a.png"), *options, status=2).stderr
        )
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(("device", "cause"), [("cuda:1", "install onnxruntime-gpu"), ("tpu", "choose cpu")])
def test_a_device_that_is_not_there_is_refused(tmp_path, monkeypatch, device, cause):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    options = "--device", device, "--out", tmp_path / "study"
    assert cause in gonadia("smear", paint_smear(tmp_path / "a.png"), *options, status=2).stderr
    assert not (tmp_path / "study").exists()
