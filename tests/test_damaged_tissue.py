"""Abnormal testes, and what lies beside a testis: no cell is made up, and the flags agree with the counts."""

import numpy as np
import pandas as pd
import pytest
import shapely
from conftest import as_shipped, gonadia, table

from gonadia import api
from gonadia.recipes.lab_pictures import lab_pictures
from gonadia.recipes.real_regions import SERTOLI_ONLY
from gonadia.testis.ducts import weighed
from gonadia.testis.protocol import load_protocol
from gonadia.testis.tubules import Tubule

SCHEME = """species = "dog"
stain = "H&E"
fluorescent = false
scheme = "two"
[stages]
A = ["SP"]
B = ["R"]
[limits]
{}
"""


def counted(folder, path, protocol, um_per_px):
    tubules = api.testis(path, folder, protocol=protocol, um_per_px=um_per_px).tables["tubules"]
    return tubules[~tubules.excluded].fillna({"flags": ""})


def foreign_of_the_middle(own, around, others=0, germ=0):
    """The verdict on the middle one of nine outlines, whose looks are `own` and `around`."""
    circles = [shapely.Point(200 * x, 200 * y).buffer(90) for x in range(3) for y in range(3)]
    tubules = [Tubule(one, one.exterior, foreign=own if n == 4 else around) for n, one in enumerate(circles)]
    counts = np.outer([others, germ], np.arange(9) == 4)
    return weighed(tubules, counts, 1, load_protocol("dog-he"))[4].foreign


def test_neighbours_decide_a_doubtful_outline_and_never_a_sure_one():
    assert foreign_of_the_middle(0.2, around=0.99) > 0.5 > foreign_of_the_middle(0.55, around=0.01)
    assert foreign_of_the_middle(0.99, around=0.01) > 0.5 > foreign_of_the_middle(0.005, around=0.99)


def test_the_nuclei_of_an_outline_are_evidence_too():
    assert foreign_of_the_middle(0.2, 0.01, others=150, germ=5) > 0.5
    assert foreign_of_the_middle(0.8, 0.01, others=3, germ=90) < 0.5


def test_a_protocol_file_may_change_a_limit_and_a_misspelt_one_is_named(
    tmp_path, painted_dog, stand_in_models
):
    call = "testis", painted_dog.path, "--protocol", tmp_path / "a.toml", "--out", tmp_path / "study"
    (tmp_path / "a.toml").write_text(SCHEME.format("least_diametre_um = 900"))
    assert "a.toml: limits.least_diametre_um" in gonadia(*call, status=2).stderr
    (tmp_path / "a.toml").write_text(SCHEME.format("least_diameter_um = 900\nleast_cut_diameter_um = 900"))
    with as_shipped(stand_in_models):
        gonadia(*call)
    assert (
        table(tmp_path / "study", "tubules").excluded.all()
        and not table(painted_dog.study, "tubules").excluded.all()
    )


@pytest.mark.slow
def test_a_real_sertoli_only_testis_has_no_normal_tubule_and_no_stage(data, tmp_path):
    (picture,) = (own for own in lab_pictures(data, "train").values() if own.path.stem == SERTOLI_ONLY)
    tubules = counted(tmp_path, picture.path, "dog-he", picture.um_per_px)
    assert len(tubules) >= 10 and set(tubules.condition) <= {"sertoli-only", "depleted"}
    assert set(tubules.stage) == {"unstaged"} and tubules.n_SP.sum() < 0.1 * tubules.n_Sert.sum()


@pytest.mark.parametrize(("name", "stage"), [("I-II", "I-V"), ("II-V", "I-V"), ("X-XI", "X-XI")])
@pytest.mark.no_report
def test_a_real_tubule_that_fills_the_picture_is_outlined_and_staged(data, tmp_path, name, stage):
    tubules = counted(tmp_path, data / f"dapi/meikar/S2_{name}_DAPI.jpg", "mouse-dapi", 0.28)
    assert tubules.stage.tolist() == [stage]


@pytest.mark.slow
def test_the_flags_of_real_tubules_agree_with_their_counts(data, tmp_path):
    tubules = counted(tmp_path, data / "he/labs/laminario_x200.jpg", "rat-he", 0.26)
    germ = tubules[[f"n_{name}" for name in load_protocol("rat-he").germ_types]]
    is_layer = germ.ge(np.maximum(3, 0.04 * germ.sum(axis=1)), axis=0)
    assert tubules.most_advanced.tolist() == [row[row].index[-1][2:] for _, row in is_layer.iterrows()]
    for name in ("SP", "R", "E"):
        assert not (tubules["flags"].str.contains(f"missing-{name}") & is_layer[f"n_{name}"]).any()
    assert len(tubules) >= 6 and tubules["flags"].str.contains("missing").mean() < 0.5


@pytest.mark.no_report
def test_interstitial_nuclei_are_no_germ_cells(data, tmp_path):
    counted(tmp_path, data / "he/mouse_fields/images/2024-09-11_086.jpg", "mouse-he", 0.302)
    cells = pd.read_parquet(tmp_path / "tables" / "cells")
    corners = [(680, 155), (815, 135), (800, 255), (815, 360), (900, 450), (880, 485), (762, 500), (762, 305)]
    between = cells[shapely.contains_xy(shapely.Polygon(corners), cells.x_px, cells.y_px)]  # 20 Leydig cells
    assert len(cells) > 250 and (between["type"] != "other").sum() <= 1
