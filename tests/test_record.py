"""A study is a record: daily use never loses, doubles or mixes anything."""

import os
import shutil
import sqlite3
import zlib
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import gonadia, save_slide, table, unpacked
from painted import paint_smear
from PIL import Image

from gonadia import api
from gonadia.corrections.steps import record
from gonadia.errors import GonadiaError
from gonadia.models.folder import STAGE, as_json, load_model, save_model
from gonadia.study.store import open_study

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]
MON, TUE, WED = "2026-03-16", "2026-03-17", "2026-03-18"
PATTERN = "--pattern", "{animal}_{date}"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photo(path, content=None):
    """A tiny picture that is like no other, for where the stage does not matter."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(zlib.crc32((content or path).encode())).integers(200, 210, (64, 64, 3))
    Image.fromarray(pixels.astype(np.uint8)).save(path)
    return path


def sheet(path, *rows):
    Path(path).write_text("\n".join(rows), encoding="utf-8")
    return path


def smear(*arguments, status=0):
    return gonadia("smear", *arguments, "--out", "study", status=status).output


def rows(name, *columns):
    path = Path("study", "tables", f"{name}.csv")
    return pd.read_csv(path, dtype=str, keep_default_na=False)[list(columns)].to_numpy().tolist()


def test_groups_and_corrections_outlast_the_daily_command():
    for name in ("low/a", "low/b", "high/c"):
        photo(f"photos/{name}_{MON}.png")
    daily = "photos", "--pattern", "{group}/{animal}_{date}"
    smear(*daily)
    gonadia("report", "study", "--sheet", sheet("g.csv", "animal,group", "b,vehicle"), "--control", "vehicle")
    said = gonadia("report", "study", "--sheet", sheet("f.csv", "file,animal", f"a_{MON}.png,c")).stdout
    assert f"low/a_{MON}.png: animal was a, and is now c" in said
    photo(f"photos/low/b_{TUE}.png")
    assert "1 analysed, 3 unchanged" in (said := smear(*daily)) and "Changed" not in said
    assert f"a_{MON}" not in said and said.count("[4/4]") == 1
    photo(f"photos/high/c_{TUE}.png")
    smear("photos")
    assert rows("days", "animal", "date", "group") == [
        *(["b", MON, "vehicle"], ["b", TUE, "vehicle"], ["c", MON, "high"], ["c", TUE, "high"])
    ]
    assert Path("study/tables/comparisons.csv").exists()
    assert rows("history", "subject", "field", "was", "now")[0] == ["animal b", "group", "low", "vehicle"]


def test_a_repeated_sheet_undoes_no_correction_and_an_edited_one_holds():
    photo("in/a.png")
    smear("in", "--sheet", sheet("s.csv", "file,animal,date,note", f"a.png,1,{MON},dry"))
    api.describe("study", {"a.png": {"date": "17 Mar 2026"}})
    assert "Kept as corrected" in smear("in", "--sheet", "s.csv")
    assert rows("smears", "animal", "date", "note") == [["1", TUE, "dry"]]
    smear("in", "--sheet", sheet("s.csv", "file,animal,date,note", f"a.png,2,{MON},"))
    assert rows("smears", "animal", "date") == [["2", TUE]] and "note" not in table(Path("study"), "smears")
    gonadia("report", "study", "--sheet", "s.csv")
    assert rows("smears", "date") == [[MON]]


def test_the_scheme_and_the_labs_model_hold_until_they_are_reset():
    model, folder = load_model("smear"), Path("model")
    stage, forced = "estrus", "proestrus"
    bias = [99 * (name == forced) for name in model.classifier.classes]
    classifier = model.classifier.model_copy(update={"bias": bias})
    save_model(folder, model.card, model.files | {STAGE: as_json(classifier)})
    paint_smear(Path("in/a.png"), stage)
    smear("in", "--model", folder, "--stages", 4)
    shutil.rmtree(folder)
    paint_smear(Path("in/b.png"), stage, 1)
    assert "1 analysed, 1 unchanged" in (said := smear("in")) and "As the study has it: --stages 4" in said
    assert rows("smears", "stage") == [[forced]] * 2 and "p_metestrus" in table(Path("study"), "smears")
    said = smear("in", "--reset", "model")
    assert "Replaced an earlier result: a.png, b.png" in said and "and is now the shipped one" in said
    assert rows("smears", "stage") == [[stage]] * 2


@pytest.mark.report
def test_a_pixel_size_holds_for_its_slide_and_for_later_ones_from_that_scanner(painted_mouse):
    def sizes(*arguments):
        gonadia("testis", *arguments, "--out", "study")
        with open_study(Path("study")) as study:
            return [slide.um_per_px for slide in study.slides()]

    for number, (name, stated) in enumerate({"a": 4.0, "b": 4.0, "c": 5.0}.items()):
        save_slide(f"{name}.tif", painted_mouse.pixels[number::10, ::10], stated)
    assert sizes("a.tif", "--protocol", "mouse-dapi", "--um-per-px", 4.4) == [4.4]
    assert sizes("a.tif", "b.tif", "c.tif") == pytest.approx([4.4, 4.4, 5])
    assert sizes("a.tif", "--reset", "um-per-px") == pytest.approx([4, 4.4, 5])
    again = api.testis(shutil.copy("c.tif", "c copy.tif"), "study").tables["stage_frequencies"]
    assert set(again.file[again.duplicate_of == "c.tif"]) == {"c copy.tif"}
    assert "in 3 mouse-dapi slides" in Path("study/report.html").read_text(encoding="utf-8")


@pytest.mark.report
def test_results_of_two_schemes_are_not_compared_until_they_are_redone():
    for group, animals, stages in (("control", "abc", 4), ("dosed", "def", 3)):
        for animal in animals:
            paint_smear(Path(f"{group}/{animal}_{MON}.png"), "diestrus", seed=ord(animal) - 96)
        smear(group, "--pattern", "{group}/{animal}_{date}", "--stages", stages)
    said = gonadia("report", "study", "--control", "control").stdout
    assert "Not compared" in said and f"a_{MON}.png, b_" in said and rows("comparisons", "endpoint") == []
    assert rows("to_redo", "stages") == [["4"]] * 3
    assert "Not compared" in Path("study/report.html").read_text(encoding="utf-8")
    Path(f"control/a_{MON}.png").unlink()
    result = gonadia("redo", "study", status=1)
    assert "2 analysed, 3 unchanged, 1 failed" in result.stdout and "gonadia relink" in result.stderr
    with open_study(Path("study")) as study, record(study) as step:
        step.set_smear_stage(study.smears()[0], "diestrus")
    assert "Not compared" not in gonadia("report", "study").stdout and rows("comparisons", "endpoint")


def test_metestrus_by_eye_is_not_compared_with_images_in_three_stages():
    for level, animal in enumerate("abc"):
        paint_smear(Path(f"dosed/{animal}_{MON}.png"), "diestrus", seed=level)
    smear("dosed", "--pattern", "{group}/{animal}_{date}")
    scores = sheet("s.csv", "animal,date,stage,group", *(f"{animal},{MON},M,control" for animal in "def"))
    compared = api.cycles(scores, "study", control="control").tables["comparisons"].set_index("endpoint")
    assert compared.estimate["pct_diestrus"] == 0 and "pct_metestrus" not in compared.index


def test_a_camera_that_counts_from_one_again_erases_no_day():
    for day in (MON, TUE):
        photo("card/IMG_0001.png", day)
        smear("card", "--sheet", sheet("today.csv", "file,animal,date", f"IMG_0001.png,M1,{day}"))
    photo("card/IMG_0001.png", WED)
    assert "Without an animal: IMG_0001.png" in smear("card")
    first, second, third = "IMG_0001.png", "IMG_0001.png (2)", "IMG_0001.png (3)"
    assert rows("smears", "file", "animal", "date") == [
        [first, "M1", MON],
        [second, "M1", TUE],
        [third, "", ""],
    ]
    fix = sheet("fix.csv", "file,animal", "IMG_0001.png,M2")
    assert f"{first} (1) or {second} or" in gonadia("report", "study", "--sheet", fix, status=2).stderr
    gonadia("report", "study", "--sheet", sheet("fix.csv", "file,animal", f"{first} (1),M2"))
    assert rows("days", "animal", "date") == [["M1", TUE], ["M2", MON]]
    assert "0 missing, 1 in place" in gonadia("relink", "study", "card").stdout


def test_a_retake_replaces_its_result_unless_it_was_written_on_another_day():
    photo("in/a.png", "first")
    smear("in")
    before = Path("study/overlays/a.jpg").read_bytes()
    photo("in/a.png", "retake")
    assert "a.png: replaced; the earlier result is kept as a.png (replaced)" in smear("in")
    assert rows("smears", "file") == [["a.png"]]
    gonadia("remove", "study", "a.png (replaced)", "--undo")
    assert Path("study/overlays/a-2.jpg").read_bytes() == before
    os.utime(photo("in/a.png", "next day"), (2e9, 2e9))
    assert "Replaced" not in smear("in") and len(rows("smears", "file")) == 3


@pytest.mark.parametrize("sheets", ["{}.csv", "{}/sheet.csv"])
def test_a_days_sheet_corrects_that_days_images(sheets):
    for folder, day in (("mon", MON), ("tue", TUE)):
        photo(f"{folder}/IMG_0001.png")
        smear(folder, "--sheet", sheet(sheets.format(folder), "file,animal,date", f"IMG_0001.png,M1,{day}"))
    text = "file,animal,date", f"IMG_0001.png,M2,{TUE}"
    said = gonadia("report", "study", "--sheet", sheet("other.csv", *text), status=2).stderr
    assert "could be mon/IMG_0001.png or tue/IMG_0001.png" in said
    gonadia("report", "study", "--sheet", sheet(sheets.format("tue"), *text))
    assert rows("days", "animal", "date") == [["M1", MON], ["M2", TUE]]


@pytest.mark.parametrize("yesterday", ["kept", "deleted", "same folder"])
def test_yesterdays_photograph_among_todays_is_a_duplicate(yesterday):
    photo("mon/1.png")
    smear("mon", "--sheet", sheet("s.csv", "file,animal,date", f"1.png,M1,{MON}"))
    today = "mon" if yesterday == "same folder" else shutil.copytree("mon", "tue")
    photo(f"{today}/2.png")
    if yesterday == "deleted":
        shutil.rmtree("mon")
    for _ in range(2):
        said = smear(
            today, "--sheet", sheet("s.csv", "file,animal,date", f"1.png,M1,{TUE}", f"2.png,M2,{TUE}")
        )
        assert "(the same picture as 1.png)" in said
        assert rows("days", "animal", "date") == [["M1", MON], ["M2", TUE]]


def test_a_sheet_that_is_ahead_of_the_camera_moves_no_photograph_to_a_day_after_it_was_taken():
    os.utime(photo("card/1.png"), (noon := datetime.fromisoformat(f"{MON} 12:00").timestamp(), noon))
    for day in (MON, TUE):
        smear("card", "--sheet", sheet("s.csv", "file,animal,date", f"1.png,M1,{day}"))
    assert rows("days", "date") == [[MON]]
    photo("card/1.png", "today")
    smear("card", "--sheet", "s.csv")
    assert rows("days", "date") == [[MON], [TUE]]


def test_a_sheet_that_is_written_anew_each_day_leaves_yesterday_alone():
    smear(photo("mon/1.png"), "--sheet", sheet("s.csv", "file,animal,date", f"1.png,M1,{MON}"))
    smear(photo("tue/1.png"))
    today = sheet("s.csv", "file,animal,date", f"1.png,M1,{TUE}")
    assert "could be" in gonadia("report", "study", "--sheet", today, status=2).stderr


def test_one_photograph_counts_once_and_the_wrong_one_can_be_removed():
    for name in (f"M1_{MON}", f"M2_{MON}", f"M1_{MON} (2)"):
        photo(f"in/{name}.png", "one")
    assert "1 smear: " in smear("in", *PATTERN)
    assert rows("smears", "duplicate_of") == [[f"M1_{MON}.png"], [""], [f"M1_{MON}.png"]]
    said = gonadia("remove", "study", f"in/M1_{MON}.png", f"M1_{MON} (2).png").stdout
    assert f"M2_{MON}.png is the same picture, and now counts" in said
    assert "Duplicates" not in smear("in") and rows("days", "animal", "n_fields") == [["M2", "0"]]


@pytest.mark.report
def test_a_slide_counts_once_and_is_never_drawn_on_other_tissue(painted_dog):
    shutil.copytree(painted_dog.study.parent, "lab")
    study, slide = Path("lab/study"), Path("lab/slide.tif")
    before, copy = table(study, "tubules"), Path(shutil.copy(slide, shutil.copytree("lab", "copy")))
    assert "counted once: copy/slide.tif" in gonadia("testis", copy, "--out", study).stdout
    assert table(study, "tubules").equals(before)
    save_slide(slide, painted_dog.pixels[::-1], painted_dog.um_per_px)
    subject = {"stage": before.stage[before.stage != "unstaged"].iloc[0], "cell_type": "Sert"}
    assert "has changed" in api.gallery(study, **subject).failed["slide.tif"]
    assert not list(study.glob("overlays/galleries/*_Sert/*"))
    assert api.relink(study, copy.rename("copy/original.tif").parent).relinked == ["slide.tif"]
    assert list(study.glob("overlays/galleries/*_Sert/*"))
    api.remove(study, "slide.tif")
    assert not list(study.rglob("slide.*")) and table(study, "tubules").empty
    api.restore(study, "slide.tif")
    assert (study / "overlays/slide.jpg").read_bytes() == (
        painted_dog.study / "overlays/slide.jpg"
    ).read_bytes()
    assert table(study, "tubules").equals(before) and (study / "qupath/slide.geojson").exists()


def test_a_channel_that_comes_later_joins_its_slide(painted_mouse):
    pixels = np.squeeze(painted_mouse.pixels)[::10, ::10]
    Path("in").mkdir()
    api.testis(save_slide("in/m1_GFP.tif", pixels[::-1], 4), "study", protocol="mouse-dapi")
    save_slide("in/m1_DAPI.tif", pixels, 4)
    assert set(api.testis("in", "study").tables["stage_frequencies"].file) == {"m1_DAPI.tif"}
    for name in ("DAPI", "GFP"):
        assert api.testis(f"in/m1_{name}.tif", "study").unchanged == ["m1_DAPI.tif"]


def test_a_study_of_the_last_release_keeps_its_results_until_it_is_redone():
    shutil.unpack_archive(Path(__file__).parent / "released" / "study-format-2.zip")
    with closing(sqlite3.connect("study/study.db")) as database:  # whatever this version and its models are
        database.executescript("UPDATE runs SET version = '0.1.9'; UPDATE inputs SET recipe = 'another'")
    before, images = rows("smears", "file", "animal", "date", "p_estrus"), sorted(Path("images").glob("m1_*"))
    said = smear(*images)
    assert "3 unchanged" in said and "stand, but are from another version" in said
    assert rows("smears", "file", "animal", "date", "p_estrus") == before and rows("comparisons", "endpoint")
    new = paint_smear(Path("images/m1_2026-03-27.png"))
    assert "Not compared" in smear(new, *PATTERN)
    assert "Not compared" not in gonadia("redo", "study", "--job", "smear").stdout
    assert {job for (job,) in rows("to_redo", "job")} == {"dog-he", "mouse-dapi"}
    assert ["unmatched"] not in rows("corrections", "status")


def test_spellings_of_one_animal_are_joined_or_refused():
    for name in ("01", "M2", "M4", "M4 (2)"):
        photo(f"in/{name}.png")
    smear("in", "--pattern", "{animal}", "--sheet", sheet("g.csv", "animal,group", "1,low", "M02,high"))
    said = gonadia("cycles", sheet("s.csv", "animal,date,stage", f"1,{MON},P"), "--out", "study").stdout
    assert "1 as 01" in said and api.animals("study") == {"01": "low", "M2": "high", "M4": None}
    photo("in/M02.png")
    assert "'M02' and 'M2' may be one animal or two" in smear("in", status=2)
    assert "may be one" in gonadia("smear", "in", "--pattern", "{animal}", "--out", "new/s", status=2).stderr
    assert not Path("new").exists() and len(api.animals("study")) == 3


def test_one_name_in_two_cohorts_is_refused_across_sheets():
    gonadia("cycles", sheet("a.csv", "cohort,animal,date,stage", f"3,1,{MON},P"), "--out", "study")
    other = sheet("b.csv", "cohort,animal,date,stage", f"5,1,{TUE},P")
    assert "cohorts 3 and 5" in gonadia("cycles", other, "--out", "study", status=2).stderr


@pytest.mark.parametrize("kind", ["a day", "all days"])
@pytest.mark.parametrize("typed", ["2062-03-17", "2016-03-17"])
def test_a_mistyped_year_in_scores_is_gone_once_it_is_corrected(kind, typed):
    def score(*lines):
        return api.cycles(sheet("s.csv", "animal,date,stage", *lines), "study").tables["days"].date.tolist()

    score(monday := f"a,{MON},P")
    earlier = [monday] * (kind == "all days")
    assert set(score(*earlier, f"a,{typed},E")) == {MON, typed}
    assert score(*earlier, f"a,{TUE},E") == [MON, TUE]


def test_days_that_were_saved_under_one_name_stay():
    for day in ("2025-03-16", "2025-03-17", WED, MON, TUE[:-1] + "9"):
        days = api.cycles(sheet("s.csv", "animal,date,stage", f"a,{day},D"), "study").tables["days"]
    assert len(days) == 5


def test_a_renamed_photograph_takes_its_new_name_and_date():
    path = Path(photo("in/M1_2062-03-16.png"))
    assert "in the future, perhaps by mistake: 2062-03-16" in smear("in", *PATTERN)
    path.rename(f"in/M1_{MON}.png")
    assert "date was 2062-03-16" in smear("in")
    assert rows("smears", "file", "date") == [[f"M1_{MON}.png", MON]] and rows("today", "date") == [[MON]]
    assert {path.name.split(".")[0] for path in Path("study/overlays").iterdir()} == {f"M1_{MON}"}


def test_a_removed_image_is_logged_stays_out_and_comes_back_with_its_corrections():
    for animal in "ab":
        photo(f"in/{animal}_{MON}.png")
    smear("in", *PATTERN)
    with open_study(Path("study")) as study, record(study) as step:
        step.set_smear_stage(study.smears()[0], "estrus")
    for _ in range(2):  # as after Ctrl+C
        gonadia("remove", "study", f"a_{MON}.png", "--why", "wrong cage", "--who", "Ann")
    assert "since they were removed" in smear(Path("in").rename("moved"))
    assert rows("days", "animal") == [["b"]] and rows("corrections", "status") == [["removed"]]
    assert api.removed("study")[["animal", "who", "why"]].to_numpy().tolist() == [["a", "Ann", "wrong cage"]]
    assert "no such image" in gonadia("remove", "study", f"b_{MON}.png", "c.png", status=2).stderr
    gonadia("remove", "study", "--animal", "a", "--undo")
    assert rows("days", "animal", "stage")[0] == ["a", "estrus"] and len(rows("days", "animal")) == 2
    assert rows("history", "action") == [["remove"], ["restore"]] and "2 unchanged" in smear("moved")


def test_a_removed_score_stays_out_until_it_is_restored_or_scored_otherwise():
    def stages(*lines, **options):
        tables = api.cycles(sheet("s.csv", "animal,date,stage", *lines), "study", **options).tables
        return tables["days"].stage.tolist()

    monday = f"a,{MON},1"
    stages(monday, f"a,{TUE},2", codes="1=P,2=E,3=D")
    gonadia("remove", "study", "--score", f"a:{TUE}")
    assert stages(monday, f"a,{TUE},2") == ["proestrus"]
    assert stages(monday, f"a,{TUE},3") == ["proestrus", "diestrus"]
    assert "days" not in api.remove("study", "s.csv").tables and not Path("study/tables/days.csv").exists()
    assert len(api.restore("study", scores=[f"a:{MON}"]).tables["days"]) == 1


@pytest.mark.parametrize("how", ["moved", "copied", "only the sheet moved"])
def test_a_sheet_is_still_the_same_in_another_place(how):
    def lines(name):
        return "animal,date,stage", f"M1,{MON},P", f"{name},{MON},E"

    Path("lab").mkdir()
    api.cycles(sheet("lab/s.csv", *lines("M22")), "lab/study")
    (shutil.move if how == "moved" else shutil.copytree)("lab", "new")
    if how == "only the sheet moved":
        Path("lab/s.csv").unlink()
    study = "lab/study" if how == "only the sheet moved" else "new/study"
    assert api.cycles(sheet("new/s.csv", *lines("M2")), study).tables["days"].animal.tolist() == ["M1", "M2"]


def test_a_sheet_that_moved_with_its_study_undoes_no_correction():
    photo("lab/a.png")
    api.smear("lab/a.png", "lab/study", sheet=sheet("lab/s.csv", "file,animal,date", f"a.png,M1,{MON}"))
    api.describe("lab/study", {"a.png": {"date": TUE}})
    shutil.move("lab", "new")
    edited = sheet("new/s.csv", "file,animal,date", f"a.png,M2,{MON}")
    days = api.smear("new/a.png", "new/study", sheet=edited).tables["days"]
    assert days[["animal", "date"]].to_numpy().tolist() == [["M2", TUE]]


@pytest.mark.parametrize(
    ("right", "stage", "options"), [("right.csv", "D", []), ("s.csv", "D", []), ("s.csv", "E", ["--replace"])]
)
def test_a_removed_sheet_stays_out_and_keeps_no_other_out(right, stage, options):
    first = "animal,date,stage", f"a,{MON},P"
    gonadia("cycles", sheet("s.csv", *first, f"a,{TUE},E"), "--out", "study")
    gonadia("remove", "study", "s.csv")
    assert "removed: 2 of this sheet's" in gonadia("cycles", "s.csv", "--out", "study").stdout
    assert not Path("study/tables/days.csv").exists()
    gonadia("cycles", sheet(right, *first, f"a,{TUE},{stage}"), "--out", "study", *options)
    assert rows("days", "date") == [[MON], [TUE]]


def test_a_removed_animal_stays_out_with_its_later_days_until_it_is_put_back():
    for animal in ("M1", "M2"):
        photo(f"in/{animal}_{MON}.png")
    smear("in", *PATTERN)
    gonadia("remove", "study", "--animal", "M2", "--why", "ill")
    photo(f"in/M2_{TUE}.png")
    assert "Animal M2 was removed, and stays out" in smear("in")
    gonadia("cycles", sheet("s.csv", "animal,date,stage", f"M2,{WED},P"), "--out", "study")
    assert rows("cycles", "animal") == rows("today", "animal") == [["M1"]]
    assert rows("removed", "kind", "why") == [[kind, "ill"] for kind in ("animal", "smear", "smear", "score")]
    assert not list(Path("study/overlays").glob("M2*"))
    assert "may be one animal" in smear(photo(f"other/m2_{WED}.png"), status=2)
    assert "put back the animal M2" in gonadia("remove", "study", f"M2_{MON}.png", "--undo", status=2).stderr
    gonadia("remove", "study", "--animal", "M2", "--undo")
    assert rows("days", "animal", "date") == [["M1", MON], ["M2", MON], ["M2", TUE], ["M2", WED]]
    assert Path(f"study/overlays/M2_{TUE}.jpg").exists()


def test_a_tagged_photograph_keeps_its_correction_under_another_model():
    smear(path := paint_smear(Path("in/a.png")))
    with open_study(Path("study")) as study, record(study) as step:
        step.set_smear_stage(study.smears()[0], "diestrus")
    paint_smear(path, dpi=(300, 300))
    assert "1 unchanged" in smear(Path("in").rename("moved"))
    assert "1 analysed" in gonadia("redo", "study", "--stages", 4).stdout
    assert rows("smears", "file", "stage") == [["a.png", "diestrus"]]


def test_a_photograph_of_an_earlier_release_is_known_by_its_pixels_once_it_has_been_met():
    unpacked(2, Path())
    before, path = rows("smears", "file"), min(Path("images").glob("m1_*"))
    smear(path)
    path.write_bytes(path.read_bytes() + b"a caption")
    assert "1 unchanged" in smear(shutil.move(path, Path())) and rows("smears", "file") == before


def test_a_program_keeps_animals_describes_images_and_stops_without_a_sheet():
    class Stopping(api.Progress):
        done = 0

        def finished(self, file, summary):
            self.done += 1

        def should_stop(self):
            return self.done == 1

    api.create("study")
    api.set_animals("study", {"M1": "control", "M2": "high", "M3": None, "M9": None})
    api.set_animals("study", drop=["M9"])
    samples = {photo(f"study/uploads/1/{n}.png"): {"animal": f"M{n}", "date": MON} for n in (1, 2)}
    outcome = api.smear(list(samples), "study", samples=samples, progress=Stopping(), workers=1)
    assert outcome.stopped and outcome.tables["today"].status.tolist() == ["retake", "missing", "missing"]
    outcome = api.smear(list(samples), "study", samples=samples)
    assert outcome.analysed == ["2.png"] and outcome.tables["days"].group.tolist() == ["control", "high"]
    with pytest.raises(GonadiaError, match="M1: it has images"):
        api.set_animals("study", drop=["M1"])
