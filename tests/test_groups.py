"""Comparisons with a control group."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import gonadia, table
from scipy import stats

from gonadia import api
from gonadia.analysis.comparisons import group_tables

STUDIES = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "null_studies.py"))
GROUPS = {f"{group}{n}": group for group in ("control", "dosed") for n in range(4)}
CYCLING = ["DPEDDPEDDPEDDPEDD", "PEDDDPEDDPEEDDPED", "EDDPEEDDPEEDDPEED", "DDPEDDDPEDDDPEDDP"] * 2
STALLED = ["PEDDDDDDDPEDDDDDD", "DPEDDDDDDDDDPEDDD", "PEDDDDDDPEDDDDDDD", "PEEDDDDDDDDPEDDDD"] * 2


def compared(folder, **groups):
    rows = [[f"{name}{n}", name, *days] for name, own in groups.items() for n, days in enumerate(own)]
    pd.DataFrame(rows, columns=["animal", "group", *range(1, 18)]).to_csv(folder / "s.csv", index=False)
    gonadia("cycles", folder / "s.csv", "--out", folder / "study")
    output = gonadia("report", folder / "study", "--control", "Vehicle").stdout
    return table(folder / "study", "comparisons").set_index(["group", "endpoint"]).sort_index(), output


@pytest.fixture(scope="module")
def dogs():
    rng, names = np.random.default_rng(0), list(GROUPS)
    control, dosed = STUDIES["testes"](rng, names[:4], 200), STUDIES["testes"](rng, names[4:], 200, loss=0.8)
    return {name: pd.concat([control[name], dosed[name]], ignore_index=True) for name in control}


def test_each_group_is_compared_by_the_named_tests_and_all_are_adjusted_together(tmp_path):
    rows, output = compared(tmp_path, vehicle=CYCLING, low=CYCLING[::-1], high=STALLED)
    assert not rows.loc["low"].finding.any() and "Longest diestrus: higher in high" in output
    assert {"mean_cycle_days", "pct_diestrus", "pattern_regular"} <= set(
        rows.loc["high"].query("finding").index
    )
    values = (
        table(tmp_path / "study", "animal_values")
        .query("endpoint == 'pct_diestrus'")
        .set_index("group")
        .value
    )
    row, expected = rows.loc["high", "pct_diestrus"], stats.ttest_ind(values["high"], values["vehicle"])
    assert [row.p, row.ci_low, row.ci_high] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()], rel=1e-3
    )
    assert row.pct_ci_low < row.pct_of_control < row.pct_ci_high and (row.n_animals, row.control) == (
        8,
        "vehicle",
    )
    assert rows.p["high", "pattern_regular"] == pytest.approx(
        stats.fisher_exact([[0, 8], [8, 0]]).pvalue, rel=1e-4
    )
    tested = rows[rows.note.isna()]
    assert tested.p_adjusted.min() == pytest.approx(tested.p.min() * len(tested), rel=1e-4)
    page = (tmp_path / "study" / "report.html").read_text(encoding="utf-8")
    assert all(name in page for name in ("t-test", "Fisher", "Holm", "% of control"))
    assert "comparisons" in api.report(tmp_path / "study").tables
    gonadia("report", tmp_path / "study", "--control", "")
    assert not (tmp_path / "study" / "tables" / "comparisons.csv").exists()


def test_groups_that_are_too_small_get_values_and_no_test(tmp_path):
    rows, output = compared(tmp_path, vehicle=CYCLING[:3], high=STALLED[:2])
    assert "Too small to test: high has 2 animals and vehicle 3" in output
    assert rows.p.isna().all() and rows.pct_of_control["high", "pct_diestrus"] > 130
    assert (
        "the groups are high, vehicle"
        in gonadia("report", tmp_path / "study", "--control", "x", status=2).stderr
    )


def test_three_animals_that_agree_by_chance_are_no_finding(tmp_path):
    rows, _ = compared(tmp_path, vehicle=[CYCLING[0]] * 3, low=[CYCLING[2]] * 3)
    assert rows.estimate["low", "mean_cycle_days"] == 1 and not rows.finding["low", "mean_cycle_days"]
    assert "no difference to test" in rows.note["low", "pattern_regular"]


def test_the_loss_of_one_type_in_one_stage_is_the_only_finding(dogs):
    rows = group_tables(dogs, GROUPS, "control")["comparisons"]
    found = rows[rows.finding]
    assert set(zip(found.stage, found["type"], strict=True)) == {("V", "SG/PL")}
    assert ((found.pct_ci_low < 20) & (found.pct_ci_high > 20)).all()
    assert {"pct_tubules", "pct_area", "diameter_um", "pct_depleted", "pct_positive"} <= set(rows.measure)


def test_duplicating_every_tubule_changes_no_p_value(dogs):
    twice = {name: pd.concat([own, own], ignore_index=True) for name, own in dogs.items()}
    before, after = (group_tables(own, GROUPS, "control")["comparisons"] for own in (dogs, twice))
    assert before.p.notna().sum() > 60
    pd.testing.assert_frame_equal(before, after, check_exact=True)


def test_at_most_7_percent_of_500_studies_without_an_effect_report_a_finding():
    assert STUDIES["STUDIES"] == 500
    assert 0 < STUDIES["false_alarms"](["testes", "cycles"], [4, 4], n_tubules=40, seed=2) <= 35
