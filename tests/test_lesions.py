"""Lesions and knockouts in simulated sections, through the real networks."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
from conftest import SEED

import gonadia
from gonadia.analysis.candidates import candidate_tubules
from gonadia.models.folder import STAGE, as_json, load_model, save_model
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi
from gonadia.testis.protocol import load_protocol
from gonadia.testis.staging import ALL_SPERMATIDS, most_advanced

MOUSE = load_protocol("mouse-dapi")
SIDE_UM = 420


def counted(section, model=None):
    pixels = render_dapi(section, 0.4, SEED).pixels
    tubules = gonadia.analyse_testis(pixels, "mouse-dapi", um_per_px=0.4, model=model, workers=1).tubules
    return tubules[~tubules.excluded & (tubules.area_um2 > 12_000)].fillna({"flags": ""})


def with_nuclei(section, look, points):
    x_um, y_um = shapely.get_coordinates(points).T
    added = {"look": look, "type": section.anatomy.looks[look].type, "x_um": x_um, "y_um": y_um}
    added |= {"angle": np.arange(len(x_um)), "size": 1.0, "gain": 1.0, "focus": 0, "tubule": 0}
    return replace(section, nuclei=pd.concat([section.nuclei, pd.DataFrame(added)], ignore_index=True))


def first_of(kind, tubules):
    found = candidate_tubules(tubules, {"mouse-dapi": MOUSE, "dog-he": load_protocol("dog-he")}, None, 0)
    return tubules.set_index("tubule").loc[found.tubule[found.kind == kind].iloc[0]]


def test_heads_at_the_base_and_cells_in_the_lumen_are_found_in_their_tubule():
    section = simulate_section("mouse", SEED + 1, (520, 520), stages=["X-XI"])
    outline = max(
        (own.outline for own in section.tubules), key=lambda own: (own & shapely.box(0, 0, 520, 520)).area
    )
    base = outline.buffer(-10).exterior.intersection(shapely.box(5, 5, 515, 515))
    heads = shapely.line_interpolate_point(base, np.linspace(0.02, 0.98, 20), normalized=True)
    middle = np.array(shapely.maximum_inscribed_circle(outline).coords[0])
    sloughed = shapely.points(middle + 10 * (np.mgrid[-1:2, -1:2].reshape(2, -1).T))
    tubules = counted(with_nuclei(with_nuclei(section, "condensed", heads), "round", sloughed))
    is_planted = shapely.contains_xy(outline, 0.4 * tubules.x_px, 0.4 * tubules.y_px)
    assert len(tubules) >= 4 and set(tubules.stage) == {"X-XI"}
    assert tubules["flags"].str.contains("retained-heads").tolist() == is_planted.tolist()
    for kind in ("retained-heads", "cells-in-lumen"):
        assert [first_of(kind, tubules).name] == tubules.tubule[is_planted].tolist()
    assert tubules.vacuoles_um2.isna().all()  # DAPI does not show the cytoplasm


def test_vacuoles_are_measured_and_the_lumen_is_not_one(dog):
    frame = shapely.box(0, 0, *(dog.um_per_px * side for side in dog.pixels.shape[1::-1]))
    outline = max((own.outline & frame for own in dog.section.tubules), key=shapely.area)
    pixels, glass = dog.pixels.copy(), np.percentile(dog.pixels, 99.5, axis=(0, 1)).tolist()
    for place in shapely.line_interpolate_point(outline.buffer(-24).exterior, [0, 0.3, 0.6], normalized=True):
        centre = round(place.x / dog.um_per_px), round(place.y / dog.um_per_px)
        cv2.circle(pixels, centre, round(10 / dog.um_per_px), glass, -1)
    tubules = gonadia.analyse_testis(pixels, "dog-he", um_per_px=dog.um_per_px, workers=1).tubules
    first = first_of("vacuoles", tubules)
    assert shapely.contains_xy(outline, dog.um_per_px * first.x_px, dog.um_per_px * first.y_px)
    assert first.vacuoles_um2 == pytest.approx(3 * np.pi * 10**2, rel=0.25)
    assert tubules.vacuoles_um2.median() == 0 and tubules.lumen_um2.median() > 1000


def knockout(stage, lost=MOUSE.spermatids):
    return simulate_section("mouse", SEED + 1, (SIDE_UM,) * 2, stages=[stage], losses=dict.fromkeys(lost, 1))


def test_meiotic_figures_give_the_stage_of_a_tubule_without_spermatids():
    tubules = counted(knockout("XII"))
    assert len(tubules) >= 3 and set(tubules.stage) == {"XII"} and set(tubules.condition) == {"depleted"}
    assert tubules["flags"].str.contains("no-spermatids").all()


def test_a_classifier_that_never_learned_such_tubules_gives_them_no_stage(tmp_path):
    model = load_model("mouse-dapi")
    losses = {name: own for name, own in model.classifier.losses.items() if name != ALL_SPERMATIDS}
    save_model(
        tmp_path,
        model.card,
        model.files | {STAGE: as_json(model.classifier.model_copy(update={"losses": losses}))},
    )
    assert set(counted(knockout("XII"), tmp_path).stage) == {"unstaged"}


def test_two_generations_of_spermatocytes_narrow_the_stage_down_and_one_does_not():
    two = counted(knockout("X-XI"))
    assert len(two) >= 3 and set(two.stage) <= {"X-XI", "unstaged"}
    assert ((two.stage == "X-XI") | two["flags"].str.contains("IX-or-X-XI")).mean() >= 0.5
    one = counted(knockout("X-XI", [*MOUSE.spermatids, "Spc-Pach"]))
    assert len(one) >= 3 and set(one.stage) == {"unstaged"} and not one["flags"].str.contains("-or-").any()


def test_a_few_false_heads_are_not_where_an_arrested_tubule_has_got_to():
    protocol = load_protocol("mouse-he")
    counts = dict.fromkeys(protocol.types, 0) | {"SP": 60, "SG/PL": 20}
    assert [most_advanced(counts | {"E": n}, protocol) for n in (5, 20)] == ["SP", "E"]
