"""Which picture and which animal: spellings, worksheets that disagree, and files that swap their names."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest
import tifffile
from conftest import gonadia, table
from painted import paint_smear
from PIL import Image

from gonadia import api
from gonadia.labels.sources import read_labels

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scores(*rows):
    Path("s.csv").write_text("\n".join(["animal,date,stage,group", *rows]))
    return "s.csv"


def test_a_full_stop_makes_no_new_group_and_a_decimal_zero_no_new_animal():
    api.cycles(scores("1101,2026-03-16,P,control", "1102,2026-03-16,P,Control."), "study")
    outcome = api.cycles(scores("1101.0,2026-03-17,E,control.", "1.5,2026-03-17,E,low"), "study")
    assert "Read as animals of the study: 1101.0 as 1101." in outcome.notes
    assert api.animals("study") == {"1.5": "low", "1101": "control", "1102": "control"}


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("file,animal a.png,M1", "file,animal a.png,M2", "a.png has the animal M1 in another worksheet"),
        ("animal,group a,low", "animal,group a,high", "animal a has the group low in another worksheet"),
        ("file,animal,weight a.png,M1,20", "file,animal,weight,side a.png,M1,20,left", None),
        ("file,animal,weight,notes a.png,M1,20,dim", "file,animal,side,notes a.png,M1,left,limps", None),
    ],
)
def test_two_worksheets_may_add_to_each_other_but_not_disagree_on_the_animal(first, second, cause):
    book = openpyxl.Workbook()
    for page, text in ((book.active, first), (book.create_sheet(), second)):
        for row in text.split():
            page.append(row.split(","))
    book.save("s.xlsx")
    call = paint_smear(Path("a.png")), "--pattern", "{animal}", "--sheet", "s.xlsx", "--out", "study"
    result = gonadia("smear", *call, status=2 if cause else 0)
    if cause:
        assert cause in result.stderr and not Path("study").exists()
    else:
        smears = table(Path("study"), "smears")
        assert smears[["animal", "weight", "side"]].to_numpy().tolist() == [["M1", 20, "left"]]


def test_two_photographs_that_swap_their_names_take_their_stages_and_overlays_along():
    a, b = paint_smear(Path("in/a.png"), "estrus"), paint_smear(Path("in/b.png"), "diestrus")
    api.smear("in", "study", pattern="{animal}")
    before = {path.name: path.read_bytes() for path in Path("study/overlays").iterdir()}
    spare = a.rename("spare.png")
    b.rename(a)
    spare.rename(b)
    outcome = api.smear("in", "study")
    assert not outcome.analysed
    assert outcome.tables["smears"].set_index("animal").stage.to_dict() == {"a": "diestrus", "b": "estrus"}
    swapped = {"ba"[name[0] == "b"] + name[1:]: content for name, content in before.items()}
    assert {path.name: path.read_bytes() for path in Path("study/overlays").iterdir()} == swapped


def test_a_row_for_one_scene_outranks_the_row_for_its_file():
    with tifffile.TiffWriter("two.ome.tif", ome=True) as file:
        for stage in ("estrus", "diestrus"):
            file.write(np.array(Image.open(paint_smear(Path("a.png"), stage))), photometric="rgb")
    (sheet := Path("s.csv")).write_text("file,animal\ntwo.ome.tif#2,M2\ntwo.ome.tif,M1")
    assert api.smear("two.ome.tif", "study", sheet=sheet).tables["smears"].animal.tolist() == ["M1", "M2"]
    sheet.write_text("file,scene,animal\ntwo.ome.tif,1,M3\ntwo.ome.tif,,M4")
    assert api.report("study", sheet=sheet).tables["smears"].animal.tolist() == ["M3", "M4"]
    sheet.write_text("file,stage\ntwo.ome.tif#2,diestrus")
    (image,) = read_labels(sheet, None).images
    assert (image.source.path.name, image.source.scene) == ("two.ome.tif", 2)


def test_the_images_of_a_removed_animal_are_not_analysed_again_for_their_overlays():
    api.smear(paint_smear(Path("M1.png")), "study", pattern="{animal}")
    api.remove("study", animals=["M1"])
    assert api.smear("M1.png", "study").unchanged == ["M1.png"]
