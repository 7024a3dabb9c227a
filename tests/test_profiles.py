"""What is measured, flagged, excluded or split without anyone's help."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
import shapely
from conftest import SEED, table, tubules_in

from gonadia.images.array import ArrayImage
from gonadia.models.folder import load_model
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi
from gonadia.testis.analysis import analyse_slide
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling

tubules_of = partial(tubules_in, protocol="mouse-dapi", um_per_px=0.4)


def middle_tubule(mouse):
    tubules = table(mouse.study, "tubules")
    return tubules[~tubules.touches_edge].nlargest(1, "diameter_um").iloc[0]


def nearest(tubules, x, y):
    return tubules.loc[np.hypot(tubules.x_px - x, tubules.y_px - y).idxmin()]


def test_lumen_and_epithelium_match_the_simulated_ones(mouse):
    tubules, checked = table(mouse.study, "tubules").query("not excluded"), 0
    y, x = np.indices(mouse.section.depth.shape)
    for true in mouse.section.tubules:
        inside = shapely.contains_xy(true.outline, x, y)
        lumen = inside & (mouse.section.depth > 1)
        if lumen.sum() > 4000:
            found = nearest(tubules, x[inside].mean() / 0.4, y[inside].mean() / 0.4)
            height = np.median(mouse.section.distance_um[inside & (np.abs(mouse.section.depth - 1) < 0.03)])
            assert found.epithelium_height_um == pytest.approx(height, rel=0.15)
            assert found.lumen_um2 == pytest.approx(lumen.sum(), rel=0.4)
            checked += 1
    assert checked >= 2


def test_sound_tissue_has_no_defect_and_its_slivers_are_excluded(mouse):
    tubules = table(mouse.study, "tubules")
    assert not tubules["flags"].str.contains("torn|folded|blurred|split", na=False).any()
    assert set(tubules["flags"][tubules.excluded]) <= {"cut-off", "grazing"} and tubules.excluded.any()


@pytest.mark.parametrize("defect", ["blurred", "folded", "torn"])
@pytest.mark.no_report
def test_a_damaged_profile_is_flagged_with_the_reason(tmp_path, mouse, defect):
    target, pixels = middle_tubule(mouse), mouse.pixels.astype(np.float32)
    y, x = np.indices(pixels.shape)
    near = np.hypot(x - target.x_px, y - target.y_px) < 0.55 * target.diameter_um / 0.4
    if defect == "blurred":
        pixels[near] = cv2.GaussianBlur(pixels, (0, 0), 5)[near]
    elif defect == "folded":
        pixels += (
            near * (np.abs(y - target.y_px) < 170) * 0.9 * (np.flip(pixels) + np.roll(pixels, 90, axis=1))
        )
    else:
        # Cut out from its neighbours, or the tear would join its lumen to theirs.
        centre = shapely.Point(target.x_px * 0.4, target.y_px * 0.4)
        (outline,) = (tubule.outline for tubule in mouse.section.tubules if tubule.outline.contains(centre))
        gap = (x > target.x_px) & (np.abs(y - target.y_px) < 100)
        pixels[gap | ~shapely.contains_xy(outline, x * 0.4, y * 0.4)] = np.percentile(pixels, 1)
    tubules = tubules_of(tmp_path, pixels.astype(np.uint16))
    found = nearest(tubules, target.x_px, target.y_px)
    assert defect in found["flags"] and (found.excluded or found.needs_review)
    assert tubules["flags"].str.contains(defect).sum() <= 2


@pytest.mark.slow
def test_a_long_profile_of_two_stages_is_split_where_they_meet(tmp_path):
    # A seed fixes the outlines whatever the stages, so two sections can be joined across a long profile.
    seed = SEED + 36  # this one has a profile that runs across the field
    early = simulate_section("mouse", seed, (700, 420), stages=["I-V"])
    long = [t.outline for t in early.tubules if t.outline.bounds[0] < 120 and t.outline.bounds[2] > 580]
    late = simulate_section("mouse", seed, (700, 420), stages=["X-XI"])
    left, right = (render_dapi(section, 0.4, SEED).pixels for section in (early, late))
    gain = np.percentile(left, 95) / np.percentile(right, 95)
    tubules = tubules_of(
        tmp_path, np.hstack([left[:, :875], (right[:, 875:] * gain).clip(0, 255).astype(np.uint8)])
    )
    parts = tubules[shapely.contains_xy(long[0], tubules.x_px * 0.4, tubules.y_px * 0.4)].sort_values("x_px")
    assert parts.stage.tolist() == ["I-V", "X-XI"] and parts.profile.nunique() == 1
    assert parts["flags"].str.contains("split").all()
    assert parts.area_um2.iloc[0] == pytest.approx(
        long[0].intersection(shapely.box(0, 0, 350, 420)).area, rel=0.25
    )


@pytest.mark.parametrize(
    ("stage", "lost", "expected", "flag"),
    [
        ("I-V", ["elSpt-late"], ("I-V", "normal", "RS"), "missing-elSpt-late"),
        ("X-XI", ["Spc-Pach"], ("X-XI", "normal", None), "missing-Spc-Pach"),
        ("I-V", ["RS", "elSpt-late"], (None, "depleted", "Spc-Pach"), "no-spermatids"),
        (
            "I-V",
            ["Spg", "Spc-Pach", "RS", "elSpt-late"],
            ("unstaged", "sertoli-only", "Sert"),
            "no-germ-cells",
        ),
    ],
)
def test_a_knockout_keeps_its_stage_and_reports_its_loss(tmp_path, stage, lost, expected, flag):
    section = simulate_section("mouse", SEED + 1, (520, 520), stages=[stage], losses=dict.fromkeys(lost, 1))
    large = tubules_of(tmp_path, render_dapi(section, 0.4, SEED + 1).pixels).query("area_um2 > 18000")
    assert len(large) >= 2 and large.needs_review.all() and set(large.stage) <= {stage, "unstaged"}
    assert large["flags"].str.contains(flag).mean() > 0.7
    for column, value in zip(["stage", "condition", "most_advanced"], expected, strict=True):
        assert value is None or (large[column] == value).mean() > 0.7, large[column]


def test_stage_xii_needs_meiotic_figures_or_secondary_spermatocytes(mouse):
    model = load_model("mouse-dapi")
    always_xii = replace(model, classifier=model.classifier.model_copy(update={"bias": [0, 0, 0, 0, 99]}))
    analysis = analyse_slide(
        ArrayImage(mouse.pixels, 0.4), always_xii, load_protocol("mouse-dapi"), Tiling(2)
    )
    with_signs = set(analysis.cells.tubule[analysis.cells.raw_type.isin(["m2m", "Spc-sec"])])
    staged = {number: call for number, call in enumerate(analysis.calls, 1) if call.probabilities}
    overruled = [call for number, call in staged.items() if number not in with_signs and call.stage != "XII"]
    assert overruled and all(call.stage == "I-V" and "no-meiosis" in call.flags for call in overruled)
    assert all(call.stage == "XII" for number, call in staged.items() if number in with_signs)
