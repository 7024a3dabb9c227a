"""Knockouts, sides, sheet numbers and a pathologist's findings, in the tables and the report.

The studies are made of copies of one analysed slide, whose calls are changed to plant an effect.
"""

import shutil
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import gonadia, table
from PIL import Image
from scipy import stats

from gonadia import api
from gonadia.analysis import significance
from gonadia.analysis.arrests import arrests
from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.measures import sides_of
from gonadia.analysis.sheet_numbers import sheet_endpoints
from gonadia.corrections.findings import NOTHING_FOUND, Finding, record_finding
from gonadia.corrections.steps import record
from gonadia.drawing.colours import colours_for
from gonadia.report import figures
from gonadia.report.charts.chart import render_chart
from gonadia.study.store import open_study
from gonadia.testis.protocol import load_protocol

ATROPHY, RETENTION = "tubular atrophy", "spermatid retention"
DOSES = ["0 mg/kg", "10 mg/kg", "100 mg/kg"]
# Each dog's grade of atrophy on the left and on the right. The last of the controls was not examined.
GRADES = {
    DOSES[0]: [("", ""), ("", ""), ("", ""), None],
    DOSES[1]: [("", ""), ("minimal", ""), ("", "")],
    DOSES[2]: [("mild", "severe"), ("", "moderate"), ("marked", "marked")],
}


def page(study):
    return " ".join((study / "report.html").read_text(encoding="utf-8").split())


def arrested(call):
    """A tubule with spermatocytes, and no later germ cell."""
    changes = {"model_stage": "unstaged", "condition": "depleted", "most_advanced": "SP"}
    return replace(call, **changes, counts=call.counts | {"R": 0, "E": 0}) if call.condition else call


@pytest.fixture(scope="module")
def dosed(dog, tmp_path_factory):
    """Ten dogs with a slide of each testis. The high dose arrests, and its right testes are narrow."""
    folder, rows = tmp_path_factory.mktemp("dosed"), []
    study = shutil.copytree(dog.study, folder / "study")
    with open_study(study) as opened:
        (entry,) = opened.inputs()
        calls, cells = opened.tubules(entry), opened.cells(entry)[:50].to_parquet()
        preview = opened.preview(entry)
        dogs = [(dose, n, grades) for dose, own in GRADES.items() for n, grades in enumerate(own)]
        for number, (dose, n, grades) in enumerate(dogs):
            for side in (0, 1):
                name, is_high = f"d{number}{'LR'[side]}", dose == DOSES[2]
                width = 1 + 0.03 * n - 0.3 * (is_high and side)
                own = [replace(call, diameter_um=width * call.diameter_um) for call in calls]
                digest = f"{len(rows) + 1:064}"
                about = {"id": len(rows) + 1, "sha256": digest, "pixels": digest, "file": f"{name}.tif"}
                slide = replace(entry, **about, name=name, path=folder / f"{name}.tif")
                opened.save(slide, list(map(arrested, own)) if is_high else own, cells, preview)
                weight = f"{9 + 0.3 * n + side - 5 * is_high:.1f}"
                rows.append([name, f"d{number}", dose, "LR"[side], weight, 10 + n, number, number or "4o"])
                if grades:
                    finding = Finding(ATROPHY, grades[side]) if grades[side] else Finding(NOTHING_FOUND)
                    with record(opened, who="Ann") as step:
                        record_finding(opened, step, slide, finding)
        with record(opened, who="Bo") as step:
            record_finding(opened, step, slide, Finding(RETENTION, "mild", stages=["V"], comment="=<b>deep"))
        opened.db.execute("DELETE FROM published")
    columns = ["file", "animal", "group", "side", "testis_weight_g", "Body weight", "cage", "thickness"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "s.csv", index=False)
    return study, gonadia("report", study, "--sheet", folder / "s.csv", "--control", DOSES[0]).stdout


def test_a_group_that_arrests_has_a_table_a_figure_an_endpoint_and_a_sentence(dosed):
    study, output = dosed
    rows, tubules = table(study, "most_advanced"), table(study, "tubules").query("not excluded")
    assert list(rows.columns[:5]) == ["file", "protocol", "type", "n_tubules", "pct_tubules"]
    counted = rows[rows.n_tubules > 0].set_index(["file", "type"]).n_tubules
    assert counted.to_dict() == tubules.groupby(["file", "most_advanced"]).size().to_dict()
    assert rows.groupby("file").pct_tubules.sum().tolist() == pytest.approx([100] * 20, abs=0.01)
    stacks = pd.read_csv(study / "figures" / "most-advanced" / "dog-he.csv").set_index(["group", "type"])
    assert stacks.pct_tubules[DOSES[2], "SP"] == 100 and stacks.pct_tubules[DOSES[0], "SP"] < 20
    compared = table(study, "comparisons").set_index(["endpoint", "group"])
    assert compared.p_adjusted["dog-he SP pct_most_advanced", DOSES[2]] < 0.001
    sentence = "of 3 animals), spermatogenesis appears to arrest before round spermatids: 0% of the tubules"
    assert "In 100 mg/kg (" in output and "get that far, against 100% in 0 mg/kg." in output
    assert sentence in output and sentence in page(study) and output.count("appears to arrest") == 1


def test_unstaged_tubules_are_in_the_cell_figures(dosed):
    for figure in ("germ-cells", "cell-types"):
        rows = pd.read_csv(dosed[0] / "figures" / figure / "dog-he.csv")
        assert set(rows.stage[rows.group == DOSES[2]]) == {"unstaged"}


@pytest.mark.parametrize(
    ("most_advanced", "before"),
    [
        ({"Spc-Pach": 14, "elSpt-late": 4, "RS": 2}, "RS"),  # mistyped cells in three tubules of ten
        ({"Spc-Pach": 17, "m2m": 3}, "RS"),
        ({"RS": 11, "Spc-Pach": 8, "elSpt-late": 1}, "elSpt-early"),
        ({"Sert": 18, "Spg": 2}, "Spg"),
        ({"elSpt-late": 9, "elSpt-early": 4, "Sert": 7}, None),  # partly atrophic, but no arrest
        ({"Spc-Pach": 9}, None),  # too few tubules to tell
    ],
)
def test_an_arrest_is_named_by_the_first_layer_that_few_tubules_reach(most_advanced, before):
    kinds = [kind for kind, n in most_advanced.items() for _ in range(n)]
    tubules = pd.DataFrame({"most_advanced": kinds, "animal": "a", "group": "KO", "excluded": False})
    found = [row["before"] for row in arrests(tubules, load_protocol("mouse-dapi"), None)]
    assert found == [before] * bool(before)


@pytest.mark.parametrize(("in_control", "arrested_groups"), [(18, ["dosed"]), (4, []), (None, [])])
def test_a_lack_of_heads_is_an_arrest_only_if_the_stain_shows_them_in_the_control(
    in_control, arrested_groups
):
    heads = {"dosed": 2} | ({"control": in_control} if in_control else {})
    rows = [(group, group, "E" if n < heads[group] else "R", False) for group in heads for n in range(20)]
    tubules = pd.DataFrame(rows, columns=["animal", "group", "most_advanced", "excluded"])
    found = arrests(tubules, load_protocol("rat-he"), "control" if in_control else None)
    assert [row["group"] for row in found] == arrested_groups


def test_incidence_counts_each_examined_animal_once_with_its_worse_side(dosed):
    study, output = dosed
    rows = table(study, "incidence").query("term == @ATROPHY").set_index("side")
    either, grades = rows.loc["either"], ["minimal", "mild", "moderate", "marked", "severe"]
    assert either.group.tolist() == DOSES and either.n_examined.tolist() == [3, 3, 3]
    assert either[grades].to_numpy().tolist() == [[0] * 5, [1, 0, 0, 0, 0], [0, 0, 1, 1, 1]]
    affected = {side: rows.n_affected[side].tolist() for side in ("either", "left", "right")}
    assert affected == {"either": [0, 1, 3], "left": [0, 1, 2], "right": [0, 0, 3]}
    doses, worst, high = np.repeat([0, 1, 2], 3), np.array([0, 0, 0, 0, 1, 0, 5, 3, 4]), either.iloc[2]
    trends = [stats.kendalltau(doses, own).pvalue for own in (worst > 0, worst)]
    assert [high.p_trend, high.p_trend_grade] == pytest.approx(trends, rel=1e-3)
    assert high.p_adjusted == pytest.approx(2 * stats.boschloo_exact([[3, 0], [0, 3]]).pvalue, rel=1e-3)
    assert "A pathologist examined 9 of 10 dog-he animals, and found tubular atrophy in 4" in output
    assert "3 of 3" in page(study) and "Pathologist's findings" in page(study)
    assert "No person has confirmed or corrected a call" in page(study)


def test_each_animal_is_listed_in_the_workbook_and_comments_stay_text(dosed):
    study, _ = dosed
    listing = table(study, "animal_findings").fillna("").set_index(["animal", "term"])
    assert listing.loc[("d7", ATROPHY), ["grade", "left", "right"]].tolist() == ["severe", "mild", "severe"]
    assert listing.loc[("d9", RETENTION), ["right", "stages", "who"]].tolist() == ["mild", "V", "Bo"]
    assert {("d0", NOTHING_FOUND), ("d3", "not examined")} <= set(listing.index)
    book = openpyxl.load_workbook(study / "tables" / "tables.xlsx")
    assert {"findings", "incidence", "most_advanced", "candidates"} <= set(book.sheetnames)
    (comment,) = [cell for row in book["animal_findings"] for cell in row if cell.value == "=<b>deep"]
    assert comment.data_type == "s" and "=&lt;b&gt;deep" in page(study)


def test_the_testes_are_compared_apart_as_well_as_pooled(dosed):
    study, _ = dosed
    high = table(study, "comparisons").query("group == @DOSES[2]").set_index("endpoint")
    percents = [high.pct_of_control[f"dog-he diameter_um{side}"] for side in (" (left)", " (right)", "")]
    assert percents == pytest.approx([98.6, 69.9, 84.2], abs=0.1)
    assert not high.primary[high.side.notna()].any() and "Tubule diameter (right testis)" in page(study)
    assert set(pd.read_csv(study / "figures" / "sides" / "dog-he.csv").side) == {"left", "right", "both"}
    assert "are 84% as wide as the control" in page(study)


def test_a_sheets_numbers_and_counts_per_tubule_are_endpoints_with_the_plain_welch_p(dosed):
    study, _ = dosed
    rows = table(study, "comparisons").query("group == @DOSES[2]").set_index("endpoint")
    weight, names = "dog-he testis_weight_g", set(rows.index[rows.measure == "sheet"])
    assert names == {weight, f"{weight} (left)", f"{weight} (right)", "dog-he body_weight"}
    values = table(study, "animal_values").set_index(["endpoint", "group"]).sort_index().value
    assert values[weight, DOSES[2]].tolist() == [4.5, 4.8, 5.1]
    for name in (weight, "dog-he diameter_um"):
        plain = stats.ttest_ind(values[name, DOSES[2]], values[name, DOSES[0]], equal_var=False)
        assert rows.p_welch[name] == pytest.approx(plain.pvalue, rel=1e-3) and "Welch" not in rows.test[name]
    whole = table(study, "tubules").query("not excluded and not touches_edge and animal == 'd7'")
    assert rows["mean"]["dog-he SP per_tubule"] == pytest.approx(whole.n_SP.mean())
    assert "Statistical findings" in page(study) and "plain Welch" in page(study)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["0,11", "n/a", "1,250"], {"a": 0.11, "c": 1.25}),
        (["1,250", "950", None], {"a": 1250, "b": 950}),
        (["12", "12 and 14", "13"], None),
        (["pale", "", "soft"], None),
        (["0.11 g", "0,12g", "n/a"], {"a": 0.11, "b": 0.12}),
        (["0.11 g", "0.12 g", "130 mg"], None),
    ],
)
def test_a_sheets_column_is_an_endpoint_only_if_it_holds_numbers(texts, values):
    slides = pd.DataFrame({"animal": list("abc"), "weight": texts, "dose_(mg/kg)": "3", "block_id": "4"})
    assert [own.by_animal for own in sheet_endpoints(slides, "dog-he")] == [values] * bool(values)


def test_a_loss_that_leaves_no_tubule_a_stage_is_found_and_no_interval_passes_100_points(dosed):
    rows = table(dosed[0], "comparisons")
    high = rows.query("group == @DOSES[2]").set_index("endpoint")
    assert high.finding["dog-he R per_100um"] and high.pct_of_control["dog-he SP per_100um"] == 100
    assert rows.query("measure == 'pct_depleted'").ci_high.max() == 100


def test_tubules_that_lost_only_their_elongating_spermatids_do_not_lower_the_round_ones(painted_mouse):
    protocol, one = (
        load_protocol("mouse-dapi"),
        table(painted_mouse.study, "tubules").query("not excluded").iloc[0],
    )
    calls = [
        ("wild", "I-V", "", 100),
        ("wild", "X-XI", "", 0),
        ("no elongating", "I-V", "", 100),
        ("no elongating", "unstaged", "no-spermatids;IX-or-X-XI", 0),
        ("no stage", "I-V", "", 100),
        ("no stage", "unstaged", "no-spermatids", 0),
        ("half the round", "unstaged", "lost-layer", 50),
        ("half the round", "X-XI", "", 0),
    ]
    calls = pd.DataFrame(calls, columns=["animal", "stage", "flags", "n_RS"])
    tubules = pd.DataFrame([one] * len(calls), calls.index).assign(**calls, membrane_um=500)
    found = {own.stem: own for own in endpoints({"tubules": tubules}, {"mouse-dapi": protocol})}
    expected = {"wild": 10, "no elongating": 10, "no stage": 10, "half the round": 5}
    assert found["mouse-dapi RS per_100um"].by_animal == expected


def test_a_side_is_read_only_if_the_text_names_one():
    texts = ["L", "Rt.", "testis, left", "right_2", "L+R", "left and right", "both", "n/r", None]
    sides = sides_of(pd.DataFrame({"side": texts}))
    assert sides[:4].tolist() == ["left", "right"] * 2 and sides[4:].isna().all()


def test_the_plain_p_is_the_textbooks_and_values_with_no_spread_have_none():
    group, control = np.array([3.1, 4.0, 5.9]), np.array([1.0, 1.4, 2.1])
    expected = stats.ttest_ind(group, control, equal_var=False).pvalue, stats.ttest_rel(group, control).pvalue
    found = [significance.textbook_p(group, control, is_paired) for is_paired in (False, True)]
    assert found == pytest.approx(expected)
    assert np.isnan(significance.textbook_p(np.full(3, 100.0), np.zeros(3), False))
    assert np.isnan(significance.textbook_p(control + 0.1, control, True))


def test_the_report_names_the_typing_mistake_that_spoils_a_column(dosed):
    assert "column thickness is not compared. These differ from its other numbers: 4o." in page(dosed[0])


def test_the_trend_test_keeps_its_level_for_a_rare_finding():
    rng = np.random.default_rng(0)
    p = [significance.trend(list((rng.random((4, 4)) < 0.15).astype(float))) for _ in range(1000)]
    assert np.mean(np.array(p) < 0.05) < 0.06


def test_unstaged_tubules_have_a_gallery_and_the_worst_stand_beside_a_control(
    painted_dog, tmp_path, monkeypatch
):
    blank = figures.render_chart
    monkeypatch.setattr(
        figures, "render_chart", lambda own: (render_chart if "score" in own.table else blank)(own)
    )
    study = shutil.copytree(painted_dog.study, tmp_path / "study")
    with open_study(study) as opened:
        (entry,) = opened.inputs()
        calls = opened.tubules(entry)
        worst = max((call for call in calls if call.condition), key=lambda call: call.counts["SP"])
        calls[calls.index(worst)] = replace(arrested(worst), counts=dict.fromkeys(worst.counts, 1))
        opened.save(entry, calls, opened.cells(entry).to_parquet(), opened.preview(entry))
        opened.db.execute("DELETE FROM published")
    (file,) = api.gallery(study, stage="Unstaged", cell_type="SP").pictures.values()
    ring = colours_for(load_protocol("dog-he").types)["SP"]
    assert (np.abs(np.asarray(Image.open(file), int) - ring).sum(axis=2) < 90).mean() > 0.001
    first = table(study, "candidates").iloc[0]
    assert (first.tubule, first.kind) == (
        worst.tubule,
        "germ-cell-loss",
    ) and first.control_tubule != first.tubule
    assert np.asarray(Image.open(study / "figures" / "candidates" / "dog-he-all-slides.png")).std() > 20
    assert "Unstaged with SP picked out" in page(study)
    assert f"tubule {worst.tubule}, unstaged. {first.reason}".replace("'", "&#39;") in page(study)


def test_a_finding_is_listed_without_a_sheet_and_its_sides_are_not_guessed(painted_dog, tmp_path):
    study = shutil.copytree(painted_dog.study, tmp_path / "study")
    with open_study(study) as opened, record(opened, who="Ann") as step:
        record_finding(opened, step, opened.slides()[0], Finding(ATROPHY, "mild"))
        record_finding(opened, step, opened.slides()[0], Finding(RETENTION, "marked", "left"))
    rows = api.report(study).tables["incidence"]
    assert rows[["term", "side", "n_examined", "n_affected"]].to_numpy().tolist() == [
        *([RETENTION, side, 1, n] for side, n in (("either", 1), ("left", 1), ("right", 0))),
        [ATROPHY, "either", 1, 1],
    ]
    assert rows.p_adjusted.isna().all() and "1 of 1" in page(study)


def test_the_most_advanced_cell_follows_a_reviewers_corrections(painted_dog, tmp_path):
    study = shutil.copytree(painted_dog.study, tmp_path / "study")
    first, second = table(study, "tubules").query("most_advanced == 'E'").nsmallest(2, "n_E").tubule
    cells = pd.read_parquet(study / "tables" / "cells").query("tubule == @first and type in ['R', 'E']")
    with open_study(study) as opened, record(opened, who="Ann") as step:
        for number in cells.cell:
            step.set(opened.slides()[0], "cell", number, "type", "other")
        step.set(opened.slides()[0], "tubule", second, "condition", "sertoli-only")
    now = api.report(study).tables["tubules"].set_index("tubule").most_advanced
    assert now[first] in ("SP", "M") and now[second] == "Sert"
