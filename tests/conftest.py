import sharing  # isort: skip

import os
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
import tifffile
from hypothesis import settings
from PIL import Image
from stand_ins import blank_figure, leave_out_the_report, never_wait_for_the_disk
from typer.testing import CliRunner

from gonadia.cli.app import app
from gonadia.report import figures
from gonadia.report.charts.chart import render_chart
from gonadia.simulate.section import simulate_section
from gonadia.simulate.smear import simulate_smear
from gonadia.simulate.stains import render_dapi, render_he

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RELEASED = Path(__file__).parent / "released"
SEED = 700_000  # no model was trained on seeds this high
NO_TORCH = "needs the train extra"


def pytest_addoption(parser):
    parser.addoption("--draw-figures", action="store_true", help="Write and draw the report in every test.")


def pytest_configure(config):
    """Drawing takes seconds per report. Most tests make each chart's table, and a blank for its picture."""
    never_wait_for_the_disk()
    if not config.getoption("--draw-figures"):
        figures.render_chart = blank_figure


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """The mark `no_report` holds for the test itself. Its fixtures, which others share, write the report."""
    is_left_out = item.get_closest_marker("no_report") and not item.get_closest_marker("report")
    with pytest.MonkeyPatch.context() as patch:
        if is_left_out and not item.config.getoption("--draw-figures"):
            leave_out_the_report(patch)
        return (yield)


def pytest_runtest_teardown():
    sharing.trim_store()


@pytest.fixture
def drawing(monkeypatch):
    """Figures are really drawn."""
    monkeypatch.setattr(figures, "render_chart", render_chart)


def pytest_runtest_setup(item):
    if item.get_closest_marker("torch") and not find_spec("torch"):
        pytest.skip(NO_TORCH)


def pytest_sessionfinish(session):
    """CI runs the tests that need torch apart, and lets no other be skipped."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = [report for report in reporter.stats.get("skipped", []) if NO_TORCH not in str(report.longrepr)]
    if os.environ.get("GONADIA_NO_SKIPS") and skipped:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def gonadia(*arguments, status=0):
    """Run a command, and check its exit status. An uncaught error fails the test."""
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def table(study, name):
    return pd.read_csv(study / "tables" / f"{name}.csv", dtype={"flags": object})


def page_of(study):
    return (study / "report.html").read_text(encoding="utf-8")


def unpacked(number, folder):
    """The sample study that was written in this format."""
    with zipfile.ZipFile(RELEASED / f"study-format-{number}.zip") as archive:
        archive.extractall(folder)
    return next(folder.rglob("study.db")).parent


def written(study):
    """Each file's checksum. The database, the report and the workbook also hold the time of a run."""
    files = {str(path.relative_to(study)): path for path in study.rglob("*") if path.is_file()}
    timed = ("study.db", "report.html", "tables.xlsx")
    return {name: path.name in timed or zlib.crc32(path.read_bytes()) for name, path in files.items()}


@cache
def _smear_pixels(stage, seed):
    return simulate_smear(stage, SEED + seed, 512, 384).pixels


def save_smear(path, stage="estrus", seed=0, speck=0, **options):
    """Each `speck` makes it another picture, with no new simulation."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = _smear_pixels(stage, seed).copy()
    pixels[0, :speck] ^= 1
    Image.fromarray(pixels).save(path, **{"compress_level": 0} | options)
    return path


def save_slide(path, pixels, um_per_px):
    tifffile.imwrite(
        path, pixels, tile=(256, 256), resolution=(1e4 / um_per_px,) * 2, resolutionunit="CENTIMETER"
    )
    return path


def tubules_in(folder, pixels, protocol, um_per_px):
    """Analyse these pixels as a slide, into `folder / "study"`, and return the table of tubules."""
    path = save_slide(folder / "a.tif", pixels, um_per_px)
    gonadia("testis", path, "--protocol", protocol, "--out", folder / "study")
    return table(folder / "study", "tubules").fillna({"flags": ""})


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the real images are not in ../shared/data")
    return DATA


@dataclass
class Analysed:
    """A simulated section, its file, and the study that `gonadia testis` made of it."""

    protocol: str
    um_per_px: float
    section: object
    pixels: object
    path: Path
    study: Path


def _analysed(folder, protocol, species, render, um_per_px):
    section = simulate_section(species, SEED, (640, 520))
    pixels = render(section, um_per_px, SEED).pixels
    path = save_slide(folder / "slide.tif", pixels, um_per_px)
    gonadia("testis", path, "--protocol", protocol, "--out", folder / "study")
    return Analysed(protocol, um_per_px, section, pixels, path, folder / "study")


@pytest.fixture(scope="session")
def mouse(tmp_path_factory):
    return _analysed(tmp_path_factory.mktemp("mouse"), "mouse-dapi", "mouse", render_dapi, 0.4)


@pytest.fixture(scope="session")
def dog(tmp_path_factory):
    return _analysed(tmp_path_factory.mktemp("dog"), "dog-he", "dog", render_he, 0.5)


@pytest.fixture(params=["mouse", "dog"])
def slide(request):
    return request.getfixturevalue(request.param)
