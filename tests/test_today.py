"""The daily list: whom to mate, what to retake, and what doubtful days may not decide."""

import re
from importlib.resources import files

import pandas as pd
import pytest
from browsing import settle, visiting
from conftest import gonadia, table
from hypothesis import given, settings
from hypothesis import strategies as st
from painted import paint_smear
from PIL import Image
from playwright.sync_api import expect
from test_cycles import STAGES, long_sheet

from gonadia import api
from gonadia.analysis.cycles import score_cycles
from gonadia.analysis.rules import NAMED
from gonadia.corrections.steps import record
from gonadia.recipes import forecast_table
from gonadia.study.store import open_study
from gonadia.web.app_server import App

pytestmark = pytest.mark.usefixtures("stand_in_networks")


def called(folder, calls, pattern="{animal}_{day}"):
    """A study with a smear for each of `calls`, whose probabilities stand in for the model's."""
    (folder / "in").mkdir()
    for number, name in enumerate(calls):
        Image.new("RGB", (64, 64 + number), "white").save(folder / "in" / f"{name}.png")
    api.smear(folder / "in", study := folder / "study", pattern=pattern)
    with open_study(study) as opened:
        for entry in opened.inputs():
            if given := calls[entry.file.removesuffix(".png")]:
                call = {
                    "model_stage": STAGES[max(given, key=given.get)],
                    "probabilities": {STAGES[letter]: given.get(letter, 0) for letter in "DPE"},
                    "flags": ["close-call"] * (max(given.values()) < 0.7),
                    "counts": {"leukocytes": 50, "cornified": 50, "nucleated": 50},
                }
                (stored,) = opened.db.get("SELECT * FROM smears WHERE input = ?", entry.id)
                opened.db.put("smears", stored | call)
    return study


def series(**animals):
    """Calls from a letter a day. Lower case is doubtful."""
    doubtful = {"d": {"D": 0.55, "P": 0.45}, "p": {"P": 0.6, "E": 0.4}, "e": {"E": 0.6, "D": 0.4}}
    return {
        f"{animal}_{day}": doubtful.get(letter, {letter: 1})
        for animal, letters in animals.items()
        for day, letter in enumerate(letters, 1)
    }


def again(study):
    return gonadia("smear", study.parent / "in", "--out", study).stdout


def confirm_all(study):
    with open_study(study) as opened, record(opened, who="Ann") as step:
        stages = table(study, "smears").set_index("file").stage
        for entry in opened.inputs():
            step.set_smear_stage(entry, stages[entry.file])


def by_eye(folder, animals, *options):
    folder.mkdir(exist_ok=True)
    result = gonadia("cycles", long_sheet(folder / "s.csv", animals), "--out", folder / "study", *options)
    return table(folder / "study", "today").set_index("animal"), result.stdout


def rack(folder):
    calls = series(A="PE", B="DD", C="Dd", D="DP", F="D") | {"E_2": None, "E_1": {"D": 1}}
    return called(folder, calls)


def test_the_list_says_whom_to_mate_and_what_to_retake(tmp_path):
    output = again(study := rack(tmp_path))
    today = table(study, "today").set_index("animal")
    assert today.dropna(subset="mating_order").sort_values("mating_order").index.tolist() == [*"DCBA"]
    assert today.loc["C", ["stage", "p_proestrus", "note"]].tolist() == [
        "diestrus",
        0.45,
        "possibly proestrus",
    ]
    assert today.loc["B", ["stage_yesterday", "days_in_stage"]].tolist() == ["diestrus", 2]
    assert today.p_proestrus_tomorrow["B"] > 0.1 > today.p_proestrus_tomorrow["A"]
    assert today.status.tolist() == ["scored", "scored", "doubtful", "scored", "retake", "missing"]
    assert today.loc[["E", "F"], ["p_proestrus", "p_proestrus_tomorrow"]].isna().all(axis=None)
    assert "C (possibly proestrus; doubtful: close-call)" in output
    assert "E (retake: the picture has too few pixels)" in output
    assert re.search(r"\n  D +proestrus +100% +\d+% +diestrus +1\n  C +diestrus\? +45% ", output)
    assert "possibly proestrus" in (study / "report.html").read_text(encoding="utf-8")
    confirm_all(study)
    confirmed = api.report(study).tables["today"].set_index("animal").loc["C"]
    assert confirmed.p_proestrus == 0 and pd.isna(confirmed.note)


def test_a_photograph_of_no_animal_says_why_it_has_no_stage(tmp_path):
    Image.new("RGB", (400, 300), "white").save(tmp_path / "a.png")
    output = gonadia("smear", tmp_path / "a.png", "--out", tmp_path / "study").stdout
    assert "No stage for a.png (retake: hardly any cells)" in output


@pytest.mark.no_report
def test_the_app_orders_the_rack_as_a_mating_list(browser, tmp_path):
    api.set_animals(rack(tmp_path), {"C": "<i>dosed"})
    with App(tmp_path, who="Ann") as app, visiting(browser, app) as page:
        page.get_by_role("link", name="study").first.click()
        page.get_by_label("Steps").get_by_role("link", name="Today").click()
        expect(page.get_by_role("row", name="diestrus")).to_contain_text("possibly proestrus")
        expect(page.get_by_role("row", name="Retake")).to_contain_text("the picture has too few pixels")
        settle(page)
        page.get_by_label("Order").select_option("mating")
        expect(page.locator(".mating tbody th")).to_have_text([*"DCBAEF"])
        settle(page)
        page.reload()
        cells = [
            "<i>dosed",
            "diestrus ?",
            "45%",
            re.compile(r"\d+%"),
            "diestrus",
            "2",
            re.compile("^possibly"),
        ]
        expect(page.locator(".mating tbody tr").nth(1).locator("td")).to_have_text(cells)
        page.get_by_role("link", name="C", exact=True).click()
        expect(page.locator(".right h2")).to_have_text("C_2.png")


@pytest.mark.no_report
def test_scores_by_eye_get_a_forecast_that_learns_from_the_study_and_the_animal(tmp_path):
    alone, output = by_eye(tmp_path / "alone", {"a": "?" * 16 + "PEMD"})
    among, _ = by_eye(tmp_path / "among", {"a": "?" * 16 + "PEMD"} | dict.fromkeys("bcd", "PEMD" * 5))
    assert "Mating list (forecast table: mouse)" in output and alone.p_proestrus["a"] == 0
    assert alone.p_proestrus_tomorrow["a"] < 0.2 < 0.5 < among.p_proestrus_tomorrow["a"]
    assert among.stage.tolist() == ["diestrus"] * 4
    both, _ = by_eye(tmp_path / "both", {"quick": "PEMD" * 5, "slow": "?" + "PEMDD" * 3 + "PEMD"})
    assert both.p_proestrus_tomorrow["quick"] > both.p_proestrus_tomorrow["slow"]


@pytest.mark.no_report
def test_the_forecast_for_rats_says_that_it_is_untested(tmp_path):
    (tmp_path / "lab.toml").write_text('base = "rat"')
    for rules in ("rat", tmp_path / "lab.toml"):
        today, output = by_eye(tmp_path, {"a": "PEMD", "b": "MDDP"}, "--rules", rules)
        assert "forecast table: rat, untested" in output and set(today.forecast_table) == {"rat, untested"}
        assert today.p_proestrus_tomorrow["a"] > 0.5 > 0.05 > today.p_proestrus_tomorrow["b"]


def test_the_shipped_table_is_what_its_command_counts(data, tmp_path):
    forecast_table.main(data, tmp_path / "table.csv")
    shipped = files("gonadia.analysis") / "forecast_table.csv"
    assert (tmp_path / "table.csv").read_text() == shipped.read_text()


@pytest.mark.parametrize(("early", "soon", "late"), [("AM", "9.30", "PM"), ("0830", "08-41-07", "7h15pm")])
@pytest.mark.no_report
def test_a_morning_and_an_evening_smear_are_two_observations(tmp_path, early, soon, late):
    calls = {f"a_1_{late}": {"E": 0.97, "P": 0.03}, f"a_1_{early}": {"P": 1}, f"a_1_{soon}": {"P": 1}}
    calls |= {f"b_1_{early}": None, f"b_1_{late}": {"E": 1}}
    tables = api.report(called(tmp_path, calls, "{animal}_{day}_{time}")).tables
    a, b = tables["days"][["stage", "confidence", "n_fields", "flags", "transition"]].to_numpy().tolist()
    assert a == ["proestrus", 1, 2, "", "proestrus/estrus"] and b[:4] == ["estrus", 1, 1, ""]
    assert tables["today"].note[0] == "turning to estrus"


@pytest.mark.parametrize(
    "text",
    [
        "file,animal,date,Time of day\na,1,2026-03-16,evening\nb,1,2026-03-16,8:30",
        "file,animal,date\na,1,2026-03-16 18:05\nb,1,2026-03-16 08:30",
    ],
)
@pytest.mark.no_report
def test_a_sample_sheet_gives_the_time_of_a_smear(tmp_path, text):
    paint_smear(tmp_path / "in" / "a.png", "estrus")
    paint_smear(tmp_path / "in" / "b.png", "diestrus")
    (tmp_path / "sheet.csv").write_text(text)
    (day,) = (
        api.smear(tmp_path / "in", tmp_path / "study", sheet=tmp_path / "sheet.csv")
        .tables["days"]
        .itertuples()
    )
    assert (day.stage, day.transition, day.flags) == ("diestrus", "diestrus/estrus", "")


def test_doubtful_days_make_no_animal_abnormal_until_they_are_reviewed(tmp_path):
    calls = series(flat="DDDdDDDDdDDD", long="PEDDddDDPE", sure="PEDDDDDDDpE", fine="PEDdpEDDPE")
    output = again(study := called(tmp_path, calls))
    cycles = table(study, "cycles").fillna({"flags": ""}).set_index("animal")
    assert cycles[["pattern", "flags", "days_to_review"]].T.to_dict("list") == {
        "fine": ["regular", "", "4;5"],
        "flat": ["insufficient", "doubtful-days", "4;9"],
        "long": ["insufficient", "doubtful-days", "5;6"],
        "sure": ["irregular", "extended-diestrus;persistent-diestrus", "10"],
    }
    assert "review: flat on 4, 9; long on 5, 6." in output
    assert "consistent with an ovariectomy or with pseudopregnancy: sure (7 days)" in output
    drawn = pd.read_csv(study / "figures" / "heat-map" / "animals.csv")
    assert drawn.query("doubtful and animal == 'flat'").date.tolist() == [4, 9]
    confirm_all(study)
    assert api.report(study).tables["cycles"].pattern.tolist() == [
        "regular",
        "acyclic",
        "irregular",
        "irregular",
    ]


def test_doubtful_days_give_no_finding_until_they_are_reviewed(tmp_path):
    control = {f"c{n}": days for n, days in enumerate(["PEDPEDPE", "PEDDPEDP", "EDPEDPED", "PEEDPEDP"])}
    dosed = {f"x{n}": days for n, days in enumerate(["PEdddddd", "PEDddddd", "ddddddDP", "PEDddddd"])}
    study = called(tmp_path, series(**control, **dosed))
    api.set_animals(study, dict.fromkeys(control, "control") | dict.fromkeys(dosed, "dosed"))
    output = gonadia("report", study, "--control", "control").stdout
    compared = table(study, "comparisons").set_index("endpoint")
    assert not compared.finding.any() and compared.p_primary["pct_diestrus"] < 0.05
    assert "No statistical finding yet, since it rests on doubtful days" in output
    confirm_all(study)
    assert api.report(study).tables["comparisons"].set_index("endpoint").finding["pct_diestrus"]


@settings(max_examples=300)
@given(
    cycles=st.lists(st.sampled_from(["PEMD", "PEDD", "PEEDD", "PEDDD", "PEEMDD"]), min_size=1, max_size=8),
    wrong=st.dictionaries(st.integers(0, 47), st.sampled_from("PEMD")),
)
def test_wrong_calls_on_doubtful_days_never_make_a_regular_mouse_abnormal(cycles, wrong):
    days = {day: STAGES[wrong.get(day, letter)] for day, letter in enumerate("".join(cycles))}
    row = score_cycles(days, NAMED["mouse"], doubtful=wrong)
    assert row["pattern"] in ("regular", "insufficient")
    assert set(row["flags"].split(";")) <= {"", "doubtful-days", "out-of-order"}
