"""Stopped runs, rival commands, moved folders and edited outputs."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from conftest import gonadia, save_slide, table, written
from painted import paint_smear
from reviewing import ask, change, correct
from stand_ins import blank_figure

from gonadia import api
from gonadia.errors import GonadiaError
from gonadia.study.store import Study

pytestmark = pytest.mark.usefixtures("stand_in_networks")
HERE = Path(__file__).parent
STATUSES = {"ctrl-c": {130}, "kill": {-9}, "full-disk": {1, 2}}
WAYS = [("kill", "smear"), ("ctrl-c", "smear"), ("full-disk", "smear"), ("kill", "testis")]


@pytest.fixture
def images(tmp_path):
    for seed, stage in enumerate(["estrus", "diestrus", "proestrus"]):
        paint_smear(tmp_path / "images" / f"m1_2026-03-1{seed}.png", stage, seed)
    return tmp_path / "images"


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.slow
@pytest.mark.parametrize(("how", "job"), WAYS)
def test_a_run_that_is_stopped_at_any_moment_is_finished_by_the_same_command(
    tmp_path, images, painted_mouse, stand_in_models, monkeypatch, how, job
):
    monkeypatch.setattr("gonadia.report.figures.render_chart", blank_figure)  # as in the stopped runs
    call, count = ["smear", images, "--pattern", "{animal}_{date}", "--model", stand_in_models / "smear"], 8
    if job == "testis":
        slide = save_slide(tmp_path / "slide.tif", painted_mouse.pixels[:640, :640], painted_mouse.um_per_px)
        call, count = (
            ["testis", slide, "--protocol", "mouse-dapi", "--model", stand_in_models / "mouse-dapi"],
            5,
        )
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


def test_two_commands_at_once_leave_one_sound_study(tmp_path, images, stand_in_models):
    command = [sys.executable, "-m", "gonadia", "smear", images, "--out", tmp_path / "study"]
    command += ["--model", stand_in_models / "smear"]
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
    paint_smear(second, "estrus", seed=9)
    result = gonadia("relink", study, moved, status=1)
    assert "2 relinked, 1 missing" in result.stdout and second.name in result.stderr


def test_a_file_that_somebody_saved_in_the_place_of_an_output_is_moved_aside(tmp_path, images):
    gonadia("smear", images, "--out", study := tmp_path / "study")
    (study / "tables" / "smears.csv").write_text("my notes")
    (study / "tables" / "cycles.csv").write_text("my cycles")
    assert "Moved to edited/" in gonadia("report", study).stdout
    assert (study / "edited" / "1" / "tables" / "smears.csv").read_text() == "my notes"
    assert (study / "tables" / "cycles.csv").read_text() == "my cycles"
    gonadia("report", study, "--pattern", "{animal}_{date}")
    assert (study / "edited" / "1" / "tables" / "cycles.csv").read_text() == "my cycles"


def test_a_study_goes_on_after_a_sync_has_put_back_an_older_database(tmp_path, images):
    gonadia("smear", min(images.iterdir()), "--out", study := tmp_path / "study")
    older, daily = (study / "study.db").read_bytes(), ["smear", images, "--pattern", "{animal}_{date}"]
    gonadia(*daily, "--out", study)
    days = table(study, "days")
    (study / "study.db").write_bytes(older)
    assert "study.db may be an older copy" in gonadia("report", study).stdout
    gonadia(*daily, "--out", study)
    assert table(study, "days").equals(days)


def test_a_redo_that_is_stopped_before_it_has_written_an_overlay_loses_none(tmp_path, images, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    for name in ("study", "whole"):
        gonadia("smear", images, "--out", tmp_path / name)
    gonadia("redo", tmp_path / "whole", "--stages", 4)
    with monkeypatch.context() as patched:
        patched.setattr(Study, "writing", stop)
        gonadia("redo", tmp_path / "study", "--stages", 4, status=130)
    assert "2 analysed, 1 unchanged" in gonadia("redo", tmp_path / "study").stdout
    assert written(tmp_path / "study" / "overlays") == written(tmp_path / "whole" / "overlays")


def test_of_two_first_commands_the_slower_one_neither_deletes_nor_overwrites_the_study(tmp_path):
    (sheet := tmp_path / "s.csv").write_text("animal,date,stage\na,2026-03-16,P")
    with pytest.raises(GonadiaError, match="another command"), Study(study := tmp_path / "study") as slower:
        assert api.cycles(sheet, study).scores_read == 1
        slower.set_setting("control", "vehicle")
    assert api.animals(study) == {"a": None} and api.settings(study)["control"] is None


@pytest.mark.skipif(sys.platform == "win32", reason="it hangs up")
def test_the_tables_are_written_when_the_terminal_of_a_review_is_closed(tmp_path, images):
    gonadia("smear", images, "--out", study := tmp_path / "study")
    command = [sys.executable, "-m", "gonadia", "review", study, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            correct(process, change(ask(process, "queue?job=smear")["cards"][0], value="unscorable"))
            while process.poll() is None:  # the shell and the system each send one
                process.send_signal(signal.SIGHUP)
                time.sleep(0.1)
        finally:
            process.kill()
    assert "unscorable" in set(table(study, "smears").stage)
