"""Workbooks that hide zeros, swap day and month, or contradict themselves are refused with the cause."""

import datetime
from pathlib import Path

import openpyxl
import pytest
from conftest import gonadia, table
from painted import paint_smear

from gonadia.errors import GonadiaError
from gonadia.images.sources import Source
from gonadia.study.identity.told import read_samples

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]
SAMPLES = Path(__file__).parent / "samples"
MONTHLY = [datetime.date(2026, month, 3) for month in (10, 11, 12)]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(*pages):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in pages:
        page = book.create_sheet(f"Week {len(book.worksheets) + 1}")
        for row in rows:
            page.append(row)
    book.save("s.xlsx")
    return Path("s.xlsx")


def dated(dates):
    return workbook([["file", "animal", "date"], *([f"{n}.png", "a", date] for n, date in enumerate(dates))])


def test_an_xls_whose_format_shows_007_is_refused_and_another_is_read():
    said = gonadia("cycles", SAMPLES / "zeros.xls", "--out", "study", status=2).stderr
    assert "zeros.xls: a format that shows 7 as 007" in said and "save it as xlsx" in said
    gonadia("cycles", SAMPLES / "plain.xls", "--out", "study")  # its weight has the format 00.0
    assert table(Path("study"), "days").stage.tolist() == ["proestrus"]


def test_smears_whole_months_apart_are_refused_until_their_dates_are_plain_numbers():
    photos = [paint_smear(Path(f"{n}.png"), seed=n) for n in range(3)]
    said = gonadia("smear", *photos, "--sheet", dated(MONTHLY), "--out", "study", status=2).stderr
    assert "2026-10-03 to 2026-12-03 are whole months apart" in said and not Path("study").exists()
    gonadia("smear", *photos, "--sheet", dated([20261003, 20261103, 20261203]), "--out", "study")
    assert table(Path("study"), "smears").date.tolist() == list(map(str, MONTHLY))
    assert "whole months apart" in gonadia("report", "study", "--sheet", dated(MONTHLY), status=2).stderr


def test_slides_may_be_taken_once_a_month():
    samples = read_samples(dated(MONTHLY), None, [Source(Path(f"{n}.png").absolute()) for n in range(3)])
    assert [sample.date for sample in samples.values()] == list(map(str, MONTHLY))


def test_two_weeks_of_scores_that_were_swapped_are_refused_and_the_true_ones_are_read():
    def scores(dates):
        return workbook(*([["animal", "date", "stage"], ["a", date, "D"]] for date in dates))

    true = [datetime.date(2026, month, day) for month in (3, 4) for day in range(1, 6)]
    swapped = [datetime.date(2026, date.day, date.month) for date in true]
    assert "whole months apart" in gonadia("cycles", scores(swapped), "--out", "study", status=2).stderr
    gonadia("cycles", scores(true), "--out", "study")
    assert table(Path("study"), "days").date.tolist() == list(map(str, true))


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("file,animal,side a.png,M1,left", "file,animal,side a.png,M1,right", "a.png has the side left"),
        ("file,animal,um_per_px a.png,M1,0.5", "file,um_per_px a.png,0.25", "a.png has the um per px 0.5"),
        ("animal,dose a,10", "animal,dose a,30", "animal a has the dose 10"),
        ("file,animal,group a.png,a,low", "animal,group a,high", "animal a has the group high"),
        ("animal,date a,2026-04-20", "file,animal,date a.png,a,2026-03-16", "has the date 2026-04-20"),
    ],
)
def test_two_worksheets_that_disagree_in_any_column_are_refused(first, second, cause):
    sheet = workbook(*([row.split(",") for row in text.split()] for text in (first, second)))
    call = paint_smear(Path("a.png")), "--pattern", "{animal}", "--sheet", sheet, "--out", "study"
    assert f"{cause} in another worksheet" in gonadia("smear", *call, status=2).stderr
    assert not Path("study").exists()


@pytest.mark.parametrize(
    ("form", "text"),
    [("DDMMYY", "030426"), ("MM-DD-YYYY", "04-03-2026"), ("yy.mm.dd", "26.04.03"), ("DDMMYYYY", "03042026")],
)
def test_a_pattern_that_states_the_order_of_a_date_settles_it(form, text):
    (sample,) = read_samples(None, f"{{date:{form}}}_{{animal}}", [Source(Path(f"/{text}_a.png"))]).values()
    assert sample.date == "2026-04-03"
    with pytest.raises(GonadiaError, match="is not a date"):
        read_samples(
            None, f"{{date:{form}}}_{{animal}}", [Source(Path(f"/{text.replace('04', '14')}_a.png"))]
        )


def test_an_empty_sheet_is_called_empty():
    Path("s.csv").touch()
    assert "s.csv: it is empty" in gonadia("cycles", "s.csv", "--out", "study", status=2).stderr
