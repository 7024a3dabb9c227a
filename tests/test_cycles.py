"""Cycles from stages that were scored by eye."""

import datetime
import re
import sqlite3
from contextlib import closing
from importlib.resources import files
from itertools import pairwise

import openpyxl
import pandas as pd
import pytest
from conftest import gonadia, table
from hypothesis import given, settings
from hypothesis import strategies as st

from gonadia import api
from gonadia.analysis.cycles import score_cycles
from gonadia.analysis.rules import CYCLE, NAMED, Rules

# Days, cycle lengths, and the pattern by the rat and by the mouse rules.
WORKED = [
    ("DPEMDPEMDPEMD", [4, 4], "regular", "regular"),
    ("DPEEDDPEEDDPE", [5, 5], "regular", "regular"),
    ("DPEEEDDPEDDPE", [6, 4], "irregular", "regular"),
    ("PEDDDDDPEDDPE", [7, 4], "irregular", "irregular"),
    ("DDDDDDDDDDDDDD", [], "acyclic", "acyclic"),
    ("PEDD??DDPE", [], "insufficient", "insufficient"),
    ("PEMDPEMDPMDDPEMD", [4, 4, 4], "regular", "regular"),
    ("DDDDD??DDDDD??DDDDD", [], "acyclic", "acyclic"),
    ("PE????????PE", [], "insufficient", "insufficient"),
    ("PEDDPEDDPDDDPEDD", [4], "regular", "regular"),  # the span of 8 days may be two cycles
    ("PEMDP??DPEMD??MDPE", [4, 4, 4, 4], "regular", "regular"),
    ("PEMDD??DDPEMDPE", [4], "regular", "regular"),
    ("PE??DDDDPEMDPE", [8, 4], "irregular", "irregular"),  # no onset fits into this gap
    ("PEDDPEDDDDDDDDDD", [4], "irregular", "irregular"),
]
STAGES = {stage[0].upper(): stage for stage in CYCLE}


def long_sheet(path, animals, first_day=1):
    rows = [
        f"{name},{day},{code}" for name, days in animals.items() for day, code in enumerate(days, first_day)
    ]
    path.write_text("\n".join(["animal,day,stage", *rows]), encoding="utf-8")
    return path


def scored(folder, animals, *options):
    result = gonadia("cycles", long_sheet(folder / "s.csv", animals), "--out", folder / "study", *options)
    return table(folder / "study", "cycles").fillna({"flags": ""}).set_index("animal"), result.stdout


def page(folder):
    return " ".join((folder / "study" / "report.html").read_text(encoding="utf-8").split())


@pytest.mark.parametrize(("rules", "column"), [("rat", 2), ("mouse", 3)])
def test_the_worked_cases(tmp_path, rules, column):
    cycles, output = scored(tmp_path, {case[0]: case[0] for case in WORKED}, "--rules", rules)
    for case in WORKED:
        row, lengths = cycles.loc[case[0]], case[1]
        assert (row.n_cycles, row.pattern) == (len(lengths), case[column])
        assert row.mean_cycle_days == sum(lengths) / len(lengths) if lengths else pd.isna(row.mean_cycle_days)
    row = cycles.loc["PEDD??DDPE"]
    assert (row.days_scored, row.pct_diestrus, row.longest_diestrus_days, row.longest_estrus_days) == (
        8,
        50,
        2,
        1,
    )
    assert f"Cycle rules: {rules}" in page(tmp_path)
    assert "not-cycling" in cycles["flags"]["PEDDPEDDDDDDDDDD"] and cycles["flags"]["PEMDPEMDPMDDPEMD"] == ""
    assert "an onset was inferred for 6 of 20 cycles; the cycles of 4 spans in 4 animals cannot be" in output


def test_a_rules_file_can_allow_a_gap_and_the_study_remembers_and_prints_it(tmp_path):
    (tmp_path / "lab.toml").write_text('base = "rat"\nallowed_gap_days = 1\nregular_cycle_days = [4, 8]\n')
    scored(tmp_path, {"a": "PE??DDPE", "b": "PEDDD?PPPE"}, "--rules", tmp_path / "lab.toml")
    (tmp_path / "lab.toml").unlink()
    cycles = api.report(tmp_path / "study").tables["cycles"]
    assert cycles[["cycle_days", "pattern"]].to_numpy().tolist() == [["", "insufficient"], ["8", "regular"]]
    assert "Cycle rules: lab.toml" in page(tmp_path) and "up to 1 in a row" in page(tmp_path)


@pytest.mark.parametrize(("name", "gap"), [("rat", 2), ("lab.toml", 0)])
def test_an_older_study_takes_the_new_built_in_rules_and_keeps_a_labs_own(name, gap):
    older = NAMED["rat"].model_copy(update={"name": name, "allowed_gap_days": 0})
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE settings AS SELECT 'rules' AS name, ? AS setting", [older.model_dump_json()])
        db.executescript((files("gonadia.study") / "schema/3/cycle-rules.sql").read_text())
        (stored,) = db.execute("SELECT setting FROM settings").fetchone()
    assert Rules.model_validate_json(stored) == older.model_copy(update={"allowed_gap_days": gap})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("acyclic = 3", "no such rule"),
        ("regular_cycle_days = [6, 4]", "shortest"),
        ("acyclic_days = ", "lab.toml"),
    ],
)
def test_a_wrong_rules_file_is_refused(tmp_path, text, cause):
    (tmp_path / "lab.toml").write_text(text)
    sheet = long_sheet(tmp_path / "s.csv", {"a": "PE"})
    result = gonadia("cycles", sheet, "--out", tmp_path / "study", "--rules", tmp_path / "lab.toml", status=2)
    assert cause in result.stderr and not (tmp_path / "study").exists()


def test_persistent_and_out_of_order_days_are_flagged_and_never_changed(tmp_path):
    cycles, output = scored(
        tmp_path, {"ovx": "D" * 9, "pe": "P" + "E" * 8, "odd": "DPDPEMDPE", "ok": "DPEMDPE"}
    )
    assert "persistent-diestrus" in cycles["flags"]["ovx"] and "persistent-estrus" in cycles["flags"]["pe"]
    assert (cycles["flags"]["odd"], cycles["flags"]["ok"]) == ("out-of-order", "")
    assert "pseudopregnancy: ovx (9 days)" in output and "Persistent estrus: pe (8 days)" in output
    days = table(tmp_path / "study", "days").dropna(subset="flags")
    assert days[["animal", "date", "stage"]].to_numpy().tolist() == [["odd", 3, "diestrus"]]


def test_periods_are_scored_apart(tmp_path):
    periods = "--period", "pre-dose=..9", "--period", "dosing=10..20"
    cycles, output = scored(tmp_path, {"a": "DPEDDPEDP" + "D" * 12}, *periods)
    assert cycles[["period", "days_scored", "pattern"]].to_numpy().tolist() == [
        ["pre-dose", 9, "regular"],
        ["dosing", 11, "acyclic"],
    ]
    assert "In no period, so not counted in cycles: 1 day" in output
    assert (
        "overlaps" in gonadia("report", tmp_path / "study", *periods, "--period", "x=9..9", status=2).stderr
    )
    gonadia("report", tmp_path / "study", "--period", "")
    assert table(tmp_path / "study", "cycles").days_scored.tolist() == [21]


def test_transitions_are_counted_per_group_between_neighbouring_days(tmp_path):
    (tmp_path / "groups.csv").write_text("Animal ID;Group\na;Control\nb;control\nc;high\nz;high\n")
    _, output = scored(tmp_path, {"a": "PEDD", "b": "PE?D", "c": "DDD"}, "--sheet", tmp_path / "groups.csv")
    steps = table(tmp_path / "study", "transitions").query("n_days > 0")
    assert steps[["group", "from_stage", "to_stage", "n_days"]].to_numpy().tolist() == [
        ["Control", "proestrus", "estrus", 2],
        ["Control", "estrus", "diestrus", 1],
        ["Control", "diestrus", "diestrus", 1],
        ["high", "diestrus", "diestrus", 2],
    ]
    assert "animal z" in output
    for figure in ("heat-map/animals", "traces/animals", "transitions/all"):
        assert (tmp_path / "study" / "figures" / f"{figure}.svg").exists()


def test_an_edited_sheet_replaces_its_scores_and_a_later_one_adds_to_them(tmp_path):
    scored(tmp_path, {"a": "PED", "typo": "DDD"})
    cycles, output = scored(tmp_path, {"a": "PEE", "b": "DDD"})
    assert cycles.index.tolist() == ["a", "b"] and "changed or removed 4 earlier scores" in output
    gonadia("cycles", long_sheet(tmp_path / "s.csv", {"a": "DP"}, first_day=4), "--out", tmp_path / "study")
    assert table(tmp_path / "study", "cycles").days_scored.tolist() == [5, 3]
    assert "typo" not in (tmp_path / "study" / "figures" / "traces" / "animals.csv").read_text()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("animal,date,stage\n007,2024-12-31,P\n007,2025-01-01,E\né,2025-01-01,D\n", "utf-8"),
        (
            "Lab 3\n\nMouse;Date;STAGE\n007;31.12.2024;prooestrus\n;;\n007;1.1.2025;Estrus\né;1.1.2025;di\n",
            "cp1252",
        ),
        ("Animal #\t12/31/2024\t1/1/2025\n007\t1.0\t2\né\t-\t4\n", "utf-16"),
        ("ANIMAL,20241231,20250101,\r\n007,pro,e,\r\né,n/a,D,\r\n", "utf-8-sig"),
        ("", "xlsx"),
    ],
)
def test_scores_mean_the_same_long_or_wide_however_they_were_saved(tmp_path, text, encoding):
    path = tmp_path / ("s.xlsx" if encoding == "xlsx" else "s.csv")
    if text:
        path.write_bytes(text.encode(encoding))
    else:
        book = openpyxl.Workbook()
        for row in (
            ["Rat", datetime.date(2024, 12, 31), datetime.date(2025, 1, 1)],
            ["007", 1, 2],
            ["é", None, 4],
        ):
            book.active.append(row)
        book.save(path)
    days = api.cycles(path, tmp_path / "study", codes="1=P,2=E,3=M,4=D").tables["days"]
    assert days[["animal", "date", "stage"]].to_numpy().tolist() == [
        ["007", "2024-12-31", "proestrus"],
        ["007", "2025-01-01", "estrus"],
        ["é", "2025-01-01", "diestrus"],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("animal,day,stage\na,1,3\n", "row 2: '3' is not a stage; say what it means with --codes"),
        ("animal,day,stage\na,1,P\na,2,PX\n", "row 3: 'PX' is not a stage"),
        ("animal,day,stage\na,1,P\na,1,E\n", "row 3: animal a has another stage"),
        ("animal,day,stage\na,,P\n", "row 2: it has a stage but no day"),
        ("animal,1/2,1/3\na,P,E\n", "row 1: '1/2' could be day-first or month-first"),
        ("animal,group,d1,d2\na,x,P,E\na,y,,\n", "row 3: animal a is in group x"),
        ("who,what\na,P\n", "row 1: no column gives the date or day"),
    ],
)
def test_ambiguous_scores_are_refused_with_row_and_cause(tmp_path, text, cause):
    (tmp_path / "s.csv").write_text(text)
    result = gonadia("cycles", tmp_path / "s.csv", "--out", tmp_path / "study", status=2)
    assert f"s.csv: {cause}" in result.stderr and not (tmp_path / "study").exists()


def test_both_real_sheets_load_as_they_are(tmp_path, data):
    for name in ("mice_a", "mice_b"):
        sheet = data / "cycles" / f"{name}.csv"
        cycles = api.cycles(sheet, tmp_path, codes="1=P,2=E,3=M,4=D").tables["cycles"].set_index("animal")
        cells = pd.read_csv(sheet, dtype=str)
        cells = cells.set_index(cells.columns[0])
        assert cycles.days_scored[cells.index].tolist() == cells.count(axis=1).tolist()
    assert (cycles.days_scored > 0).sum() == 79
    assert cycles.loc["C9", ["cycle_days", "pattern"]].tolist() == [
        "5;3;4",
        "irregular",
    ]  # from July into August
    assert cycles.loc["03", "cycle_days"] == "2"  # and none across the 17 days without a column


@given(
    days=st.text("PEMD", max_size=30), shift=st.integers(-40, 40), rules=st.sampled_from(list(NAMED.values()))
)
def test_without_gaps_cycles_are_the_spans_between_onsets(days, shift, rules):
    days = re.sub("(?<=P)[MD]|(?<=D)M", "E", days)  # no estrus falls between two days
    onsets = [day for day in range(1, len(days)) if days[day] == "E" != days[day - 1]]
    row = score_cycles({day + shift: STAGES[code] for day, code in enumerate(days)}, rules)
    assert row["cycle_days"] == ";".join(str(b - a) for a, b in pairwise(onsets))
    assert ("extended-diestrus" in row["flags"]) == ("D" * rules.extended_diestrus_days in days)
    marked = "".join("?" if day in onsets else code for day, code in enumerate(days))
    assert (row["pattern"] == "acyclic") == (len(onsets) < 2 and max(map(len, marked.split("?"))) >= 10)


@settings(max_examples=300)
@given(
    cycles=st.lists(
        st.sampled_from(["PEMD", "PEDD", "PEEDD", "PEMDD", "PEDDD", "PEEMDD"]), min_size=1, max_size=8
    ),
    unscored=st.sets(st.integers(0, 47)),
)
def test_what_was_not_seen_never_makes_a_regular_mouse_abnormal(cycles, unscored):
    series = {day: STAGES[code] for day, code in enumerate("".join(cycles)) if day not in unscored}
    row = score_cycles(series, NAMED["mouse"])
    assert row["pattern"] in ("regular", "insufficient") and row["flags"] == ""


@pytest.mark.parametrize("cycle", ["PEMD", "PEDD", "PEEMD", "PEDDD", "PEEMDD"])
def test_weekdays_alone_give_a_steady_cycle_its_exact_length(cycle):
    for start in range(len(cycle)):
        row = score_cycles(
            {day: STAGES[(cycle * 9)[start + day]] for day in range(28) if day % 7 < 5}, NAMED["mouse"]
        )
        assert (row["pattern"], row["mean_cycle_days"]) == ("regular", len(cycle))
