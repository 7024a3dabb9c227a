"""Sheets, channels and annotations in the further ways that programs save them."""

import datetime
import gzip
import json
import zipfile

import numpy as np
import openpyxl
import pytest
import shapely
from PIL import Image
from test_lab_sheets import advised, read, stages  # noqa: F401 - read is a fixture
from test_misread_sheets import write_ods

from gonadia import api
from gonadia.annotations.files import read_annotations
from gonadia.errors import GonadiaError
from gonadia.images.sources import discover
from gonadia.sheets.reference import read_reference


@pytest.mark.parametrize("name", ["a.geojson.gz", "a.zip", "a.geojson.zip"])
def test_a_compressed_qupath_export_is_read_and_so_is_a_class_saved_as_json_text(tmp_path, name):
    properties = {"classification": json.dumps({"name": "RS", "color": [1, 2, 3]})}
    text = json.dumps(
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": [3, 4]}, "properties": properties}
    )
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.geojson", text)
    (tmp_path / "a.geojson.zip").write_bytes((tmp_path / "a.zip").read_bytes())
    (layer,) = read_annotations(tmp_path / name)
    assert layer.image == str(tmp_path / "a")
    assert [(own.shape, own.classes) for own in layer.annotations] == [(shapely.Point(3, 4), {"class": "RS"})]


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("gonadia.annotations.files.MAX_MB", 1)
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(b" " * 1_000_001))
    with pytest.raises(GonadiaError, match="1 MB at most"):
        read_annotations(tmp_path / "a.geojson.gz")


def test_channels_in_two_formats_are_joined_unless_the_field_was_exported_in_both(tmp_path):
    for name in ("a_DAPI.jpg", "a_polyT.png", "b_DAPI.jpg", "b_polyT.jpg", "b_DAPI.png", "b_polyT.png"):
        Image.fromarray(np.zeros((8, 8), np.uint8)).save(tmp_path / name)
    assert [[file for _, file in own.channel_files] for own in discover([tmp_path], "").sources] == [
        ["a_DAPI.jpg", "a_polyT.png"],
        ["b_DAPI.jpg", "b_polyT.jpg"],
        ["b_DAPI.png", "b_polyT.png"],
    ]


def test_an_ods_keeps_the_zeros_that_a_format_shows(read, tmp_path):  # noqa: F811
    header = [("", text) for text in ("Cage", "Mouse", "Day 1", "Day 2")]
    twice = 'table:number-columns-repeated="2"', "007"  # as LibreOffice stores equal neighbours
    write_ods(tmp_path / "text.ods", [("", header), ("", [twice, ("", "E")])])
    with zipfile.ZipFile(tmp_path / "text.ods") as typed, zipfile.ZipFile(tmp_path / "s.ods", "w") as saved:
        for name in typed.namelist():
            saved.writestr(
                name,
                typed.read(name).replace(b'"string"><text:p>007', b'"float" office:value="7"><text:p>007'),
            )
    assert stages(read(tmp_path / "s.ods")) == {("007", "1"): "e"}


def test_three_days_that_excel_turned_into_three_months_are_refused(read, tmp_path):  # noqa: F811
    book = openpyxl.Workbook()
    for row in (["animal", *(datetime.date(2026, month, 3) for month in (10, 11, 12))], ["a", *"PED"]):
        book.active.append(row)
    book.save(tmp_path / "s.xlsx")
    with pytest.raises(GonadiaError, match="2026-10-03 to 2026-12-03 are whole months apart"):
        read(tmp_path / "s.xlsx")


@pytest.mark.parametrize(("first", "second"), [("101", "102"), ("47", "12")])
def test_bare_days_below_numbered_animals_are_not_taken_for_the_animals(read, first, second):  # noqa: F811
    text = f"Mouse,{first},{second}\n1,P,D\n2,E,M"
    with pytest.raises(GonadiaError, match=f"{first} could be a day or an animal") as error:
        read(text)
    assert stages(read(text, advised(error, "--column")))[first, "2"] == "e"
    assert stages(read(text, "animal=Mouse"))["2", first] == "e"
    assert stages(read("Mouse,15,16\n1,P,D\n2,E,M"))["1", "16"] == "d"
    assert stages(read("Mouse,20260316,20260317\n1,P,D\n2,E,M"))["2", "2026-03-16"] == "e"


def test_the_na_that_r_writes_is_no_animal_and_no_day(read):  # noqa: F811
    text = "animal,group,date,stage\na,NA,2026-03-13,P\n"
    (score,) = read(text + "NA,NA,NA,NA").scores
    assert (score.animal, score.other) == ("a", {"group": "NA"})
    with pytest.raises(GonadiaError, match=r"row 3: it has a stage but no animal \(NA counts as"):
        read(text + "NA,low,2026-03-14,E")


def test_an_animal_called_na_does_not_vanish_from_a_sheet_of_groups_without_a_word(tmp_path):
    (tmp_path / "s.csv").write_text("animal,group\nMA,control\nNA,dosed\nNA,NA\n")
    api.create(tmp_path / "study")
    said = api.set_animals(tmp_path / "study", sheet=tmp_path / "s.csv").sheet_reading
    assert [line.strip() for line in said if "no animal" in line] == ["Read as no animal: the NA in row 3"]


@pytest.mark.parametrize("guess", [None, "shift_jis"])
def test_another_encoding_is_refused_whether_or_not_a_package_would_guess_it(
    read,  # noqa: F811
    tmp_path,
    monkeypatch,
    guess,
):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda _: guess)
    (tmp_path / "j.csv").write_text("animal,day,stage,note\nm1,1,P,少ない、再検", "shift_jis")
    with pytest.raises(GonadiaError, match="save it as xlsx or as CSV in UTF-8"):
        read(tmp_path / "j.csv")


def test_a_reference_may_end_in_its_total(tmp_path):
    (tmp_path / "s.csv").write_text("stage;percent;source\nI;60,5;Smith\nII;39,5\nTotal;100")
    assert read_reference(tmp_path / "s.csv").percent == {"I": 60.5, "II": 39.5}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_short_name_in_any_script_is_not_taken_for_windows_1252(read, tmp_path, encoding):  # noqa: F811
    (tmp_path / "u.csv").write_text('"animal",day,stage\na1ь,1,P', encoding)
    assert list(stages(read(tmp_path / "u.csv"))) == [("a1ь", "1")]


def test_a_full_stop_makes_no_second_group_and_a_decimal_zero_no_second_animal(read, tmp_path):  # noqa: F811
    scores = read("animal,group,day,stage\na,control,1,P\nb,Control.,1,D").scores
    assert [score.other["group"] for score in scores] == ["control"] * 2
    (tmp_path / "s.csv").write_text("animal,day,stage\n12,1,P\n12.0,2,E")
    with pytest.raises(GonadiaError, match="may be one animal or two"):
        api.cycles(tmp_path / "s.csv", tmp_path / "study")
