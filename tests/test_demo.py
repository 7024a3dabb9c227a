"""The demo, in a process of its own, as a new user runs it."""

import re
import subprocess
import sys

import pytest
from conftest import gonadia, save_smear, table

# Runs the command line with Python's sockets refused, then prints which heavy libraries were loaded.
WATCHED = """
import atexit, os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os._exit(99)

sys.addaudithook(refuse)
heavy = {"numpy", "torch", "sklearn", "onnxruntime"}
atexit.register(lambda: print(sorted(heavy & set(sys.modules)), os.environ.get("ORT_DISABLE_TELEMETRY")))
from gonadia.cli.app import app
app()
"""


def watched(*arguments, cwd):
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *arguments], cwd=cwd, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@pytest.mark.slow
def test_the_demo_runs_all_three_jobs_offline_and_says_that_it_is_simulated(tmp_path):
    *_, last_word, loaded = watched("demo", cwd=tmp_path)
    assert "simulated" in last_word
    assert loaded == "['numpy', 'onnxruntime'] 1"
    study = tmp_path / "gonadia-demo"
    smears, found = table(study, "smears"), table(study, "comparisons").query("finding")
    assert (smears.stage == smears.drawn_as).mean() > 0.95
    changes = found.set_index("endpoint").estimate
    assert changes["pct_diestrus"] > 0 > changes["dog-he V SG/PL per_100um"]
    assert not found.endpoint[found.protocol.notna()].str.contains("^(?!dog-he V SG/PL)").any()
    assert table(study, "tubules").groupby("protocol").stage.nunique().ge(4).tolist() == [True, True]
    page = (study / "report.html").read_text(encoding="utf-8")
    assert "Simulated images" in page and "not been checked against a pathologist" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))


def test_the_demo_keeps_out_of_a_real_study(tmp_path):
    gonadia("smear", save_smear(tmp_path / "a.png"), "--out", tmp_path / "study")
    assert "real study" in gonadia("demo", "--out", tmp_path / "study", status=2).stderr


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "gonadia", "testis", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert not re.search(r"\b(numpy|scipy|pandas|cv2|onnxruntime|torch|sklearn|pyarrow|PIL|dask)\b", imports)
