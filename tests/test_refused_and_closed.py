"""A refused call leaves an older study as it was, and a closed console window loses no table."""

import shutil
import threading
from types import SimpleNamespace

import pytest
from conftest import gonadia, table, unpacked
from painted import paint_smear
from reviewing import ask, change, correct

from gonadia.cli import corrections

pytestmark = pytest.mark.usefixtures("stand_in_networks")
CTRL_C, WINDOW_CLOSED = 0, 2  # Windows' console events


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpacked(3, tmp_path_factory.mktemp("released"))


def files_of(study):
    return {path: path.read_bytes() for path in study.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("report STUDY --primary nothing", "--primary"),
        ("report STUDY --baseline never", "no such period"),
        ("report STUDY --reference scores.csv", "scores.csv"),
        ("cycles scores.csv --out STUDY --primary nothing", "--primary"),
        ("cycles scores.csv --out STUDY --baseline never", "no such period"),
        ("smear F1.png --out STUDY --pattern {animal}", "one animal or two"),
        ("smear F1.png --out STUDY --device tpu", "choose cpu"),
        ("testis F1.png --out STUDY --protocol cat", "cat"),
        ("redo STUDY --job cat", "no images of cat"),
        ("remove STUDY mouse.tif --animal nobody", "no such animal"),
        ("accept STUDY wrong-size.tif mouse.tif", "not in doubt"),
        ("relink STUDY nowhere", "no such file"),
        ("gallery STUDY --stage never --type Sert", "never"),
        ("import STUDY scores.csv --class theirs=nothing", "nothing"),
    ],
)
def test_a_refused_call_changes_no_file_of_an_older_study(released, tmp_path, monkeypatch, call, cause):
    monkeypatch.chdir(tmp_path)
    study = shutil.copytree(released, tmp_path / "STUDY")
    (tmp_path / "scores.csv").write_text("animal,date,stage\nf9,2026-03-16,P")
    paint_smear(tmp_path / "F1.png")
    before = files_of(study)
    assert cause in gonadia(*call.split(), status=2).stderr
    assert files_of(study) == before


def test_the_tables_are_written_before_windows_ends_a_review_whose_console_is_closed(tmp_path, monkeypatch):
    gonadia("smear", paint_smear(tmp_path / "a.png"), "--out", study := tmp_path / "study")
    handlers, answers = [], []
    kernel32 = SimpleNamespace(SetConsoleCtrlHandler=lambda handler, adding: handlers.append(handler))
    windows = SimpleNamespace(windll=SimpleNamespace(kernel32=kernel32), c_int=int, c_uint=int)
    windows.WINFUNCTYPE = lambda *_: lambda handler: handler

    def person(line):
        if "http" in line:
            app = SimpleNamespace(url=line.split()[-1])
            answers.append(handlers[0](CTRL_C))
            correct(app, change(ask(app, "queue?job=smear")["cards"][0], value="unscorable"))
            threading.Thread(target=lambda: answers.append(handlers[0](WINDOW_CLOSED)), daemon=True).start()

    monkeypatch.setattr(corrections, "ctypes", windows)
    monkeypatch.setattr(corrections, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(corrections, "say", person)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("gonadia.web.open_study.PAUSE_S", 1e6)  # so that only the closing writes them
    gonadia("review", study, "--no-browser")
    assert table(study, "smears").stage.tolist() == ["unscorable"]
    assert answers == [False]  # Windows would have ended the program at an answer to the closing
