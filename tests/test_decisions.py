"""What a person has decided stays decided, whatever is repeated, copied or moved afterwards."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import gonadia
from painted import paint_smear
from reviewing import ask
from test_record import MON, PATTERN, TUE, WED, photo, rows, sheet, smear

from gonadia import api
from gonadia.models.folder import SHIPPED
from gonadia.web.app_server import App

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score(path, stages):
    """Give a sheet of one animal's stages from Monday on, and return the study's stages."""
    lines = (f"a,{day},{stage}" for day, stage in zip((MON, TUE, WED), stages, strict=False) if stage != "-")
    return stages_of(api.cycles(sheet(path, "animal,date,stage", *lines), "study"))


def stages_of(outcome):
    return "".join(stage[0].upper() for stage in outcome.tables["days"].stage)


def test_removing_a_wrong_sheet_brings_back_the_scores_that_it_covered():
    score("right.csv", "PE")
    assert score("wrong.csv", "PDD") == "PDD"
    assert stages_of(api.remove("study", "wrong.csv")) == "PE"
    assert stages_of(api.restore("study", "wrong.csv")) == "PDD"


def test_a_removed_sheet_stays_out_after_another_has_scored_its_days():
    score("wrong.csv", "PDD")
    score("right.csv", "P")
    api.remove("study", "wrong.csv")
    assert score("wrong.csv", "PDD") == "P"
    assert score("right.csv", "PE") == score("wrong.csv", "PDD") == "PE"


def test_a_day_that_is_deleted_or_removed_does_not_come_back_from_an_earlier_sheet():
    score("first.csv", "PED")
    score("second.csv", "PED")
    assert score("second.csv", "P-D") == "PD"
    assert stages_of(api.remove("study", scores=[f"a:{WED}"])) == "P"
    assert stages_of(api.remove("study", "second.csv")) == "P"
    assert score("third.csv", "--E") == "PE"


def test_putting_an_animal_back_twice_revives_no_image_that_was_removed_by_itself():
    for day in (MON, TUE):
        photo(f"in/a_{day}.png")
    smear("in", *PATTERN)
    api.remove("study", f"a_{MON}.png", why="blurred")
    api.remove("study", animals="a")
    for _ in range(2):  # as after Ctrl+C
        assert api.restore("study", animals="a").tables["days"].date.tolist() == [TUE]


def test_the_app_lists_the_images_of_an_animal_that_it_has_put_back():
    for animal in "ab":
        photo(f"in/{animal}_{MON}.png")
    smear("in", *PATTERN)
    with App(Path.cwd()) as app:
        study = SimpleNamespace(url=f"{app.url}studies/{ask(app, 'studies')['studies'][0]['key']}/")
        assert len(ask(study, "inputs")["images"]) == 2
        api.remove("study", animals="a")
        assert len(ask(study, "inputs")["images"]) == 1
        ask(study, "inputs/restore", {"animal": "a"})
        assert len(ask(study, "inputs")["images"]) == 2


def test_a_copy_of_a_replaced_photograph_stays_out_unless_it_is_put_in_its_old_place():
    smear(path := photo(f"in/a_{MON}.png", "blurred"), *PATTERN)
    shutil.copytree("in", "backup")
    smear(photo(path, "sharp"))
    assert "Left out" in smear("backup") and rows("smears", "file") == [[f"a_{MON}.png"]]
    assert "Replaced an earlier result" in smear(photo(path, "blurred"))


def test_a_retake_in_a_study_that_has_just_moved_replaces_its_photograph():
    api.smear(photo(f"lab/a_{MON}.png", "blurred"), "lab/study", pattern=PATTERN[1])
    shutil.move("lab", "new")
    outcome = api.smear(photo(f"new/a_{MON}.png", "sharp"), "new/study")
    assert outcome.replaced == outcome.tables["smears"].file.tolist() == [f"a_{MON}.png"]


def test_a_tagged_photograph_is_relinked_and_analysed_again():
    smear(path := paint_smear(Path("in/a.png")))
    paint_smear(path, dpi=(300, 300))
    assert api.relink("study", Path("in").rename("moved")).relinked == ["a.png"]
    assert api.redo("study", stages=4).analysed == ["a.png"]


def test_a_wrong_number_of_workers_is_refused_before_anything_is_stored():
    gonadia("testis", photo("a.png"), "--protocol", "dog-he", "--out", "new", "--workers", 0, status=2)
    smear("a.png")
    gonadia("redo", "study", "--stages", 4, "--workers", 0, status=2)
    assert not Path("new").exists() and api.settings("study")["jobs"]["smear"]["stages"] == 3


def test_an_overlay_that_another_program_holds_open_stops_no_analysis_and_is_written_later(monkeypatch):
    def replace(path, target, usual=Path.replace):
        if target.name == "a.jpg":
            raise PermissionError(13, "Access is denied")  # as Windows answers
        return usual(path, target)

    smear(photo("in/a.png", "blurred"))
    before = Path("study/overlays/a.jpg").read_bytes()
    paint_smear(Path("in/a.png"))
    photo("in/b.png")
    with monkeypatch.context() as viewer:
        viewer.setattr(Path, "replace", replace)
        assert "a.jpg: out of date" in smear("in", status=1) and len(rows("smears", "file")) == 2
    api.report("study")
    assert Path("study/overlays/a.jpg").read_bytes() != before


@pytest.mark.parametrize(("stages", "animals"), [("PED", ["M1", "M2"]), ("PEE", ["1", "2", "M1", "M2"])])
def test_animals_that_are_all_renamed_in_their_sheet_count_once(stages, animals):
    def give(prefix, stages):
        days = list(zip((MON, TUE, WED), stages, strict=True))
        lines = (f"{prefix}{number},{day},{stage}" for number in (1, 2) for day, stage in days)
        api.cycles(sheet("s.csv", "animal,date,stage", *lines), "study")

    give("", "PED")
    give("M", stages)
    assert list(api.animals("study")) == animals


def test_a_labs_model_is_not_called_trained_anew_when_only_its_card_is_written_otherwise():
    api.smear(photo("a.png"), "study", model=shutil.copytree(SHIPPED / "smear", "model"))
    with closing(sqlite3.connect("study/study.db")) as database:  # as an earlier release wrote it
        database.executescript(
            "UPDATE model_files SET content = CAST(content || ' ' AS BLOB) WHERE name = 'card.json'"
        )
    outcome = api.smear("a.png", "study")
    assert (outcome.unchanged, outcome.changes) == (["a.png"], [])
