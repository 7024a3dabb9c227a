import sharing  # isort: skip

import gc
import os
import shutil
import zipfile
import zlib
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
import tifffile
from hypothesis import settings
from painted import paint_slide, write_models
from PIL import Image
from stand_ins import blank_figure, leave_out_the_report, never_wait_for_the_disk
from typer.testing import CliRunner

from gonadia.cli.app import app
from gonadia.library import given_model
from gonadia.models.folder import SHIPPED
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


def pytest_collection_finish():
    gc.freeze()  # or else each search for garbage would go through all the libraries


@pytest.fixture(autouse=True)
def _report_unless_left_out(request):
    """The mark `no_report` does not hold for the fixtures that a test shares with others."""
    marked = request.node.get_closest_marker
    is_left_out = marked("no_report") and not marked("report")
    with pytest.MonkeyPatch.context() as patch:
        if is_left_out and not request.config.getoption("--draw-figures"):
            leave_out_the_report(patch)
        yield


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


def save_smear(path, stage="estrus", seed=0, **options):
    """Save a simulated smear, which the shipped network can read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = simulate_smear(stage, SEED + seed, 512, 384).pixels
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


@pytest.fixture(scope="session")
def browser():
    """Playwright holds this thread's event loop from here on, so no test may call `asyncio.run`."""
    from browsing import DRIVER

    with ExitStack() as stack:
        try:
            launched = stack.enter_context(DRIVER["chromium"]())
        except FileNotFoundError as error:
            pytest.skip(str(error))
        yield launched


@pytest.fixture(scope="session")
def _upgraded(tmp_path_factory):
    gonadia("report", study := unpacked(3, tmp_path_factory.mktemp("upgraded")))
    return study


@pytest.fixture
def upgraded(_upgraded, tmp_path):
    """A copy of the sample study of format 3, after this release has written its tables and report."""
    return shutil.copytree(_upgraded.parent, tmp_path / "upgraded") / _upgraded.name


@contextmanager
def as_shipped(models):
    """Commands that are given no `--model` take theirs from this folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gonadia.models.folder.SHIPPED", models)
        given_model._load.cache_clear()
        yield
    given_model._load.cache_clear()


@pytest.fixture(scope="session")
def stand_in_models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def stand_in_networks(stand_in_models):
    """In all tests of the file, the networks that read painted images take the place of the shipped ones."""
    with as_shipped(stand_in_models):
        yield


@pytest.fixture
def shipped_networks():
    """Brings the shipped networks back for one test of such a file."""
    with as_shipped(SHIPPED):
        yield


@dataclass
class Analysed:
    """A slide, and the study that `gonadia testis` made of it. A simulated `section` holds the truth."""

    protocol: str
    um_per_px: float
    section: object
    pixels: object
    path: Path
    study: Path


def _analysed(factory, models, protocol, um_per_px, pixels, section=None):
    folder = factory.mktemp(protocol)
    path = save_slide(folder / "slide.tif", pixels, um_per_px)
    with as_shipped(models):
        gonadia("testis", path, "--protocol", protocol, "--out", folder / "study")
    return Analysed(protocol, um_per_px, section, pixels, path, folder / "study")


@pytest.fixture(scope="session")
def mouse(tmp_path_factory):
    section = simulate_section("mouse", SEED, (640, 520))
    pixels = render_dapi(section, 0.4, SEED).pixels
    return _analysed(tmp_path_factory, SHIPPED, "mouse-dapi", 0.4, pixels, section)


@pytest.fixture(scope="session")
def dog(tmp_path_factory):
    section = simulate_section("dog", SEED, (640, 520))
    pixels = render_he(section, 0.5, SEED).pixels
    return _analysed(tmp_path_factory, SHIPPED, "dog-he", 0.5, pixels, section)


@pytest.fixture(params=["mouse", "dog"])
def slide(request, mouse, dog):
    return {"mouse": mouse, "dog": dog}[request.param]


@pytest.fixture(scope="session")
def painted_mouse(tmp_path_factory, stand_in_models):
    return _analysed(tmp_path_factory, stand_in_models, "mouse-dapi", 0.4, paint_slide("mouse-dapi", 0.4))


@pytest.fixture(scope="session")
def painted_dog(tmp_path_factory, stand_in_models):
    return _analysed(tmp_path_factory, stand_in_models, "dog-he", 0.5, paint_slide("dog-he", 0.5))
