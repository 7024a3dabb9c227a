"""What is particular to the dog: the paper's clean-up, damaged and long tubules, and galleries."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
import shapely
from conftest import SEED, gonadia, save_slide, table, tubules_in
from PIL import Image

from gonadia.drawing.colours import colours_for
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_he
from gonadia.testis.protocol import load_protocol

GERM_CELLS = ["SG/PL", "SP", "M", "R", "E"]

tubules_of = partial(tubules_in, protocol="dog-he", um_per_px=0.5)


def test_the_papers_clean_up_holds_and_the_raw_type_is_kept(dog):
    cells = pd.read_parquet(dog.study / "tables" / "cells").merge(
        table(dog.study, "tubules")[["tubule", "stage"]]
    )
    assert cells.area_um2.min() >= 2
    assert cells.depth_um[cells["type"] == "SG/PL"].max() <= 13
    # Round spermatids lie away from the membrane. No rule enforces that any more: the network has learned it.
    # So a few may lie nearer than 9 um (4 of 758 with the shipped network), and the bound is 99% and not all.
    assert (cells.depth_um[cells["type"] == "R"] >= 9).mean() > 0.99
    elongating = cells[cells.stage == "VI-VII"]
    assert len(elongating) > 100 and not elongating["type"].isin(["R", "M"]).any()
    assert set(elongating["type"][elongating.raw_type == "R"]) <= {"E", "SG/PL"}


@pytest.mark.slow
def test_a_40x_scan_with_a_pale_tinted_stain_gives_the_stages_of_the_20x_one(tmp_path):
    section = simulate_section("dog", SEED + 2, (480, 420))
    fine = render_he(section, 0.25, SEED + 2).pixels
    pale = (fine / 255) ** 0.6 * [250, 230, 215]
    save_slide(tmp_path / "20x.tif", np.asarray(Image.fromarray(fine).reduce(2)), 0.5)
    save_slide(tmp_path / "40x.tif", pale.astype(np.uint8), 0.25)
    gonadia("testis", tmp_path, "--protocol", "dog-he", "--out", tmp_path / "study")
    large = table(tmp_path / "study", "tubules").query("area_um2 > 15000 and not excluded")
    plain, other = (own for _, own in large.groupby("file"))
    assert len(plain) >= 3 and plain.stage.tolist() == other.stage.tolist()
    assert other.n_SP.sum() == pytest.approx(plain.n_SP.sum(), rel=0.1)


@pytest.mark.parametrize(
    ("losses", "condition", "stage"),
    [
        (dict.fromkeys(GERM_CELLS, 1), "sertoli-only", "unstaged"),
        (dict.fromkeys(["R", "E"], 1), "depleted", "unstaged"),
        (dict.fromkeys(GERM_CELLS, 0.3), "normal", "VI-VII"),
    ],
)
def test_damaged_tubules_stay_in_the_tables_and_mild_ones_are_staged(tmp_path, losses, condition, stage):
    section = simulate_section("dog", SEED + 3, (520, 520), stages=["VI-VII"], losses=losses)
    large = tubules_of(tmp_path, render_he(section, 0.5, SEED + 3).pixels).query("area_um2 > 15000")
    assert len(large) >= 3 and (large.condition == condition).mean() > 0.7, large.condition
    assert (large.stage == stage).mean() > 0.7
    assert table(tmp_path / "study", "stage_frequencies").n_tubules.sum() >= 0.7 * len(large)


@pytest.mark.parametrize(
    ("lost", "stages"), [(["E"], ["I-II", "III-IV"]), (["R"], ["I-II", "V"]), (["R", "E"], None)]
)
@pytest.mark.no_report
def test_tubules_that_lost_a_layer_keep_their_stage_or_get_none(tmp_path, lost, stages):
    section = simulate_section("dog", SEED + 4, (480, 480), stages=stages, losses=dict.fromkeys(lost, 1))
    tubules = tubules_of(tmp_path, render_he(section, 0.5, SEED + 4).pixels).query(
        "area_um2 > 12000 and not excluded"
    )
    assert len(tubules) >= 4 and tubules.needs_review.all()
    true = [
        next(t.stage for t in section.tubules if t.outline.contains(shapely.Point(x / 2, y / 2)))
        for x, y in zip(tubules.x_px, tubules.y_px, strict=True)
    ]
    is_wrong = (tubules.stage != true) & (tubules.stage != "unstaged")
    assert tubules["flags"][~is_wrong].str.contains(f"lost-layer|no-spermatids|missing-{lost[0]}").all()
    # One wrong stage is allowed, and only where the elongated spermatids (E) are lost. Stage V has none of
    # them either, so a III-IV with many SG/PL then looks like a V. The shipped model calls 1 of these 4
    # tubules V. That call must be flagged.
    assert is_wrong.sum() <= (lost == ["E"]) and tubules["flags"][is_wrong].str.contains("low-SG/PL").all()


@pytest.mark.slow
def test_a_tubule_of_two_millimetres_is_one_profile_split_where_its_stage_changes(tmp_path):
    # A stretch of one long tubule, joined to its mirror image again and again, runs on without a seam.
    seed = SEED + 9  # one tubule runs right across this field
    stretches = []
    for stage in ("V", "VI-VII"):
        section = simulate_section("dog", seed, (250, 330), stages=[stage])
        pixels = render_he(section, 0.5, seed).pixels
        stretches += [pixels, pixels[:, ::-1]] * 2
    (across,) = (t.outline for t in section.tubules if t.outline.contains(shapely.Point(125, 165)))
    tubules = tubules_of(tmp_path, np.hstack(stretches))
    _, top, _, bottom = across.intersection(shapely.box(0, 0, 250, 330)).bounds
    parts = tubules[(tubules.y_px * 0.5).between(top, bottom) & (tubules.area_um2 > 100_000)]
    assert parts.sort_values("x_px").stage.tolist() == ["V", "VI-VII"] and parts.profile.nunique() == 1
    assert parts.area_um2.min() == pytest.approx(parts.area_um2.max(), rel=0.2)


@pytest.mark.parametrize("kind", ["vessels", "rete", "epididymis"])
def test_ducts_and_vessels_are_not_counted_as_tubules(tmp_path, kind):
    section = simulate_section("dog", SEED + 5, (560, 560), missing_share=1, ducts=kind)
    outlines = tubules_of(tmp_path, render_he(section, 0.5, SEED + 5).pixels)
    assert outlines.excluded.all()
    if kind == "epididymis":
        assert len(outlines) >= 3 and set(outlines["flags"]) == {"duct-or-vessel"}
        assert "Excluded as ducts" in (tmp_path / "study" / "report.html").read_text(encoding="utf-8")


def test_a_gallery_shows_one_stage_with_one_type_picked_out(tmp_path, dog):
    study = shutil.copytree(dog.study, tmp_path / "study")
    gonadia("gallery", study, "--stage", "vi-vii", "--type", "sp")
    picture = np.asarray(Image.open(study / "overlays" / "galleries" / "VI-VII_SP" / "slide.jpg"), int)
    assert (
        np.abs(picture - colours_for(load_protocol("dog-he").types)["SP"]).sum(axis=2) < 90
    ).mean() > 0.003
    page = (study / "report.html").read_text(encoding="utf-8")
    assert "Stage VI-VII with SP picked out" in page and "not been checked against a pathologist" in page
    assert "choose from I-II" in gonadia("gallery", study, "--stage", "XII", "--type", "SP", status=2).stderr
