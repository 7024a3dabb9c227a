"""Tissue that could hide a finding, or make a false one: arrested divisions, losses, folds, poor fixation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import SEED, gonadia, save_slide, table, tubules_in

from gonadia import api
from gonadia.corrections.steps import record
from gonadia.recipes.lab_pictures import lab_pictures
from gonadia.recipes.real_regions import SERTOLI_ONLY
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi, render_he
from gonadia.study.store import open_study
from gonadia.testis.markers import choose_threshold

pytestmark = pytest.mark.no_report


def test_many_meiotic_figures_keep_their_type_outside_their_stage_and_after_a_review(tmp_path):
    section = simulate_section("mouse", SEED + 5, (400, 400), stages=["I-V"])
    nuclei = section.nuclei
    is_arrested = (nuclei["type"] == "RS") & (nuclei.index % 3 == 0)
    section = replace(section, nuclei=nuclei.assign(look=nuclei.look.mask(is_arrested, "metaphase")))
    tubules = tubules_in(tmp_path, render_dapi(section, 0.4, SEED).pixels, "mouse-dapi", 0.4)
    cells = pd.read_parquet(tmp_path / "study" / "tables" / "cells")
    figures = cells[cells.raw_type == "m2m"].groupby("tubule").size()
    many = tubules[(tubules.stage == "I-V") & (tubules.tubule.map(figures) >= 20)]
    assert len(many) >= 2 and many.n_m2m.tolist() == figures[many.tubule].tolist()
    assert many["flags"].str.contains("extra-m2m").all() and many.needs_review.all()
    with open_study(tmp_path / "study") as study, record(study, who="Ann") as step:
        step.set(study.slides()[0], "tubule", int(many.tubule.iloc[0]), "stage", "VI-VIII")
    assert api.report(tmp_path / "study").tables["tubules"].n_m2m.sum() == tubules.n_m2m.sum()


@pytest.mark.slow
def test_the_dogs_key_endpoint_shows_a_severe_loss_at_its_size(tmp_path):
    section = simulate_section("dog", SEED + 6, (520, 520), stages=["V"])
    lost = section.nuclei[section.nuclei["type"] == "SG/PL"].sample(frac=0.9, random_state=0).index
    for name, nuclei in (("control", section.nuclei), ("dosed", section.nuclei.drop(lost))):
        pixels = render_he(replace(section, nuclei=nuclei.reset_index(drop=True)), 0.5, SEED).pixels
        save_slide(tmp_path / f"{name}.tif", pixels, 0.5)
    sheet, study = tmp_path / "s.csv", tmp_path / "study"
    sheet.write_text("file,animal,group\ncontrol.tif,a,control\ndosed.tif,b,dosed\n")
    gonadia("testis", tmp_path, "--protocol", "dog-he", "--sheet", sheet, "--out", study)
    gonadia("report", study, "--control", "control")
    (percent,) = table(study, "comparisons").query("key").pct_of_control
    assert 5 < percent < 20  # a tenth is left, and a few other nuclei pass for SG/PL


def test_a_fold_over_a_third_of_the_image_is_found(tmp_path, mouse):
    pixels, width = mouse.pixels.astype(np.uint16), mouse.pixels.shape[1] // 3
    pixels[:, :width] += np.flip(mouse.pixels)[:, :width]
    tubules = tubules_in(tmp_path, pixels, "mouse-dapi", 0.4)
    tubules = tubules[~tubules["flags"].str.contains("cut-off|grazing")]
    within, beyond = tubules[tubules.x_px < 0.8 * width], tubules[tubules.x_px > 1.5 * width]
    assert len(within) >= 2 and within["flags"].str.contains("folded").all() and within.excluded.all()
    assert len(beyond) >= 2 and not beyond["flags"].str.contains("folded").any()


def test_a_background_that_was_cut_off_to_black_makes_no_folds(tmp_path, mouse):
    black = int(np.median(mouse.pixels))
    tubules = tubules_in(tmp_path, mouse.pixels.clip(black) - black, "mouse-dapi", 0.4)
    assert (~tubules.excluded).sum() >= 8 and not tubules["flags"].str.contains("folded").any()


@pytest.mark.slow
def test_real_sertoli_only_tubules_with_dark_cytoplasm_are_no_folds(data, tmp_path):
    (picture,) = (own for own in lab_pictures(data, "train").values() if own.path.stem == SERTOLI_ONLY)
    result = api.testis(picture.path, tmp_path, protocol="rat-he", um_per_px=picture.um_per_px)
    assert not result.tables["tubules"]["flags"].str.contains("folded", na=False).any()


@pytest.mark.parametrize(
    ("file", "doubts"), [("fyp_pas_43x_c.png", ["unfamiliar-nuclei"]), ("anas_field.png", [])]
)
def test_a_real_poorly_fixed_testis_is_held_back_and_a_sound_one_is_not(data, tmp_path, file, doubts):
    picture = lab_pictures(data, "train")[file]
    gonadia(
        "testis", picture.path, "--protocol", "rat-he", "--um-per-px", picture.um_per_px, "--out", tmp_path
    )
    assert list(table(tmp_path, "tubules").get("held_back", [])[:1]) == doubts


@pytest.mark.parametrize("spread", [0.2, 0.6])
def test_a_few_specks_on_an_even_or_gradual_signal_set_no_threshold(spread):
    """They look like a very rare marker, but a threshold would call the stained cells negative."""
    means = 400 * np.random.default_rng(0).lognormal(0, spread, 50_000)
    means[:10] += 8000
    assert choose_threshold(means, 3) is None
