"""Sample sheets, and the pooling of a day's fields."""

import datetime

import openpyxl
import pandas as pd
import pytest
from conftest import gonadia, table
from hypothesis import given
from hypothesis import strategies as st
from painted import paint_smear
from PIL import Image

from gonadia import api
from gonadia.errors import GonadiaError
from gonadia.images.sources import Source
from gonadia.sheets.reading import read_sheet
from gonadia.sheets.samples import Sample
from gonadia.study.identity.told import read_samples

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]
CLEAN = """file,animal,date
a.png,007,2024-03-14
b.png,007,2024-03-14
c.png,007,2024-03-15
é.png,Zoé,2024-03-01
"""
DAYS = [
    ["007", "2024-03-14", "diestrus", "2"],
    ["007", "2024-03-15", "proestrus", "1"],
    ["Zoé", "2024-03-01", "estrus", "1"],
]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smears")
    for seed, (name, stage) in enumerate(
        {"a": "diestrus", "b": "diestrus", "c": "proestrus", "é": "estrus"}.items()
    ):
        paint_smear(folder / f"{name}.png", stage, seed)
    return folder


def days(images, sheet, columns=("animal", "date", "stage", "n_fields")):
    gonadia("smear", images, "--sheet", sheet, "--out", sheet.parent / "study")
    rows = pd.read_csv(sheet.parent / "study" / "tables" / "days.csv", dtype=str, keep_default_na=False)
    return rows[list(columns)].to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (
            "Study 12, smears\n\n" + CLEAN.replace("file,animal,date", " File , ANIMAL,Date") + ",,\n\n",
            "utf-8-sig",
        ),
        (CLEAN.replace(".png", "").replace("\né,", "\nE\u0301,"), "utf-8"),
        (
            CLEAN.replace("2024-03-14", "14/03/2024")
            .replace("2024-03-15", "15.3.24")
            .replace("2024-03-01", "01/03/2024"),
            "utf-8",
        ),
        (
            CLEAN.replace("2024-03-14", "3/14/2024 9:30")
            .replace("2024-03-15", "15-Mar-24")
            .replace("2024-03-01", "3/1/2024"),
            "utf-8",
        ),
    ],
)
def test_a_sheet_means_the_same_however_it_was_saved(images, tmp_path, text, encoding):
    (tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
    assert days(images, tmp_path / "sheet.csv") == DAYS


@pytest.mark.parametrize(("typed", "read"), [("痘唇匆垢痘唇", "痘唇匆垢痘唇"), ("m\xa02", "m 2")])
def test_a_name_in_utf_8_is_read_as_it_looks(tmp_path, typed, read):
    rows = "".join(f"{typed},2026-03-1{day},D,high dose\n" for day in range(3))
    (tmp_path / "s.csv").write_text(f"animal,date,stage,group\n007,2026-03-13,P,control\n{rows}", "utf-8")
    assert api.cycles(tmp_path / "s.csv", tmp_path / "study").tables["cycles"].animal.tolist() == [
        "007",
        read,
    ]


def test_a_workbook_keeps_its_dates_and_leading_zeros(images, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes only"])
    page = book.create_sheet()
    page.append(["File", "Animal", "Date"])
    for file, animal, date in (line.split(",") for line in CLEAN.splitlines()[1:]):
        page.append([file, int(animal) if animal.isdigit() else animal, datetime.date.fromisoformat(date)])
        page.cell(page.max_row, 2).number_format = "000"
    book.save(tmp_path / "sheet.xlsx")
    assert days(images, tmp_path / "sheet.xlsx") == DAYS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,animal,date\na.png,1,01/02/2024\n", "row 2: '01/02/2024' could be day-first or month-first"),
        ("file,animal,date\na.png,1,2024-01-02\nb.png,1,45123\n", "row 3: '45123' is not a date"),
        ("file,animal\na.png,1\na.png,2\n", "row 3: a.png is in an earlier row"),
        ("file,animal\na.png,m1\nb.png,M1\n", "row 3: 'M1' and 'm1'"),
        ("file,animal\na.png,\n", "row 2: a.png has no animal"),
        ("file,animal\na.png,1,5\n", "row 2: it has more values"),
        ("file,rodent\na.png,1\n", "row 1: no column gives the animal; the headings are 'file' and 'rodent'"),
    ],
)
def test_an_ambiguous_sheet_stops_the_call_with_row_and_cause(images, tmp_path, text, cause):
    (tmp_path / "sheet.csv").write_text(text)
    result = gonadia(
        "smear", images, "--sheet", tmp_path / "sheet.csv", "--out", tmp_path / "study", status=2
    )
    assert f"sheet.csv: {cause}" in result.stderr and not (tmp_path / "study").exists()


@given(
    dates=st.lists(st.dates(datetime.date(2000, 1, 1), datetime.date(2060, 1, 1)), min_size=1, max_size=4),
    pattern=st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %B %Y", "%Y%m%d", "%Y-%m-%dT08:00"]
    ),
)
def test_dates_are_read_right_or_refused_and_never_guessed(tmp_path_factory, dates, pattern):
    path = tmp_path_factory.getbasetemp() / "dates.csv"
    path.write_text("\n".join(["date", *(date.strftime(pattern) for date in dates)]))
    ambiguous = pattern[:5] in ("%d/%m", "%m/%d", "%d.%m") and all(date.day <= 12 for date in dates)
    if ambiguous and any(date.day != date.month for date in dates):
        with pytest.raises(GonadiaError, match="day-first or month-first"):
            read_sheet(path, ["date"]).dates("date")
    else:
        assert list(read_sheet(path, ["date"]).dates("date").values()) == dates


def test_rows_without_a_file_and_files_without_a_row_are_listed(images, tmp_path):
    (tmp_path / "sheet.csv").write_text("file,animal,date\na.png,=A1,2024-03-14\nz.png,2,2024-03-14\n")
    output = gonadia("smear", images, "--sheet", tmp_path / "sheet.csv", "--out", tmp_path / "study").stdout
    assert "not among these images: z.png" in output and "Not in the sheet: b.png, c.png" in output
    assert days(images, tmp_path / "sheet.csv", ["animal"]) == [["'=A1"]]


def test_a_day_ignores_unscorable_fields_and_flags_those_that_disagree(tmp_path):
    paint_smear(tmp_path / "in" / "many.png", "diestrus")
    paint_smear(tmp_path / "in" / "fewer.png", "estrus")
    paint_smear(tmp_path / "in" / "good.png", "estrus", 3)
    for number in (1, 2):
        Image.new("RGB", (300, 300 + number), "white").save(tmp_path / "in" / f"blank{number}.png")
    rows = [
        f"{file},{animal},2024-03-14"
        for animal, file in zip("AABBC", ["many", "fewer", "good", "blank1", "blank2"], strict=True)
    ]
    (tmp_path / "sheet.csv").write_text("\n".join(["file,animal,date", *rows]))
    a, b, c = days(tmp_path / "in", tmp_path / "sheet.csv", ["stage", "n_fields", "flags"])
    assert a[:2] == ["diestrus", "2"] and "fields-disagree" in a[2]
    assert (b[:2], c) == (["estrus", "1"], ["unscorable", "0", "no-field;no-cells"])


def test_todays_sheet_leaves_yesterdays_image_of_the_same_name_alone(tmp_path):
    for day, stage in (("2024-03-14", "proestrus"), ("2024-03-15", "estrus")):
        paint_smear(tmp_path / day / "m1.png", stage)
        (tmp_path / "sheet.csv").write_text(f"file,animal,date\nm1.png,1,{day}\n")
        found = days(tmp_path / day, tmp_path / "sheet.csv", ["date", "stage"])
    assert found == [["2024-03-14", "proestrus"], ["2024-03-15", "estrus"]]


def test_a_daily_run_adds_the_new_images_and_says_who_is_doubtful_or_missing(tmp_path):
    def run():
        options = "--pattern", "{date:YYMMDD}_*_{animal}", "--sheet", tmp_path / "groups.csv"
        return gonadia("smear", tmp_path / "in", *options, "--out", tmp_path / "study").stdout

    (tmp_path / "groups.csv").write_text("animal,group\nMouse1,control\nMouse2,high\nMouse3,high\n")
    for number in (1, 2, 3):
        paint_smear(tmp_path / "in" / f"210701_AM_Mouse{number}.png", "proestrus", number)
    run()
    paint_smear(tmp_path / "in" / "210702_AM_Mouse1.png", "estrus", 3)
    paint_smear(tmp_path / "in" / "210702_PM_Mouse2.png", "diestrus")
    output = run()
    assert "2 analysed, 3 unchanged" in output
    first, second, third = output.partition("Latest day, 2021-07-02:\n")[2].splitlines()[:3]
    assert first.split(None, 2) == ["estrus", "1", "Mouse1"]
    assert second.split(None, 2) == ["diestrus", "1", "Mouse2 (doubtful: out-of-order)"]
    assert third.split(None, 2) == ["missing", "1", "Mouse3 (last seen 2021-07-01)"]
    assert table(tmp_path / "study", "today").group.tolist() == ["control", "high", "high"]


@pytest.mark.parametrize(
    ("name", "pattern", "animal", "date", "other"),
    [
        ("2020-09-10_NSW003.bmp", "{date:YYYY-DD-MM}_{animal}", "NSW003", "2020-10-09", {}),
        ("201009PM_NSW003_Pro.bmp", "{date:YYMMDD}{time}_{animal}_*", "NSW003", "2020-10-09", {"time": "PM"}),
        ("high/007 2024-03-14.JPG", "{group}/{animal} {date}.jpg", "007", "2024-03-14", {"group": "high"}),
        ("dog2_left.ome.tif", "{animal}_{side}", "dog2", None, {"side": "left"}),
        ("r1_d03.png", "{animal}_{day}", "r1", "3", {"day": "d03"}),
    ],
)
def test_a_pattern_reads_real_file_names(tmp_path, name, pattern, animal, date, other):
    samples = read_samples(None, pattern, [Source(tmp_path / name), Source(tmp_path / "x.png")])
    assert samples == {Source(tmp_path / name): Sample(animal, date, other)}


def test_a_pattern_never_guesses_the_order_of_a_date(tmp_path):
    with pytest.raises(GonadiaError, match=r"210701_m1\.jpg: .* could be .*\{date:YYMMDD\}"):
        read_samples(None, "{date}_{animal}", [Source(tmp_path / "210701_m1.jpg")])


def test_one_sheet_serves_every_day_and_an_animal_cannot_slip_into_another_group(images, tmp_path):
    def run(name, status=0):
        options = "--sheet", tmp_path / "sheet.csv", "--out", tmp_path / "study"
        return gonadia("smear", images / name, *options, status=status)

    (tmp_path / "sheet.csv").write_text(
        "file,animal,day,group\na.png,1,1,low\nb.png,1,2,Low\nc.png,1,3,low\n"
    )
    run("a.png")
    assert "not among these images: c.png\n" in run("b.png").stdout
    (tmp_path / "sheet.csv").write_text("file,animal,day,group\nc.png,1,3,high\n")
    assert "animal 1 would be in the groups low and high" in run("c.png", status=2).stderr
    assert api.report(tmp_path / "study").tables["days"].date.tolist() == ["1", "2"]
