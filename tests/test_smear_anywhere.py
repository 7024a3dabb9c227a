"""Unstained smears, coarse pictures, and the fitted gates."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from accuracy_page import stated_figures
from conftest import SEED, gonadia, table
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gonadia.images.array import ArrayImage
from gonadia.images.files import read_rgb
from gonadia.models.folder import load_model
from gonadia.recipes import datasets
from gonadia.recipes.smear_copies import Camera
from gonadia.simulate.lavage import simulate_lavage
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.analysis import analyse_photo
from gonadia.smear.call import call_field
from gonadia.smear.cells import find_cells
from gonadia.smear.photo import Photo
from gonadia.smear.stage import STAGES, stage_probabilities
from gonadia.smear.stager import stager_of

pytestmark = pytest.mark.no_report
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def model():
    return load_model("smear")


def test_unstained_smears_get_a_stage_with_the_same_evidence(tmp_path):
    drawn = {stage: simulate_lavage(stage, SEED, 576, 448, covered=0.4) for stage in STAGES}
    for stage, smear in drawn.items():
        Image.fromarray(smear.pixels).save(tmp_path / f"{stage}.png")
    gonadia("smear", tmp_path, "--out", tmp_path / "study")
    smears = table(tmp_path / "study", "smears").set_index("file")
    for stage, cells in zip(STAGES, ["leukocytes", "nucleated", "cornified"], strict=True):
        row = smears.loc[f"{stage}.png"]
        assert row.stage == stage and smears[f"pct_{cells}"].idxmax() == f"{stage}.png"
        assert (tmp_path / "study" / "overlays" / f"{stage}.heat.jpg").exists()
    assert smears.leukocytes["diestrus.png"] == pytest.approx(len(drawn["diestrus"].cells), rel=0.3)


@pytest.mark.parametrize("simulate", [simulate_smear, simulate_lavage])
def test_a_carpet_of_leukocytes_is_diestrus(model, simulate):
    pixels = simulate("diestrus", SEED + 1, 384, 320, covered=1.5).pixels
    assert analyse_photo(ArrayImage(pixels), model).call.stage == "diestrus"


@pytest.mark.parametrize("stage", ["proestrus", "estrus"])
def test_a_coarse_picture_does_not_fall_to_diestrus(model, stage):
    pixels = simulate_smear(stage, SEED + 1, 768, 576).pixels
    coarse, too_coarse = (analyse_photo(ArrayImage(Camera(w).copy(pixels)), model).call for w in (260, 120))
    assert coarse.stage == stage
    assert too_coarse.stage == stage or too_coarse.flags


@pytest.mark.parametrize("blur_px", [3, 6])
def test_soft_epithelial_cells_do_not_pass_for_a_sure_diestrus(model, blur_px):
    pixels = Camera(blur_px=blur_px).copy(simulate_smear("proestrus", SEED).pixels)
    call = analyse_photo(ArrayImage(pixels), model).call
    assert call.stage == "proestrus" or call.flags


def test_the_same_cells_count_for_less_when_they_are_soft(model):
    stager, photo = stager_of(model), Photo(simulate_smear("estrus", SEED + 1, 512, 384).pixels, 1)
    field = find_cells(photo, model.networks["cells"])
    blurs = (0, stager.gates.soft_focus + 0.001, stager.gates.blurred + 0.001)
    sharp, soft, blurred = (call_field(replace(field, defocus=blur), stager) for blur in blurs)
    assert sharp.probabilities["estrus"] > soft.probabilities["estrus"] > 1 / 3
    assert "soft-focus" in soft.flags and (blurred.stage, blurred.flags) == ("unscorable", ["blurred"])


def test_a_real_proestrus_keeps_its_stage_at_640_px(data, model):
    pixels = Camera(640).copy(read_rgb(data / "smear" / "secreit" / "images" / "18ad04af6b.jpg"))
    call = analyse_photo(ArrayImage(pixels), model).call
    assert call.stage == "proestrus" or call.flags


def test_a_thumbnail_of_a_whole_field_is_always_flagged(data, model):
    """At this size epithelial cells pass for leukocytes, and the network does not always notice."""
    for path in sorted(data.glob("smear/secreit/images/*"))[::6]:
        assert analyse_photo(ArrayImage(Camera(270).copy(read_rgb(path))), model).call.flags, path.name


def test_the_network_learns_from_no_slide_or_mouse_that_is_kept_back(data):
    staged, unstaged = datasets.staged_by_people(data), datasets.lavage_training_rows(data)
    squares = pd.read_csv(ROOT / "src" / "gonadia" / "recipes" / "smear_crops.csv")
    pictures = pd.concat([datasets.smear_labels(data), datasets.lavage_labels(data)]).set_index("file")
    files = [*staged.file[staged.for_network], *unstaged.file[unstaged.for_network], *squares.file]
    learned = {*pictures.split_group[files], *datasets.smear_training_rows(data).split_group}
    kept_back = {*staged.split_group[~staged.for_network], *datasets.SERIES_KEPT_BACK}
    assert len(learned) > 50 and len(kept_back) > 15 and not learned & kept_back


@pytest.fixture(scope="module")
def field_of(model):
    """Make a field from the scores of its leukocytes, and its numbers of cornified and nucleated cells."""
    glass = find_cells(Photo(np.full((64, 64, 3), 200, np.uint8), 1), model.networks["cells"])

    def field(scores, cornified, nucleated, **others):
        counts = np.array([len(scores), cornified, nucleated])
        return replace(
            glass,
            kinds=np.repeat(np.eye(3), counts, axis=0),
            scores=np.append(scores, [0.7] * (cornified + nucleated)),
            cover_maps=(counts * [2.6, 20, 13])[:, None, None],
            **others,
        )

    return field


@given(cornified=st.integers(0, 400), nucleated=st.integers(20, 400), ratio=st.floats(0.5, 20))
def test_a_lavage_with_a_third_leukocytes_is_neither_proestrus_nor_estrus(
    model, field_of, cornified, nucleated, ratio
):
    field = field_of([0.7] * round(ratio * (cornified + nucleated)), cornified, nucleated, unstained=1)
    probabilities = stage_probabilities(field, stager_of(model))[0]
    assert max(probabilities, key=probabilities.get) in ("diestrus", "metestrus")


@given(cells=st.tuples(*[st.integers(3, 400)] * 3), defocus=st.floats(0, 0.07))
def test_a_blur_lowers_the_confidence_and_changes_no_stage(model, field_of, cells, defocus):
    fields = (field_of([0.7] * cells[0], *cells[1:], unstained=1, defocus=blur) for blur in (0, defocus))
    sharp, soft = (call_field(replace(field, picture_px=10**6), stager_of(model)) for field in fields)
    assert soft.stage == sharp.stage != "unscorable"
    assert soft.probabilities[soft.stage] <= sharp.probabilities[sharp.stage] + 1e-9


@given(
    cells=st.tuples(*[st.integers(0, 400)] * 3),
    more=st.integers(1, 700),
    score=st.floats(0.47, 1),
    unstained=st.floats(0, 1),
    defocus=st.floats(0, 0.07),
)
def test_more_leukocytes_never_move_a_call_toward_proestrus_or_estrus(
    model, field_of, cells, more, score, unstained, defocus
):
    def probabilities(added):
        field = field_of([score] * added + [0.7] * cells[0], *cells[1:], unstained=unstained, defocus=defocus)
        return stage_probabilities(field, stager_of(model))[0]

    before, after = probabilities(0), probabilities(more)
    assert all(after[stage] <= before[stage] + 1e-9 for stage in ("proestrus", "estrus"))
    assert after["estrus"] / after["proestrus"] == pytest.approx(before["estrus"] / before["proestrus"])


@pytest.mark.parametrize("simulate", [simulate_smear, simulate_lavage])
def test_metestrus_is_a_class_of_the_model(model, simulate):
    pixels = simulate("metestrus", SEED + 2, 576, 448, covered=0.4).pixels
    assert "metestrus" in stager_of(model).classes
    assert [analyse_photo(ArrayImage(pixels), model, n).call.stage for n in (3, 4)] == [
        "diestrus",
        "metestrus",
    ]


def test_the_docs_state_the_cards_figures_and_the_gates(model):
    stated = stated_figures()
    for test in model.card.tests:
        assert f"{stated[test.data, test.measure]:.3f}" == f"{test.value:.3f}", test
    manual = (ROOT / "docs" / "reference" / "flags.md").read_text(encoding="utf-8")
    assert all(f" {gate:g}" in manual for gate in stager_of(model).gates.model_dump().values())
    folds = json.loads((ROOT / "benchmarks" / "folds" / "smear-stagers.json").read_bytes())
    assert folds["sha256"] == model.card.sha256
