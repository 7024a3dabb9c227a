"""Comparisons with a control group and with a baseline."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import gonadia, table
from scipy import stats

from gonadia import api
from gonadia.analysis import significance
from gonadia.analysis.comparisons import group_tables
from gonadia.analysis.doses import order_groups
from gonadia.analysis.endpoints import endpoints
from gonadia.analysis.plan import Plan
from gonadia.report.effects import verdict

STUDIES = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "simulated_studies.py"))
GROUPS = {n: "control" if n < 4 else "dosed" for n in range(8)}
CYCLING = ["DPEDDPEDDPEDDPEDD", "PEDDDPEDDPEEDDPED", "EDDPEEDDPEEDDPEED", "DDPEDDDPEDDDPEDDP"] * 2
STALLED = ["PEDDDDDDDPEDDDDDD", "DPEDDDDDDDDDPEDDD", "PEDDDDDDPEDDDDDDD", "PEEDDDDDDDDPEDDDD"] * 2
PERIODS = "--period", "before=..17", "--period", "dosing=18.."


def compared(folder, groups, *options):
    rows = [
        [f"a{k}-{n}", name, *days]
        for k, (name, own) in enumerate(groups.items())
        for n, days in enumerate(own)
    ]
    pd.DataFrame(rows, columns=["animal", "group", *range(1, len(rows[0]) - 1)]).to_csv(
        folder / "s.csv", index=False
    )
    output = gonadia("cycles", folder / "s.csv", "--out", folder / "study", *options).stdout
    return table(folder / "study", "comparisons").set_index(["group", "endpoint"]).sort_index(), output


def values_of(folder, endpoint):
    return table(folder / "study", "animal_values").query("endpoint == @endpoint").set_index("group").value


def page(folder):
    return " ".join((folder / "study" / "report.html").read_text(encoding="utf-8").split())


def comparisons(tables, plan):
    return group_tables(endpoints(tables, STUDIES["PROTOCOLS"]), plan)["comparisons"]


@pytest.fixture(scope="module")
def dogs():
    return STUDIES["testes"](np.random.default_rng(0), 8, 200, loss=np.repeat([0, 0.8], 4))


def test_each_group_is_compared_by_the_named_tests_in_order_of_dose(tmp_path):
    groups = {"100 mg/kg": STALLED, "vehicle": CYCLING, "30 mg/kg": CYCLING[::-1]}
    rows, output = compared(tmp_path, groups, "--control", "Vehicle")
    assert not rows.loc["30 mg/kg"].finding.any() and "Cycle length: longer in 100 mg/kg" in output
    assert set(rows.loc["100 mg/kg"].query("finding").index) == {"mean_cycle_days", "pct_diestrus"}
    assert "Longest diestrus: longer in 100 mg/kg" in output.partition("chance alone would give about")[2]
    values, row = values_of(tmp_path, "pct_diestrus"), rows.loc["100 mg/kg", "pct_diestrus"]
    high, vehicle = values["100 mg/kg"], values["vehicle"]
    expected = stats.ttest_ind_from_stats(
        high.mean(), max(high.std(), 5), 8, vehicle.mean(), vehicle.std(), 8, False
    )
    assert [row.p, row.p_adjusted] == pytest.approx([expected.pvalue, 2 * expected.pvalue], rel=1e-3)
    assert row.p_primary >= row.p_adjusted and (row.n_animals, row.control) == (8, "vehicle")
    assert row.pct_ci_low < row.pct_of_control < row.pct_ci_high
    doses = values.index.map(["vehicle", "30 mg/kg", "100 mg/kg"].index)
    assert row.p_trend == pytest.approx(stats.kendalltau(doses, values).pvalue, rel=1e-4)
    exact = stats.boschloo_exact([[0, 8], [8, 0]]).pvalue
    assert rows.p["100 mg/kg", "pattern_regular"] == pytest.approx(exact, rel=1e-4)
    means = table(tmp_path / "study", "group_means").set_index("endpoint").loc["pct_diestrus"]
    assert list(means.filter(like="mean").index) == ["mean (vehicle)", "mean (30 mg/kg)", "mean (100 mg/kg)"]
    assert [means["n (vehicle)"], means["sd (vehicle)"]] == pytest.approx([8, vehicle.std()], rel=1e-4)
    assert all(name in page(tmp_path) for name in ("Welch", "Boschloo", "Holm", "Jonckheere", "% of control"))
    assert "comparisons" in api.report(tmp_path / "study").tables
    gonadia("report", tmp_path / "study", "--control", "")
    assert not (tmp_path / "study" / "tables" / "comparisons.csv").exists()
    assert not list((tmp_path / "study" / "figures").glob("comparisons/*"))


def test_means_are_compared_as_scipy_does_and_small_unequal_groups_keep_their_level():
    rng = np.random.default_rng(0)
    group, control = rng.normal(12, 3, 5), rng.normal(10, 1, 5)
    ours, theirs = (
        significance.compare_means(group, control, 0),
        stats.ttest_ind(group, control, equal_var=False),
    )
    assert [ours.p, *ours.difference] == pytest.approx([theirs.pvalue, *theirs.confidence_interval()])
    roots = stats.ttest_ind(np.sqrt(group), np.sqrt(control), equal_var=False)
    assert significance.compare_means(group, control, 0, on_roots=True).p == pytest.approx(roots.pvalue)
    p = [significance.compare_means(rng.normal(0, 3, 4), rng.normal(0, 1, 12), 0).p for _ in range(3000)]
    assert 0.04 < np.mean(np.array(p) < 0.05) < 0.06


def test_holm_shares_the_level_by_weight():
    p = np.array([0.03, 0.004, 0.02])
    assert significance.holm(p) == pytest.approx([0.04, 0.012, 0.04])
    assert significance.holm(p, np.array([0.6, 0.2, 0.2])) == pytest.approx([0.04, 0.02, 0.04])


@pytest.mark.parametrize(
    ("groups", "doses", "ordered", "n_doses"),
    [
        (["high", "low", "mid"], {}, ["low", "mid", "high"], 4),
        (["1,000 mg/kg", "2,5 mg/kg", "300 µg/kg"], {}, ["300 µg/kg", "2,5 mg/kg", "1,000 mg/kg"], 4),
        (["G3 10 ppm", "G2 30 ppm", "10 ppm recovery"], {}, ["G3 10 ppm", "G2 30 ppm", "10 ppm recovery"], 3),
        (["A", "B"], {"A": "50", "B": "5"}, ["B", "A"], 3),
        (["A", "B"], {"A": "5", "B": "5"}, ["A", "B"], 0),
        (["drug A 10 mg", "drug B 30 mg"], {}, ["drug A 10 mg", "drug B 30 mg"], 0),
        (["line 1", "line 2"], {}, ["line 1", "line 2"], 0),
    ],
)
def test_doses_come_from_a_column_or_from_names_that_differ_only_in_amount(groups, doses, ordered, n_doses):
    found, series = order_groups([*groups, "vehicle"], "vehicle", doses)
    assert found == ["vehicle", *ordered] and series == found[:n_doses]


def test_loss_of_cycling_is_the_first_finding_until_another_primary_endpoint_is_named(tmp_path):
    groups = {"vehicle": CYCLING + CYCLING[:2], "dosed": CYCLING[:5] + ["D" * 17] * 5}
    rows, output = compared(tmp_path, groups, "--control", "vehicle")
    assert " in 3 primary endpoints.\n  Loss of cycling: more common in dosed." in output
    assert "5 of 10 animals, against 0 of 10 in vehicle" in output
    study = tmp_path / "study"
    assert "'pct_estrus'" in gonadia("report", study, "--primary", "pct_oestrus", status=2).stderr
    assert api.report(study).tables["comparisons"].primary.sum() == rows.primary.sum()
    gonadia("report", study, "--primary", "days in Estrus")
    kept = api.report(study).tables["comparisons"].set_index("endpoint")
    assert list(kept.index[kept.primary]) == list(kept.index[kept.finding]) == ["pct_estrus"]
    assert "Loss of cycling: more" in gonadia("report", study, "--primary", "").stdout.split("Under 0.05")[0]


def test_one_group_is_compared_with_its_own_baseline(tmp_path):
    animals = [before + during for before, during in zip(CYCLING, STALLED, strict=True)]
    rows, output = compared(tmp_path, {"": animals}, *PERIODS, "--baseline", "Before")
    row = rows.loc["all animals", "pct_diestrus (dosing against before)"]
    expected = stats.ttest_rel(
        *(values_of(tmp_path, f"pct_diestrus ({name})") for name in ("dosing", "before"))
    )
    assert [row.p, row.ci_low, row.ci_high] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()], 1e-3
    )
    assert row.finding and "Days in diestrus (dosing, against baseline): higher in all animals" in output
    assert rows.p["all animals", "pattern_regular (dosing against before)"] == pytest.approx(2 / 2**8)
    assert "Cycles (before), by the mouse rules: 8 regular" in output and "paired t-test" in page(tmp_path)
    error = gonadia("report", tmp_path / "study", "--baseline", "pre", status=2).stderr
    assert (
        "the periods are before, dosing" in error
        and api.report(tmp_path / "study").tables["comparisons"].finding.any()
    )


def test_a_change_that_the_control_shares_is_no_finding(tmp_path):
    changed = [before + during for before, during in zip(CYCLING, STALLED, strict=True)]
    groups = {"vehicle": changed, "same": changed[::-1], "spared": [days * 2 for days in CYCLING]}
    rows, _ = compared(tmp_path, groups, *PERIODS, "--baseline", "before", "--control", "vehicle")
    assert (
        rows.p["same", "pct_diestrus (dosing against before)"] < 0.01 and not rows.loc["same"].finding.any()
    )
    assert (
        rows.finding["spared", "pct_diestrus change (dosing)"]
        and not rows.primary[rows.period == "before"].any()
    )


def test_groups_that_are_too_small_get_values_and_no_test(tmp_path):
    rows, output = compared(tmp_path, {"vehicle": CYCLING[:3], "high": STALLED[:2]}, "--control", "vehicle")
    assert "Too small to test: high has 2 animals and vehicle 3" in output
    assert rows.p.isna().all() and rows.pct_of_control["high", "pct_diestrus"] > 130
    assert (
        "the groups are vehicle, high"
        in gonadia("report", tmp_path / "study", "--control", "x", status=2).stderr
    )


def test_three_animals_that_agree_by_chance_are_no_finding(tmp_path):
    rows, _ = compared(
        tmp_path, {"vehicle": [CYCLING[0]] * 3, "low": [CYCLING[2]] * 3}, "--control", "vehicle"
    )
    assert rows.estimate["low", "mean_cycle_days"] == 1 and not rows.finding["low", "mean_cycle_days"]
    assert "no difference to test" in rows.note["low", "pattern_regular"]


def test_the_loss_of_one_type_in_one_stage_is_the_only_finding(dogs):
    rows = comparisons(dogs, Plan(GROUPS, "control"))
    found = rows[rows.finding]
    assert set(zip(found.stage, found["type"], strict=True)) == {("V", "SG/PL")}
    assert ((found.pct_ci_low < 20) & (found.pct_ci_high > 20)).all()
    assert {"pct_tubules", "pct_area", "diameter_um", "pct_depleted", "pct_positive"} <= set(rows.measure)
    assert set(rows["type"][rows.primary & rows.marker.notna()]) == {"Sert"}


def test_regrouping_the_dogs_leaves_the_mice_as_they_were(dogs):
    cycles = STUDIES["scored"](STUDIES["usual_mice"](np.random.default_rng(0), 12))["cycles"]
    tables, mice = (
        dogs | {"cycles": cycles.assign(animal=cycles.animal + 8)},
        {n + 8: GROUPS[n % 8] for n in range(12)},
    )
    before, after = (
        comparisons(tables, Plan(groups | mice, "control")).query("protocol.isna()")
        for groups in (GROUPS, GROUPS | {0: "dosed", 1: None, 5: "other"})
    )
    assert before.p_primary.notna().any()
    pd.testing.assert_frame_equal(before, after, check_exact=True)


def test_a_job_without_the_control_says_so(dogs):
    rows = comparisons(dogs, Plan(GROUPS, "vehicle"))
    assert set(rows.group) == {"control", "dosed"} and rows.p.isna().all()
    assert "dosed has 4 animals and vehicle 0 (dog-he)" in " ".join(verdict(rows))


def test_a_group_without_any_value_is_not_passed_over(dogs):
    tubules = dogs["tubules"].assign(excluded=dogs["tubules"].animal >= 4)
    rows = comparisons({"tubules": tubules}, Plan(GROUPS, "control", jobs={"dog-he": set(GROUPS)}))
    assert "dosed has 0 animals and control 4" in " ".join(verdict(rows))


def test_duplicating_every_tubule_changes_no_p_value(dogs):
    twice = {name: pd.concat([own, own], ignore_index=True) for name, own in dogs.items()}
    before, after = (comparisons(own, Plan(GROUPS, "control")) for own in (dogs, twice))
    assert before.p.notna().sum() > 60
    pd.testing.assert_frame_equal(before, after, check_exact=True)


def test_simulated_studies_meet_their_targets():
    assert 0 < STUDIES["false_findings"]("testes", [12, 4], spread=3, studies=300) <= 0.06
    assert 0 < STUDIES["false_findings"]("cycles", [12, 4], spread=3, studies=300) <= 0.06
    assert STUDIES["loss_found"]([4, 4], 0.5, studies=100) >= 0.85
    assert STUDIES["round_spermatids_found"](0, studies=200) <= 0.03
    assert STUDIES["round_spermatids_found"](0.8, studies=50) >= 0.85
    assert STUDIES["stop_found"](with_stalls=True, studies=100) >= 0.95
    for missed in ("weekends", "one estrus"):
        for n_stages in (3, 4):
            with_length, bias, abnormal = STUDIES["regular_mice"](missed, n_stages, 200)
            assert with_length >= 0.9 and abs(bias) < 0.25 and abnormal <= 0.05
