"""Sheets with the headings, shapes and entries that labs give them."""

import datetime
import shlex
import zipfile

import openpyxl
import pytest
from conftest import gonadia
from hypothesis import given
from hypothesis import strategies as st

from gonadia import api
from gonadia.errors import GonadiaError
from gonadia.images.sources import Source
from gonadia.sheets.dates import read_dates
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.scores import read_score_sheet
from gonadia.sheets.stages import parse_codes
from gonadia.study.identity.told import read_samples

BY_DAY = {("101", "1"): "p", ("101", "2"): "e", ("102", "1"): "d", ("102", "2"): "d"}
BY_DATE = {(animal, f"2026-02-1{int(day) + 2}"): stage for (animal, day), stage in BY_DAY.items()}
ROWS = [(animal, date, stage.upper()) for (animal, date), stage in BY_DATE.items()]


def long_text(header, row, rows=ROWS):
    return "\n".join(
        [header, *(row.format(animal=a, date=d, stage=s, n=n, row=n + 1) for n, (a, d, s) in enumerate(rows))]
    )


def workbook(path, **pages):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in pages.items():
        page = book.create_sheet(name.replace("_", " "))
        for row in rows:
            page.append(row.split(","))
    book.save(path)
    return book


@pytest.fixture
def read(tmp_path):
    def read(content, *columns, codes=""):
        if isinstance(content, str):
            (tmp_path / "s.csv").write_text(content, "utf-8")
        path = tmp_path / "s.csv" if isinstance(content, str) else content
        return read_score_sheet(path, parse_codes(codes), ColumnChoices(columns))

    return read


def stages(sheet):
    return {(score.animal, score.date): score.stage[0] for score in sheet.scores if score.stage}


def advised(error, option):
    """The value that a message gives for an option."""
    return shlex.split(str(error.value).split(f"{option} ")[1])[0].rstrip(".;")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("ID,diet,Sampling date,Estrous state", "{animal},chow,{date},{stage}"),
        ("mouseID,DOB,Sex,Smear.Date,cytology", "{animal},2025-11-1{n},M,{date},{stage}"),
        ("Ear tag,Mouse weight,Collected,Result,Notes", "{animal},2{n}.5,{date},{stage},fine"),
        ("Tier;Datum;Zyklusphase", "{animal};{date};{stage}"),
        ("No.,Tail,Date,Stage", "{row},{animal},{date},{stage}"),
        ("who,when,what", "{animal},{date},{stage}"),
        (",animal,date,stage,", "{n},{animal},{date},{stage},"),
    ],
)
def test_columns_are_told_by_what_they_hold(read, header, row):
    assert stages(read(long_text(header, row))) == BY_DATE


@pytest.mark.parametrize(
    "text",
    [
        "Mouse,101,102\nDay 1,P,D\nDay 2,E,D",
        ",101,102\nDay 1,P,D\nDay 2,E,D",
        "Day,101,102,Notes\n1,P,D,\n2,E,D,cage changed",
        "Study 5\n\nDay,Weekday,101,102\n1,Mon,P,D\n2,Tue,E,D",
        "ID,Sex,Day 1,Day 2\n101,F,P,E\n102,F,D,D",
        "Mouse,Day 1,Day 2\n---,---,---\n101,P,E\n102,D,D\nTotal,2,2\n```",
        "Mouse/Day,1,2\n101,P,E\n102,D,D",
        "Day,1,2\n101,P,E\n102,D,D",
        "Mouse,Day 1 stage,Day 1 weight,stage_day2\n101,P,20,E\n102,D,21,D",
        ",Day 1,Day 2\n,Mon,Tue\n101,P,E\n102,D,D",
        "Cage,Mark,Day 1,Day 2 (pm)\nA,101,P,E\nA,102,D,D",
    ],
)
def test_days_may_run_down_or_across(read, text):
    assert stages(read(text)) == BY_DAY


def test_animals_that_look_like_days_or_stages_stay_animals(read):
    assert stages(read("Dog,1,2\nD1,P,E\nD2,D,D")).keys() == {(a, d) for a in ("D1", "D2") for d in "12"}
    assert stages(read("Date,M1,M2\nGroup,low,high\n2026-02-13,P,D")) == {
        ("M1", "2026-02-13"): "p",
        ("M2", "2026-02-13"): "d",
    }
    assert stages(read("Mouse,101,102\n1,P,D\n2,E,D", "day=Mouse")) == BY_DAY


@pytest.mark.parametrize(
    ("header", "row", "cause", "column"),
    [
        (
            "Tail,Mark,date,stage",
            "{animal},{animal},{date},{stage}",
            "the animal could be in 'Tail' or 'Mark'",
            "animal=Mark",
        ),
        (
            "ID,date,Ann,Bo",
            "{animal},{date},{stage},{stage}",
            "the stage could be in 'Ann' or 'Bo'",
            "stage=bo",
        ),
        ("ID,when,stage", "{animal},{n},{stage}", "no column gives the date or day", "day=when"),
    ],
)
def test_a_column_that_cannot_be_told_is_named_with_the_option_for_it(read, header, row, cause, column):
    with pytest.raises(GonadiaError, match=f"s.csv: row 1: {cause}.* --column "):
        read(long_text(header, row))
    assert list(stages(read(long_text(header, row), column)).values()) == list("pedd")


def test_the_command_says_how_it_read_the_sheet(tmp_path):
    rows = [*ROWS[:3], ("102", "2026-02-14", "D->P")]
    (tmp_path / "s.csv").write_text(
        long_text("ID,diet,Sampling date,Estrous state", "{animal},chow,{date},{stage}", rows)
    )
    command = "cycles", tmp_path / "s.csv", "--out", tmp_path / "study", "--column"
    assert "has that heading" in gonadia(*command, "group=deit", status=2).stderr
    assert "The roles are" in gonadia(*command, "food=diet", status=2).stderr
    assert not (tmp_path / "study").exists()
    output = " ".join(gonadia(*command, "group=diet").stdout.split())
    assert "a row per animal and day; 2 animals; 2 days, 2026-02-13 to 2026-02-14" in output
    assert "animal = 'ID'; date = 'Sampling date'; stage = 'Estrous state'; group = 'diet'" in output
    assert "'D->P' as diestrus turning to proestrus" in output


@pytest.mark.parametrize(
    ("entry", "stage", "transition"),
    [
        ("P/E", "proestrus", "proestrus/estrus"),
        ("E/P", "proestrus", "proestrus/estrus"),
        ("D->P", "diestrus", "diestrus/proestrus"),
        ("Pro to Est", "proestrus", "proestrus/estrus"),
        ("E-D", "estrus", "estrus/diestrus"),
        ("2/3", "estrus", "estrus/metestrus"),
        ("3.5", "metestrus", "metestrus/diestrus"),
        ("late pro", "proestrus", None),
        ("Pro-estrus", "proestrus", None),
        ("D1", "diestrus", None),
        ("Diestrus II", "diestrus", None),
        ("M (blood)", "metestrus", None),
        ("n/a", None, None),
    ],
)
def test_an_entry_is_the_stage_that_the_day_leaves(read, entry, stage, transition):
    score, _ = read(f"animal,day,stage\na,1,{entry}\na,2,E", codes="2=E,3=M,3.5=M/D").scores
    assert (score.stage, score.other.get("transition")) == (stage, transition)


def test_unknown_entries_are_listed_in_one_run_and_each_can_have_a_code(read):
    text = 'ID,Day 1,Day 2,Day 3\na,P,"few cells, repeat",PX\nb,plug,D,PX'
    with pytest.raises(
        GonadiaError, match=r"'few cells, repeat' is not .* 'PX' \(row 2\), 'plug' \(row 3\)"
    ) as error:
        read(text)
    codes = advised(error, "--codes, as in").replace("PX=?", "PX=P/E")
    assert list(stages(read(text, codes=codes)).values()) == list("ppdp")


def test_no_column_of_stages_is_dropped_without_a_word(read):
    text = "Mouse,Day 4,Day 5 (pm),{}\na,P,E,D"
    for heading, named in (("Dya 6", "Dya 6"), ("", "column D")):
        with pytest.raises(GonadiaError, match=f"'{named}' holds stages"):
            read(text.format(heading))
    assert stages(read(text.format("Dya 6"), "ignore=Dya 6")) == {("a", "4"): "p", ("a", "5"): "e"}
    assert "heading is no day: 'At necropsy'" in read(text.format("At necropsy")).reading[-1]
    assert "hold stages too: 'Bo'" in read("animal,day,stage,Bo\na,1,P,E\na,2,E,D").reading[-1]


def test_small_numbers_are_not_taken_for_coded_stages(read):
    with pytest.raises(GonadiaError, match="no column gives the stage"):
        read("ID,Date,Litter,Pups\n7,2026-01-13,1,2\n7,2026-01-14,2,1", codes="1=P,2=E")


def test_the_first_of_two_tables_in_one_file_is_not_taken_for_a_title(read):
    with pytest.raises(GonadiaError, match="row 4: it has more values"):
        read("Mouse,Day 1,Day 2\na,P,E\n\nMouse,Day 3,Day 4,Day 5\na,M,D,P")


def test_a_sheet_without_a_header_does_not_lose_its_first_row(read):
    with pytest.raises(GonadiaError, match="row 1: "):
        read(long_text("101,2026-02-12,D", "{animal},{date},{stage}"))


@given(
    first=st.dates(datetime.date(2001, 1, 1), datetime.date(2031, 1, 1)),
    count=st.integers(2, 9),
    form=st.sampled_from(["%y-%m-%d", "%y/%m/%d", "%d-%m-%y", "%m/%d/%y", "%y%m%d", "%d.%m.%y", "%d-%b-%y"]),
)
def test_days_in_a_row_with_a_short_year_are_read_right_or_refused(first, count, form):
    days = {number: first + datetime.timedelta(number) for number in range(count)}
    try:
        found = read_dates(
            {n: day.strftime(form) for n, day in days.items()}, lambda _, cause: GonadiaError(cause)
        )
    except GonadiaError as error:
        assert "could be" in str(error) and min(day.day for day in days.values()) <= 12
    else:
        assert found == days


def test_a_year_in_front_is_not_taken_for_a_day(read):
    assert list(stages(read("animal,26-03-16,26-03-17\na,P,E"))) == [("a", "2026-03-16"), ("a", "2026-03-17")]
    with pytest.raises(GonadiaError, match="year-first or year-last"):
        read("animal,date,stage\na,25-03-16,P")


@pytest.mark.parametrize(
    "text",
    [
        "animal,day,AM/PM,stage\na,1,pm,E\na,1,am,P",
        "animal,day,taken,stage\na,1,17:30,E\na,1,8:00,P",
        "animal,date,stage\na,2026-02-13 5:30 PM,E\na,2026-02-13 8:00 AM,P",
        "animal,Day 1 PM,Day 1 AM\na,E,P",
    ],
)
def test_the_morning_counts_and_another_stage_in_the_evening_marks_a_transition(read, text):
    (score,) = read(text).scores
    assert (score.stage, score.other["transition"]) == ("proestrus", "proestrus/estrus")


def test_every_worksheet_of_scores_is_read(read, tmp_path):
    pages = {
        "Notes": ["Scored by eye"],
        "Cohort_3": ["Mouse,Day 1,Day 2", "101,P,E"],
        "Cohort_5": ["animal,day,stage", "102,1,D", "102,2,D"],
        "Weights": ["Mouse,Day 1,Day 2", "101,21.5,22"],
    }
    workbook(tmp_path / "s.xlsx", **pages)
    sheet = read(tmp_path / "s.xlsx")
    assert stages(sheet) == BY_DAY and "'Notes' and 'Weights'" in sheet.reading[-1]
    workbook(
        tmp_path / "s.xlsx", Week_1=["ID,Day 1", "101,P", "102,D"], Week_2=["ID,Day 2", "101,E", "102,D"]
    )
    assert stages(read(tmp_path / "s.xlsx")) == BY_DAY


def test_mouse_1_of_two_cohorts_is_not_one_animal(read, tmp_path):
    workbook(tmp_path / "wide.xlsx", A=["Mouse,Day 1", "1,P"], B=["Mouse,Day 9", "1,E"])
    workbook(tmp_path / "down.xlsx", A=["Mouse,1", "Day 1,P"], B=["Mouse,1", "Day 9,E"])
    for sheet in ("Cohort,Mouse,day,stage\nA,1,1,P\nB,1,9,E", tmp_path / "wide.xlsx", tmp_path / "down.xlsx"):
        with pytest.raises(GonadiaError, match=r"animal 1 is in the \w+ A and B") as error:
            read(sheet)
        assert stages(read(sheet, advised(error, "--column"))) == {("A-1", "1"): "p", ("B-1", "9"): "e"}
    assert {animal for animal, _ in stages(read(tmp_path / "wide.xlsx", "animal=Mouse"))} == {"1"}


def test_a_merged_stage_holds_for_its_days_and_a_missing_drawing_does_no_harm(read, tmp_path):
    book = workbook(tmp_path / "a.xlsx", S=["Study 5", "Mouse,Day 1,Day 2,Day 3,Day 4", "a,E,D"])
    book.active.merge_cells("A1:E1")
    book.active.merge_cells("C3:E3")
    book.save(tmp_path / "a.xlsx")
    office = "http://schemas.openxmlformats.org"
    kind = f"{office}/officeDocument/2006/relationships/drawing"
    link = f'<Relationship Id="r" Type="{kind}" Target="../drawings/drawing1.xml"/>'
    with zipfile.ZipFile(tmp_path / "a.xlsx", "a") as archive:
        links = f'<Relationships xmlns="{office}/package/2006/relationships">{link}</Relationships>'
        archive.writestr("xl/worksheets/_rels/sheet1.xml.rels", links)
    assert list(stages(read(tmp_path / "a.xlsx")).values()) == list("eddd")
    book.active["XFD1000"] = "stray"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(GonadiaError, match="spans over 2,000,000 cells"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("days", ["1 Aug,2 Aug", "Day -1,Day 1"])
def test_days_csv_gives_the_same_animals_and_days_again(tmp_path, days):
    (tmp_path / "s.csv").write_text(f"animal,group,{days}\n007,low,P/E,E\n-5,+/-,D,D")
    first = api.cycles(tmp_path / "s.csv", tmp_path / "first").tables["days"]
    assert first.transition.dropna().tolist() == ["proestrus/estrus"]
    again = api.cycles(tmp_path / "first" / "tables" / "days.csv", tmp_path / "again").tables["days"]
    assert again.equals(first)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Picture,ID,Born,Sampling date", "{animal}_{n},{animal},2025-11-02,{date}"),
        ("Saved as,mouseID,Taken", "{animal}_{n}.JPG,{animal},{date}"),
    ],
)
def test_a_sample_sheet_may_have_headings_of_its_own(tmp_path, header, row):
    (tmp_path / "s.csv").write_text(long_text(header, row))
    sources = [Source(tmp_path / f"{animal}_{n}.jpg") for n, (animal, *_) in enumerate(ROWS)]
    samples = read_samples(tmp_path / "s.csv", None, sources)
    assert [(sample.animal, sample.date) for sample in samples.values()] == list(BY_DATE)


def test_a_sample_sheet_may_have_a_worksheet_per_cohort(tmp_path):
    workbook(tmp_path / "s.xlsx", A=["file,animal", "a.jpg,1"], B=["file,animal", "b.jpg,2"])
    samples = read_samples(tmp_path / "s.xlsx", None, [Source(tmp_path / f"{name}.jpg") for name in "ab"])
    assert [samples[Source(tmp_path / f"{name}.jpg")].animal for name in "ab"] == ["1", "2"]
