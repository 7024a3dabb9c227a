"""Sheets that could be read wrongly without a word give the right days, or a message."""

import datetime
import shlex
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest
from conftest import gonadia
from painted import paint_smear

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cycles(tmp_path):
    def cycles(text, *options, status=0, name="s.csv"):
        (tmp_path / name).write_text(text, "utf-8", newline="")
        return " ".join(gonadia("cycles", name, "--out", "study", *options, status=status).output.split())

    return cycles


def days(study="study", columns=("animal", "date", "stage")):
    rows = pd.read_csv(f"{study}/tables/days.csv", dtype=str, keep_default_na=False)
    return rows[list(columns)].to_numpy().tolist()


def two_stretches(heading, second_starts=20):
    stretches = (("A", 2), ("B", second_starts))
    rows = [f"{value},1,2026-03-{day + n:02},{'PE'[n]}" for value, day in stretches for n in range(2)]
    return "\n".join([f"{heading},mouse,date,stage", *rows])


@pytest.mark.parametrize(
    "text",
    [
        *(two_stretches(heading, 4) for heading in ("batch", "Sex", "Litter no.")),
        two_stretches("Durchgang"),
        "Wave,mouse,Day 1,Day 2,Day 20,Day 21\nA,1,P,E,,\nB,1,,,P,E",
    ],
)
def test_mouse_1_of_two_batches_is_refused_with_the_option_that_makes_two_animals(cycles, text):
    said = cycles(text, status=2)
    assert f"animal 1 has both A and B under '{text.split(',')[0]}'" in said and "s.csv: row" in said
    cycles(text, "--column", shlex.split(said.split("--column ")[1])[0].rstrip(";"))
    assert [animal for animal, *_ in days()] == ["A-1", "A-1", "B-1", "B-1"]


def test_a_column_that_splits_an_animal_without_a_pause_is_named(cycles):
    assert "Animal 1 has several values under 'Durchgang'" in cycles(two_stretches("Durchgang", 4))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (two_stretches("Study phase"), ()),
        (two_stretches("batch"), ("--column", "animal=mouse")),
        ("by,mouse,day,stage\nAnn,1,1,P\nBo,1,2,E\nAnn,1,3,M\nBo,1,4,D", ()),
        ("g,mouse,day,stage\n20.1,1,1,P\n20.4,1,2,E\n21,1,20,M\n21.5,1,21,D", ()),
        ("seen,mouse,day,stage\n,1,1,P\n,1,2,E\nplug,1,20,M\nplug,1,21,D", ()),
    ],
)
def test_what_changes_for_one_animal_does_not_split_it(cycles, text, options):
    assert "several values" not in cycles(text, *options)
    assert [animal for animal, *_ in days()] == ["1"] * 4


def test_two_batches_are_told_apart_across_sheets_and_in_a_sample_sheet(cycles, tmp_path):
    cycles("batch,mouse,day,stage\na,1,1,P")
    assert "both batch a and b" in cycles("batch,mouse,day,stage\nb,1,2,E", name="b.csv", status=2)
    photos = paint_smear(tmp_path / "a.png"), paint_smear(tmp_path / "b.png", seed=1)
    (tmp_path / "f.csv").write_text("file,mouse,batch\na,1,A\nb,1,B")
    said = gonadia("smear", *photos, "--sheet", "f.csv", "--out", "other", status=2).stderr
    assert "f.csv: row 3: animal 1 has both A and B under 'batch'" in said


@pytest.mark.parametrize("separator", [",", ";", ", ", "\t"])
@pytest.mark.parametrize(
    "notes", [('"few cells', "", ""), ('"', '"', ""), ('"few', "", '5"'), ('"few', "", '"dry"')]
)
def test_a_lone_quote_is_refused_with_its_line(cycles, notes, separator):
    rows = [f"a,{day},D,{note}" for day, note in enumerate(("", *notes), 1)]
    text = "\n".join(["animal,day,stage,note", *rows]).replace(",", separator)
    assert 's.csv: line 3: a quotation mark (") is not closed' in cycles(text, status=2)


def test_a_lone_quote_is_found_in_the_last_line_and_in_a_long_file(cycles):
    assert "line 3: a quot" in cycles('animal,day,note,stage\na,1,,P\na,2,"few,E', status=2)
    assert "line 2: a quot" in cycles('animal,day,stage,note\na,1,P,"few\n' + "a,2,E,\n" * 30_000, status=2)


@pytest.mark.parametrize("note", ['5" away', '"few" cells', '"few, small, dry, pale\r\ncells, ""sic"""'])
def test_quotes_that_take_in_no_row_are_read(cycles, note):
    cycles(f'"animal\nID",day,stage,note\r\na,1,P,{note}\r\na,2,E,\r\n')
    assert days() == [["a", "1", "proestrus"], ["a", "2", "estrus"]]


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("text", ["13/03/2026", "03/13/26"])
def test_dates_that_excel_half_converted_are_refused_and_a_true_mixture_is_read(text, is_wide):
    def run(cells, status):
        book, dates = openpyxl.Workbook(), [*(datetime.date(2026, *cell) for cell in cells), text]
        long = [["animal", "date", "stage"], *(["a", date, "D"] for date in dates)]
        for row in [["animal", *dates], ["a", *"DDDD"]] if is_wide else long:
            book.active.append(row)
        book.save("s.xlsx")
        return gonadia("cycles", "s.xlsx", "--out", "study", status=status)

    assert "the date 2026-10-03 may be meant as 2026-03-10" in run([(10, 3), (11, 3), (12, 3)], 2).stderr
    run([(3, 10), (3, 11), (3, 12)], 0)
    assert [date for _, date, _ in days()] == [f"2026-03-{day}" for day in range(10, 14)]


@pytest.mark.parametrize(
    ("entries", "read"),
    [
        (
            "Es,Me,PE,MD,early_proestrus,P",
            "estrus metestrus proestrus/estrus metestrus/diestrus proestrus proestrus",
        ),
        ("PE,E,ME,DE,Pr,met_estrus", "proestrus estrus metestrus diestrus proestrus metestrus"),
    ],
)
def test_short_spellings_need_no_codes(cycles, entries, read):
    cycles(f"animal,1,2,3,4,5,6\na,{entries}")
    found = days(columns=("stage", "transition"))
    assert [stage for stage, _ in found] == [entry.split("/")[0] for entry in read.split()]
    assert [transition or stage for stage, transition in found] == read.split()


@pytest.mark.parametrize("third", ["M 3", "m3"])
def test_all_pairs_of_near_equal_names_are_listed_in_one_run(cycles, third):
    names = ["M1", "M 1", "M2", "M 2", "M3", third]
    said = cycles("\n".join(["animal,day,stage", *(f"{name},1,P" for name in names)]), status=2)
    assert "may be one animal or two" in said and [said.count(repr(name)) for name in names] == [1] * 6


def test_days_csv_of_a_study_with_dates_and_study_days_gives_the_same_days(cycles):
    cycles("animal,day,stage\na,-1,P\na,1,E")
    cycles("animal,1 Aug,2 Aug\nb,D,P/E", name="b.csv")
    cycles("animal,date,stage\nc,2026-03-01,P\nc,2026-03-02,E", name="c.csv")
    gonadia("cycles", "study/tables/days.csv", "--out", "again")
    columns = "animal", "date", "stage", "transition"
    assert days("again", columns) == days("study", columns) and len(days()) == 6


def write_ods(path, rows):
    """Each row is its attributes and its cells, and each cell is its attributes and its text."""
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "table", "text"))

    def cell(attributes, text):
        value = f' office:value-type="string"><text:p>{text}</text:p>' if text else ">"
        return f"<table:table-cell {attributes}{value}</table:table-cell>"

    body = "".join(
        f"<table:table-row {attributes}>{''.join(cell(*one) for one in cells)}</table:table-row>"
        for attributes, cells in rows
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", f'<manifest:manifest xmlns:manifest="{urn}:manifest:1.0"/>')
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )


EMPTY = 'table:number-columns-repeated="16000"', ""
ODS_ROWS = [
    ("", [("", text) for text in ("Mouse", "Day 1", "Day 2", "Day 3")]),
    ("", [("", "a"), ("", "E"), ('table:number-columns-spanned="2"', "D"), EMPTY]),
    ('table:number-rows-repeated="6000"', [EMPTY]),
]


def test_an_ods_may_have_merged_cells_and_any_number_of_empty_ones():
    write_ods("s.ods", ODS_ROWS)
    gonadia("cycles", "s.ods", "--out", "study")
    assert [stage for *_, stage in days()] == ["estrus", "diestrus", "diestrus"]


def test_an_ods_with_one_far_off_cell_is_refused_within_2_gb():
    write_ods("s.ods", [*ODS_ROWS, ("", [EMPTY, ("", "stray")])])
    capped = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)); "
    program = capped * (sys.platform == "linux") + "from gonadia.cli.app import app; app()"
    command = [sys.executable, "-c", program, "cycles", "s.ods", "--out", "study"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2 and "s.ods: worksheet S spans over 2,000,000 cells" in result.stderr
