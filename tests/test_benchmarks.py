"""The commands that the docs' figures come from still fit the code. Most are too slow to be run here."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_every_benchmark_finds_what_it_imports():
    names = ", ".join(sorted(path.stem for path in BENCHMARKS.glob("*.py")))
    done = subprocess.run([sys.executable, "-c", f"import {names}"], cwd=BENCHMARKS, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
