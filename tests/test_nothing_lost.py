"""Stopped runs, rival commands, moved folders and edited outputs."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from conftest import blank_figure, gonadia, save_slide, save_smear, table, written

HERE = Path(__file__).parent
STATUSES = {"ctrl-c": {130}, "kill": {-9}, "full-disk": {1, 2}}


@pytest.fixture
def images(tmp_path):
    for seed, stage in enumerate(["estrus", "diestrus", "proestrus"]):
        save_smear(tmp_path / "images" / f"m1_2026-03-1{seed}.png", stage, seed)
    return tmp_path / "images"


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.parametrize(("how", "job"), [*((how, "smear") for how in STATUSES), ("kill", "testis")])
def test_a_run_that_is_stopped_at_any_moment_is_finished_by_the_same_command(
    tmp_path, images, mouse, monkeypatch, how, job
):
    monkeypatch.setattr("gonadia.report.figures.render_chart", blank_figure)  # as in the stopped runs
    call, count = ["smear", images, "--pattern", "{animal}_{date}"], 8
    if job == "testis":
        slide = save_slide(tmp_path / "slide.tif", mouse.pixels[:640, :640], mouse.um_per_px)
        call, count = ["testis", slide, "--protocol", "mouse-dapi"], 5
    command = [sys.executable, HERE / "interrupting.py", how, str(count), *call]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    statuses = [int(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("status")]
    assert "Traceback" not in done.stderr, done.stderr
    assert set(statuses) <= {0, *STATUSES[how]} and sum(map(bool, statuses)) >= count
    for study in (tmp_path / str(number) for number in range(count)):
        if (study / "study.db").exists():
            gonadia("report", shutil.copytree(study, study.with_suffix(".copy")))
        gonadia(*call, "--out", study)
        assert written(study) == written(tmp_path / "whole")


def test_two_commands_at_once_leave_one_sound_study(tmp_path, images):
    command = [sys.executable, "-m", "gonadia", "smear", images, "--out", tmp_path / "study"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(2)]
    said = [run.communicate()[0] for run in runs]
    assert 0 in [run.returncode for run in runs], said
    assert all(
        run.returncode == 0 or b"another command" in text for run, text in zip(runs, said, strict=True)
    )
    assert table(tmp_path / "study", "smears").stage.tolist() == ["estrus", "diestrus", "proestrus"]
    with closing(sqlite3.connect(tmp_path / "study" / "study.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_images_are_found_again_by_their_content_and_never_written_to(tmp_path, images):
    before = {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in images.iterdir()}
    gonadia("smear", images, "--out", tmp_path / "study")
    assert {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in images.iterdir()} == before
    moved, study = images.rename(tmp_path / "moved"), shutil.copytree(tmp_path / "study", tmp_path / "copy")
    first, second, _ = sorted(moved.iterdir())
    first.rename(moved / "renamed.png")
    save_smear(second, "estrus", seed=9)
    result = gonadia("relink", study, moved, status=1)
    assert "2 relinked, 1 missing" in result.stdout and second.name in result.stderr


def test_an_output_that_somebody_saved_over_is_moved_aside_and_a_foreign_file_is_left_alone(tmp_path, images):
    gonadia("smear", images, "--out", study := tmp_path / "study")
    (study / "tables" / "smears.csv").write_text("my notes")
    (study / "tables" / "cycles.csv").write_text("my cycles")
    gonadia("report", study)
    assert (study / "edited" / "1" / "tables" / "smears.csv").read_text() == "my notes"
    assert "did not write" in gonadia("report", study, "--pattern", "{animal}_{date}", status=1).stderr
    assert (study / "tables" / "cycles.csv").read_text() == "my cycles"
