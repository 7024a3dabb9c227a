"""The study folder: which inputs enter it, what a rerun does, and that nothing is lost."""

import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from conftest import gonadia, table
from painted import paint_smear

from gonadia import api
from gonadia.study.store import Study

pytestmark = pytest.mark.usefixtures("stand_in_networks")


@pytest.fixture
def images(tmp_path):
    paint_smear(tmp_path / "images" / "a.png", "estrus")
    paint_smear(tmp_path / "images" / "b.png", "diestrus")
    return tmp_path / "images"


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


def stages(study):
    return table(study, "smears").set_index("file").stage.to_dict()


def test_each_bad_file_gets_one_line_and_the_others_finish(images, study):
    (images / "empty.png").touch()
    (images / "cut.png").write_bytes((images / "a.png").read_bytes()[:5000])
    (images / "text.jpg").write_text("not an image")
    (images / "pointer.tif").write_text("version https://git-lfs.github.com/spec/v1\n")
    (images / "alone.mrxs").write_text("x")
    (images / "broken.svs").write_bytes(b"II*\0" + bytes(200))
    (images / "zeiss.czi").write_text("x")
    result = gonadia("smear", images, images / "gone.png", "--out", study, status=1)
    causes = dict(line.split(": ", 2)[1:] for line in result.stderr.splitlines())
    expected = {
        "empty.png": "empty",
        "cut.png": "truncated",
        "text.jpg": "not a PNG",
        "pointer.tif": "Git LFS",
        "alone.mrxs": "folder",
        "broken.svs": "holds no image",
        "zeiss.czi": "not of the format",
        "gone.png": "no such file",
    }
    assert causes.keys() == expected.keys()
    assert all(expected[file] in cause for file, cause in causes.items()), causes
    assert stages(study) == {"a.png": "estrus", "b.png": "diestrus"}
    assert "pointer.tif" in (study / "report.html").read_text(encoding="utf-8")
    gonadia("remove", study, "pointer.tif")
    assert "pointer.tif" not in (study / "report.html").read_text(encoding="utf-8")


def test_folders_are_searched_and_clutter_is_listed(images, study):
    paint_smear(images / "day 2" / "a.png", "proestrus")
    paint_smear(images / "day 2" / "a.JPG", "diestrus")
    paint_smear(images / "Mäuse 小鼠\u202f1.png")
    for name in ("._a.png", ".DS_Store", "Thumbs.db", "notes.txt"):
        (images / name).write_text("x")
    result = gonadia("smear", images, images / "a.png", "--out", study)
    assert stages(study) == {
        "a.png": "estrus",
        "b.png": "diestrus",
        "day 2/a.png": "proestrus",
        "day 2/a.JPG": "diestrus",
        "Mäuse 小鼠\u202f1.png": "estrus",
    }
    assert len(list((study / "overlays").glob("*.heat.jpg"))) == 5
    assert all(name in result.stdout for name in ("._a.png", "Thumbs.db", "notes.txt"))


@pytest.mark.no_report
def test_files_of_one_name_keep_their_own_results(tmp_path, study):
    for day, stage in (("mon", "estrus"), ("tue", "diestrus"), ("wed", "proestrus"), ("thu", "estrus")):
        paint_smear(tmp_path / day / "m1.png", stage, seed=len(stage) + (day == "thu"))
    gonadia("smear", tmp_path / "mon", tmp_path / "tue", "--out", study)
    gonadia("smear", tmp_path / "wed", "--out", study)
    gonadia("smear", tmp_path / "thu", "--out", study)
    expected = {
        "mon/m1.png": "estrus",
        "tue/m1.png": "diestrus",
        "m1.png": "proestrus",
        "thu/m1.png": "estrus",
    }
    assert stages(study) == expected


@pytest.mark.no_report
def test_a_rerun_does_only_what_is_new_changed_or_deleted(images):
    study = images / "study"  # its overlays must not come back as inputs
    gonadia("smear", images, "--out", study)
    assert "2 unchanged" in gonadia("smear", images, "--out", study).stdout
    paint_smear(images / "a.png", "proestrus")
    paint_smear(images / "c.png", "estrus", 1)
    outcome = api.smear(images, study)
    assert (outcome.analysed, outcome.unchanged) == (["a.png", "c.png"], ["b.png"])
    assert outcome.tables["smears"].stage.tolist() == ["proestrus", "diestrus", "estrus"]
    (study / "overlays" / "b.jpg").unlink()
    assert api.smear(images, study).analysed == ["b.png"]
    assert (study / "overlays" / "b.jpg").exists()


@pytest.mark.no_report
def test_another_pixel_size_reanalyses_a_slide(tmp_path, painted_mouse):
    study = shutil.copytree(painted_mouse.study, tmp_path / "study")
    assert api.testis(painted_mouse.path, study, protocol="mouse-dapi").unchanged == ["slide.tif"]
    before = table(study, "tubules").area_um2.sum()
    gonadia("testis", painted_mouse.path, "--protocol", "mouse-dapi", "--um-per-px", 0.44, "--out", study)
    assert table(study, "tubules").area_um2.sum() == pytest.approx(before * 1.21, rel=0.05)


def test_a_file_that_goes_bad_keeps_its_earlier_result(images, study):
    gonadia("smear", images, "--out", study)
    content = (images / "a.png").read_bytes()
    (images / "a.png").write_bytes(b"")
    assert "earlier result is kept" in gonadia("smear", images, "--out", study, status=1).stderr
    assert stages(study)["a.png"] == "estrus"
    (images / "a.png").write_bytes(content)
    gonadia("smear", images, "--out", study)
    assert "failed" not in (study / "report.html").read_text(encoding="utf-8")


@pytest.mark.no_report
def test_moved_images_are_not_counted_twice(tmp_path, images, study):
    gonadia("smear", images, "--out", study)
    moved, study = images.rename(tmp_path / "elsewhere"), study.rename(tmp_path / "renamed")
    assert "2 unchanged" in gonadia("smear", moved, "--out", study).stdout
    assert list(stages(study)) == ["a.png", "b.png"]


@pytest.mark.parametrize("name", ["painted_mouse", "painted_dog"])
def test_tables_and_report_are_rebuilt_from_the_database_alone(tmp_path, request, name):
    slide = request.getfixturevalue(name)
    shutil.copy(slide.study / "study.db", tmp_path)
    gonadia("report", tmp_path)
    for path in (slide.study / "tables").rglob("*.*"):
        assert (tmp_path / path.relative_to(slide.study)).read_bytes() == path.read_bytes()
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such names")
def test_file_names_stay_text(tmp_path, study):
    for name in ("=1+1.png", "<img src=x onerror=a()>.png", "[red]a{0}\x1b[2J\nb.png"):
        paint_smear(tmp_path / "in" / name)
    output = gonadia("smear", tmp_path / "in", "--out", study).stdout
    assert "[red]a{0}\\x1b[2J\\nb.png" in output
    assert "'=1+1.png" in stages(study)
    page = (study / "report.html").read_text(encoding="utf-8")
    assert "<img src=x" not in page and "&lt;img src=x" in page


def test_out_never_overwrites_other_peoples_files(images, study):
    study.mkdir()
    (study / "report.html").write_text("mine")
    assert "report.html" in gonadia("smear", images, "--out", study, status=2).stderr
    assert [path.read_text() for path in study.iterdir()] == ["mine"]


def test_a_study_in_use_is_refused(images, study):
    api.create(study)
    with Study(study):
        assert "another command" in gonadia("smear", images, "--out", study, status=2).stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [("user_version = 99", "newer gonadia"), ("application_id = 5", "not a gonadia study")],
)
def test_a_newer_or_foreign_database_is_left_alone(images, study, change, cause):
    gonadia("smear", images, "--out", study)
    with closing(sqlite3.connect(study / "study.db")) as database:
        database.execute(f"PRAGMA {change}")
    before = (study / "study.db").read_bytes()
    assert cause in gonadia("smear", images, "--out", study, status=2).stderr
    assert (study / "study.db").read_bytes() == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["smear", "nowhere"],
        ["smear", "images", "--workers", "0"],
        ["testis", "images", "--protocol", "cat"],
        ["testis", "images", "--protocol", "dog-he", "--um-per-px", "nan"],
        ["testis", "images", "--protocol", "dog-he", "--um-per-px", "-1"],
    ],
)
def test_a_wrong_call_exits_with_2_and_makes_no_study(images, study, monkeypatch, arguments):
    monkeypatch.chdir(images.parent)
    assert len(gonadia(*arguments, "--out", study, status=2).stderr.splitlines()) == 1
    assert not study.exists()
