"""The commands that the docs' figures come from still fit the code. Most are too slow to be run here."""

from importlib import import_module
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
NEED_TORCH = {"smear_baselines", "smear_speed"}


@pytest.mark.parametrize("need_torch", [False, pytest.param(True, marks=pytest.mark.torch)])
def test_every_benchmark_finds_what_it_imports(need_torch, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    names = sorted(path.stem for path in BENCHMARKS.glob("*.py") if (path.stem in NEED_TORCH) == need_torch)
    assert {Path(import_module(name).__file__).parent for name in names} == {BENCHMARKS}
