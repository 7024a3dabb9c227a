"""Excel, and Windows' rules for files."""

import codecs
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import gonadia, table
from hypothesis import given
from hypothesis import strategies as st
from painted import paint_smear
from pathvalidate import is_valid_filename

from gonadia.outputs.table_files import csv_bytes
from gonadia.paths import NAME_BYTES, legal_name

pytestmark = pytest.mark.usefixtures("stand_in_networks")
FILLING_DISK = """
import resource, signal, sys
import pandas as pd
from gonadia.outputs.table_files import _workbook_bytes

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for rows, limit in ((5, 300), (5, 5000), (3000, 20000)):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        _workbook_bytes(dict.fromkeys("ab", pd.DataFrame({"x": range(rows)})))
    except OSError:
        print("full")
"""


def scored(folder, stages, *groups, status=0):
    rows = (
        f"{n},2026-03-1{day},{stage},{group}"
        for n, group in enumerate(groups)
        for day, stage in enumerate(stages)
    )
    (folder / "s.csv").write_text("\n".join(["animal,date,stage,group", *rows]), encoding="utf-8")
    return gonadia("cycles", folder / "s.csv", "--out", folder / "study", status=status)


def test_a_table_that_is_open_in_excel_is_named_and_the_rest_is_written(tmp_path, monkeypatch):
    def replace(path, target, usual=Path.replace):
        if target.name == "days.csv":
            raise PermissionError(13, "Access is denied")  # as Windows answers
        return usual(path, target)

    scored(tmp_path, "PE", "a")
    with monkeypatch.context() as excel:
        excel.setattr(Path, "replace", replace)
        scored(tmp_path, "PE", "a")
        result = scored(tmp_path, "PED", "a", status=1)
    assert (
        "days.csv: out of date" in result.stderr and "close it" in result.stderr and "3 days" in result.stdout
    )
    study = tmp_path / "study"
    assert (len(table(study, "days")), table(study, "cycles").days_scored[0]) == (2, 3)
    gonadia("report", study)
    assert len(table(study, "days")) == 3 and not (study / "edited").exists()


def test_excel_and_pandas_read_the_same_text(tmp_path):
    scored(tmp_path, "PE", "5 µg/m²")
    assert (tmp_path / "study" / "tables" / "days.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert table(tmp_path / "study", "days")[["animal", "group"]].iloc[0].tolist() == [0, "5 µg/m²"]


def test_only_a_days_number_escapes_the_guard_against_formulas():
    cells = pd.DataFrame({"last_date": ["=1+1", "-3+1", "-3"], "date": "@a"})
    assert csv_bytes(cells).decode().split() == ["last_date,date", "'=1+1,'@a", "'-3+1,'@a", "-3,'@a"]


def test_every_file_of_a_study_has_a_legal_and_short_path(tmp_path):
    for seed, name in enumerate(["Con", "x" * 200]):
        paint_smear(tmp_path / "in" / f"{name}.png", seed=seed)
    gonadia("smear", tmp_path / "in", "--out", study := tmp_path / "study")
    scored(tmp_path, "PEDDPE", "Con", "aux.1", "high dose " * 20)
    gonadia("report", study, "--control", "Con")
    for path in study.rglob("*"):
        assert is_valid_filename(path.name, "windows") and len(str(path.relative_to(study))) < 130, path


@given(st.text(max_size=120) | st.from_regex(r"[. ]?(con|NUL|com1)[. ]{0,2}a?", fullmatch=True))
def test_any_text_gives_a_legal_name(text):
    name = legal_name(text)
    assert is_valid_filename(f"{name}.jpg", "windows") and is_valid_filename(name, "windows")
    assert len(name.encode()) <= NAME_BYTES + 1 and not name.startswith(".")


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the size of files")
def test_a_disk_that_fills_during_the_workbook_prints_no_traceback():
    done = subprocess.run([sys.executable, "-c", FILLING_DISK], capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == (["full"] * 3, "")
