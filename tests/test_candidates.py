"""Tubules are ranked against the controls at the same stage, so that a pathologist knows where to look."""

import numpy as np
import pandas as pd
import pytest

from gonadia.analysis.candidates import COLUMNS, candidate_tubules
from gonadia.testis.protocol import load_protocol

PROTOCOLS = {"mouse-he": load_protocol("mouse-he")}
# Cells in a tubule with 600 µm of membrane.
USUAL = {
    "I-V": {"SG/PL": 12, "SP": 60, "M": 0, "R": 160, "E": 100, "Sert": 15},
    "X-XI": {"SG/PL": 6, "SP": 120, "M": 0, "R": 0, "E": 120, "Sert": 15},
}
SOUND = {"excluded": False, "touches_edge": False, "condition": "normal", "flags": "", "membrane_um": 600}
SOUND |= {"protocol": "mouse-he", "basal_heads": 0, "vacuoles_um2": 0, "cells_in_lumen": 0}


def study(**changes):
    """Two slides of 40 tubules. `changes` apply to tubule 1 of the dosed one, which is at I-V."""
    rng, rows = np.random.default_rng(0), []
    for group in ("control", "dosed"):
        for number, stage in enumerate(list(USUAL) * 20, 1):
            counts = {f"n_{name}": rng.poisson(mean) for name, mean in USUAL[stage].items()}
            own = {"file": group, "group": group, "tubule": number, "stage": stage}
            rows.append(SOUND | own | counts | {"diameter_um": rng.normal(200, 8)})
    rows[40] |= changes
    return pd.DataFrame(rows)


@pytest.mark.parametrize(
    ("changes", "kind", "reason"),
    [
        ({"n_R": 30}, "germ-cell-loss", "It has 5 round spermatids per 100 µm of membrane, against 2"),
        ({"basal_heads": 20}, "retained-heads", "It has 20 spermatid heads near the membrane, against 0"),
        ({"vacuoles_um2": 900}, "vacuoles", "It has 900 µm² of vacuoles, against 0"),
        ({"cells_in_lumen": 12}, "cells-in-lumen", "It has 12 cells in its lumen, against 0"),
        ({"diameter_um": 120}, "narrow", "It is 120 µm across, against"),
        ({"diameter_um": 300}, "wide", "It is 300 µm across, against"),
    ],
)
def test_the_changed_tubule_comes_first_with_its_reason_and_a_control_of_its_stage(changes, kind, reason):
    tubules = study(**changes)
    first = candidate_tubules(tubules, PROTOCOLS, "control").iloc[0]
    assert (first.file, first.tubule, first.kind, first.control_file) == ("dosed", 1, kind, "control")
    assert first.reason.startswith(reason) and first.reason.endswith("in the controls at I-V.")
    assert tubules.stage[first.control_tubule - 1] == "I-V"


def test_a_stage_that_never_has_a_cell_type_has_not_lost_it():
    assert (candidate_tubules(study(), PROTOCOLS, "control").score < 4).all()


def test_an_unstaged_tubule_is_ranked_by_its_cells_and_not_for_being_unstaged():
    empty = study(stage="unstaged", condition="sertoli-only", n_SP=0, n_R=0, n_E=0)
    assert candidate_tubules(empty, PROTOCOLS, "control").iloc[0].tolist()[:3] == ["dosed", 1, "unstaged"]
    assert "unstaged" not in candidate_tubules(study(stage="unstaged"), PROTOCOLS, "control").stage.tolist()


def test_without_a_control_group_the_study_is_its_own_control():
    first = candidate_tubules(study(n_R=30).drop(columns="group"), PROTOCOLS, None).iloc[0]
    assert (first.file, first.tubule) == ("dosed", 1) and "the study's tubules at I-V" in first.reason


def test_what_cannot_be_judged_is_no_candidate():
    for tubules in (study(n_R=0, excluded=True), study(diameter_um=90, touches_edge=True), study()[:0]):
        found = candidate_tubules(tubules, PROTOCOLS, "control", least_score=5)
        assert found.empty and list(found) == COLUMNS


def test_a_long_profile_may_have_more_of_a_rare_thing():
    long = {f"n_{name}": 8 * n for name, n in USUAL["I-V"].items()} | {"membrane_um": 8 * 600}
    for changes, is_listed in (({}, True), (long, False)):
        found = candidate_tubules(study(basal_heads=8, **changes), PROTOCOLS, "control")
        assert ("retained-heads" in found.kind.tolist()) == is_listed


def test_an_older_analysis_is_ranked_by_the_measures_that_it_has():
    older = study(n_R=30).assign(basal_heads=None, vacuoles_um2=None, cells_in_lumen=None)
    assert candidate_tubules(older, PROTOCOLS, "control").kind[0] == "germ-cell-loss"
    assert candidate_tubules(older.assign(membrane_um=None, touches_edge=True), PROTOCOLS, "control").empty
