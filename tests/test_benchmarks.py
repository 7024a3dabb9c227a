"""The commands that the docs' figures come from still fit the code. Most are too slow to be run here."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
NEED_TORCH = {"smear_baselines", "smear_speed"}


@pytest.mark.parametrize("need_torch", [False, pytest.param(True, marks=pytest.mark.torch)])
def test_every_benchmark_finds_what_it_imports(need_torch):
    names = sorted(path.stem for path in BENCHMARKS.glob("*.py") if (path.stem in NEED_TORCH) == need_torch)
    command = [sys.executable, "-c", f"import {', '.join(names)}"]
    done = subprocess.run(command, cwd=BENCHMARKS, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
