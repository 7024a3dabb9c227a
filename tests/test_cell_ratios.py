"""Cells per 100 um of membrane and per Sertoli cell, and the animals that have no value."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from conftest import gonadia, table
from reviewing import reviewed_tubules

from gonadia import api
from gonadia.corrections.reshaping import merge, split
from gonadia.corrections.steps import record
from gonadia.study.store import open_study

pytestmark = pytest.mark.no_report
RATIOS = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "germ_cell_ratios.py"))


@pytest.fixture
def study(upgraded):
    """Its calls are stored, so they are the same whichever networks are shipped."""
    return upgraded


def tubules(study, file):
    with open_study(study) as opened:
        (slide,) = [slide for slide in opened.slides() if slide.file == file]
        return {call.tubule: call for call in reviewed_tubules(opened, slide)}


def rows_of(study, file):
    return table(study, "tubules").query("file == @file").set_index("tubule")


def rows_after(study, file, change):
    """The slide's rows in the table of tubules, after `change(step, state)`."""
    with open_study(study) as opened, record(opened, who="Ann") as step:
        change(step, step.slide(next(slide for slide in opened.slides() if slide.file == file)))
    return api.report(study).tables["tubules"].query("file == @file").set_index("tubule")


def test_a_membrane_is_the_outline_without_the_edge_of_the_image(slide):
    calls, rows = tubules(slide.study, "slide.tif"), table(slide.study, "tubules")
    rows = rows[~rows.excluded & ~rows["flags"].str.contains("split", na=False)]
    within = shapely.box(0, 0, *slide.pixels.shape[1::-1]).buffer(-3 / slide.um_per_px)
    inner_um = [calls[n].outline.exterior.intersection(within).length * slide.um_per_px for n in rows.tubule]
    assert rows.touches_edge.any() and rows.membrane_um.tolist() == pytest.approx(inner_um, rel=0.05)


@pytest.mark.parametrize(("file", "number"), [("eyepiece.tif", 2), ("unfamiliar.tif", 1), ("mouse.tif", 1)])
def test_a_cut_across_a_tubule_is_no_membrane_and_a_merge_mends_it(study, file, number):
    """A whole tubule, one at the image's edge, and a part of a long profile."""
    before, call = rows_of(study, file), tubules(study, file)[number]
    line = [(call.x_px, -10), (call.x_px, 5000)]
    parts = rows_after(study, file, lambda step, state: split(step, state, number, line))
    assert len(parts) == len(before) + 1
    assert parts.membrane_um.sum() == pytest.approx(before.membrane_um.sum(), abs=20)
    assert parts.diameter_um[number] == pytest.approx(before.diameter_um[number], rel=0.2)
    merged = rows_after(study, file, lambda step, state: merge(step, state, number, parts.index.max()))
    assert merged.membrane_um.sum() == pytest.approx(before.membrane_um.sum(), abs=20)


def test_the_merged_parts_of_a_long_profile_have_a_membrane_all_round_but_for_the_edge(study):
    merged = rows_after(study, "mouse.tif", lambda step, state: merge(step, state, 1, 2))
    (call,) = tubules(study, "mouse.tif").values()
    within_px = call.outline.exterior.intersection(shapely.box(0, 0, 1250, 1015).buffer(-3.75 / 0.4)).length
    assert merged.membrane_um.item() == pytest.approx(0.4 * within_px, rel=0.01)


def test_a_line_between_two_tubules_that_the_model_took_for_one_is_a_membrane(study):
    before, calls = rows_of(study, "unfamiliar.tif"), tubules(study, "unfamiliar.tif")
    both = shapely.union_all([call.outline.buffer(40) for call in calls.values()]).buffer(-40)
    with open_study(study) as opened:
        number = next(slide.id for slide in opened.slides() if slide.file == "unfamiliar.tif")
        opened.db.execute("DELETE FROM tubules WHERE input = ? AND tubule = 2", (number,))
        membrane = both.exterior.intersection(shapely.box(8, 8, 592, 552))
        opened.db.execute(
            "UPDATE tubules SET outline = ?, membrane = ? WHERE input = ?", (both.wkb, membrane.wkb, number)
        )

    def redraw(step, state):
        step.redraw(state.entry, "tubule", 1, calls[1].outline)

    after = rows_after(study, "unfamiliar.tif", redraw)
    assert after.membrane_um[1] == pytest.approx(before.membrane_um[1], rel=0.05)


def test_a_drawn_outline_is_membrane_but_for_the_frame_and_the_rim_of_an_eyepiece(study):
    call = tubules(study, "eyepiece.tif")[2]
    with open_study(study) as opened:  # as if the eyepiece's rim ran along the tubule's left third
        lit = shapely.box(call.x_px - 80, 0, 5000, 5000)
        membrane = call.outline.exterior.intersection(lit)
        opened.db.execute(
            "UPDATE tubules SET membrane = ?, touches_edge = 1 WHERE outline = ?",
            (membrane.wkb, call.outline.wkb),
        )

    def draw(step, state):
        step.redraw(state.entry, "tubule", 2, call.outline.buffer(-2))
        step.redraw(state.entry, "tubule", 1, state.tubules.outline(1).buffer(-2))
        step.add(state.entry, "tubule", shapely.box(-50, -50, 60, 40))

    rows = rows_after(study, "eyepiece.tif", draw)
    lit_um = 0.5 * call.outline.buffer(-2).exterior.intersection(lit).length
    assert rows.membrane_um[2] == pytest.approx(lit_um, abs=10)  # about 4 um at each end of the rim
    assert rows.membrane_um.iloc[-1] == pytest.approx(0.5 * (60 + 40), abs=1)
    assert np.isnan(rows.membrane_um[1])  # it was not known before, and a new outline does not tell
    rows = rows_after(
        study, "eyepiece.tif", lambda step, state: step.redraw(state.entry, "tubule", 2, call.outline)
    )
    assert rows.touches_edge[2]


@pytest.mark.report
def test_the_default_endpoints_are_per_membrane_and_an_animal_without_one_is_named(study):
    output = gonadia("report", study, "--primary", "").stdout
    rows = table(study, "comparisons").query("primary and measure.str.startswith('per_')")
    assert set(rows.measure) == {"per_100um"} and rows.query("key").endpoint.tolist() == [
        "dog-he V SG/PL per_100um"
    ]
    named = "No value for Tubule diameter: m1 (no tubule clear of the image's edge)."
    page = (study / "report.html").read_text(encoding="utf-8").replace("&#39;", "'")
    assert named in output and named in page
    values, missing = table(study, "animal_values"), table(study, "missing_values")
    endpoints = set(values.endpoint[values.endpoint.str.startswith("mouse-dapi")])
    for endpoint in endpoints:
        animals = [animal for own in (values, missing) for animal in own.animal[own.endpoint == endpoint]]
        assert sorted(animals) == ["m1", "m2"]
    assert "mouse-dapi RS per_mm2" in endpoints
    gonadia("report", study, "--primary", "RS per 100 um of membrane")
    chosen = table(study, "comparisons").query("primary and protocol == 'mouse-dapi'")
    assert chosen.endpoint.tolist() == ["mouse-dapi RS per_100um"]


def test_the_sertoli_ratio_can_be_named_and_is_given_only_from_enough_nuclei(study):
    names = "--primary", "mouse-dapi I-V RS per_sertoli", "--primary", "mouse-dapi Spc-Pach per_sertoli"
    output, rows = gonadia("report", study, *names).stdout, table(study, "tubules").query("animal == 'm1'")
    assert rows.n_Sert.tolist() == [23, 23]
    assert "No value for RS in stage I-V per Sertoli cell: m1 (fewer than 30 Sertoli nuclei" in output
    primary = table(study, "comparisons").query("primary and protocol == 'mouse-dapi'")
    assert primary.endpoint.tolist() == ["mouse-dapi Spc-Pach per_sertoli"]
    assert primary.control_mean.item() == pytest.approx(rows["n_Spc-Pach"].sum() / 46, rel=1e-5)


def test_cells_per_membrane_show_a_loss_in_narrowed_tubules_that_cells_per_area_hide(data):
    narrowed = replace(RATIOS["FIELDS"], loss=0.4, diameter=0.8, stages=tuple(RATIOS["STAGES"]))
    per_100um, per_mm2, per_sertoli, _ = (
        share for share, _ in RATIOS["results"](narrowed, data, 100).values()
    )
    assert per_100um > per_sertoli > 0.3 > per_mm2
    assert RATIOS["results"](RATIOS["FIELDS"], data, 300)["Per 100 um"][0] <= 0.08


def test_a_loss_is_found_in_twenty_tubules_though_some_are_at_stages_without_those_cells(data):
    assert RATIOS["results"](replace(RATIOS["FIELDS"], loss=0.4), data, 100)["Per 100 um"][0] >= 0.85
