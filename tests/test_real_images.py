"""The shipped models on the public images in ../shared/data."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from accuracy_page import stated_figures
from conftest import gonadia, table

pytestmark = pytest.mark.slow
BENCHMARK = Path(__file__).parents[1] / "benchmarks" / "accuracy.py"
# Their floors stand, and accuracy.md says why they are missed. Their figures are held to that page below.
KNOWN_MISSES = {"Tubules of one polar bear", "Six fields of Meikar et al., each turned four ways"}


def test_the_accuracy_benchmark_meets_its_floors_and_the_docs_state_its_figures(data):
    done = subprocess.run([sys.executable, BENCHMARK, data], capture_output=True, text=True)
    missed = {line.split(" | ")[0][2:] for line in done.stdout.splitlines() if "MISSED" in line}
    assert missed <= KNOWN_MISSES and done.stdout.count(" met |") >= 12, done.stdout + done.stderr
    assert done.returncode == bool(missed) and not done.stderr
    stated = stated_figures()
    for row in (line.split("|") for line in done.stdout.splitlines()[2:]):
        # Another processor rounds differently, which may move a borderline object.
        assert abs(stated[row[1].strip(), row[2].strip()] - float(row[3])) < 0.05, row


def test_every_secreit_field_gets_a_stage_probabilities_and_counts(data, tmp_path):
    gonadia("smear", data / "smear" / "secreit" / "images", "--out", tmp_path)
    smears = table(tmp_path, "smears")
    assert len(smears) == 63 and set(smears.stage) == {"diestrus", "proestrus", "estrus"}
    assert smears.filter(regex="^p_|leukocytes|cornified|nucleated").notna().all(axis=None)


def test_every_bear_field_gets_tubules_and_typed_nuclei(data, tmp_path):
    fields = sorted(data.glob("he/carnivore/images/bear_*"))
    gonadia("testis", *fields, "--protocol", "dog-he", "--um-per-px", 0.4, "--out", tmp_path)
    tubules, cells = table(tmp_path, "tubules"), pd.read_parquet(tmp_path / "tables" / "cells")
    assert set(tubules.file) == set(cells.file) == {field.name for field in fields}
    assert set(tubules.stage) <= {"I-II", "III-IV", "V", "VI-VII", "VIII", "unstaged"}
    assert {"SG/PL", "SP", "R", "E", "Sert"} <= set(cells["type"])
