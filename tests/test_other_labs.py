"""The same tissue gets the same answer from any lab's picture, and other tissue is reported as such."""

import cv2
import numpy as np
import pytest
import shapely
from conftest import SEED, gonadia, save_slide, table
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gonadia import api
from gonadia.images.sources import content_hash
from gonadia.models.folder import load_model
from gonadia.recipes.lab_pictures import lab_pictures
from gonadia.simulate.anatomy import load_anatomy
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi, render_he
from gonadia.testis.contrast import BrightField, outshining
from gonadia.testis.field import lit_field
from gonadia.testis.protocol import load_protocol, protocol_names

SCHEME = """species = "rat"
stain = "PAS"
fluorescent = false
scheme = "two"
{}
[stages]
A = ["SP"]
B = ["R"]
"""


def analysed(folder, pixels, protocol, um_per_px):
    path = save_slide(folder / "a.tif", pixels, um_per_px)
    output = gonadia("testis", path, "--protocol", protocol, "--out", folder / "study").stdout
    return table(folder / "study", "tubules").fillna({"flags": ""}), " ".join(output.split())


def whole_tubules_agree(first, second, zoom=1):
    """The tubules of `second` that are clear of its edge have the stage and the cells that they had."""
    whole = second[~second.touches_edge & ~second.excluded]
    nearest = [
        np.hypot(first.x_px - x * zoom, first.y_px - y * zoom).idxmin()
        for x, y in zip(whole.x_px, whole.y_px, strict=True)
    ]
    before, after = (own.filter(regex="^n_(?!other)").sum() for own in (first.loc[nearest], whole))
    common = before >= 0.1 * before.sum()
    assert len(whole) and first.stage[nearest].tolist() == whole.stage.tolist()
    assert after[common].tolist() == pytest.approx(before[common].tolist(), rel=0.12)


@pytest.mark.parametrize("surround", [(0, 0, 0), (25, 45, 120)])
@pytest.mark.no_report
def test_the_surround_of_an_eyepiece_is_no_part_of_the_picture(tmp_path, dog, surround):
    pixels = np.pad(dog.pixels, ((0, 900), (0, 300), (0, 0)))
    y, x = np.indices(pixels.shape[:2])
    pixels[np.hypot(x - 640, y - 520) > 515] = surround
    tubules, output = analysed(tmp_path, pixels, "dog-he", 0.5)
    whole_tubules_agree(table(dog.study, "tubules"), tubules)
    assert tubules.touches_edge.sum() >= 4 and np.hypot(tubules.x_px - 640, tubules.y_px - 520).max() < 515
    assert "Warning" not in output and "depleted" not in set(tubules.condition)


@given(st.integers(60, 140), st.integers(-30, 30), st.integers(0, 35), st.integers(0, 9))
def test_a_lit_field_lies_just_within_its_circle(radius, shift, darkness, seed):
    y, x = np.indices((300, 340))
    pixels = np.random.default_rng(seed).uniform([150, 90, 140], [245, 235, 240], (300, 340, 3))
    pixels[np.hypot(x - 170 - shift, y - 150) > radius] = darkness
    field, circle = lit_field(pixels), shapely.Point(170.5 + shift, 150.5).buffer(radius)
    assert circle.buffer(0.5).contains(field) and field.area > 0.85 * circle.area


def test_every_section_of_a_slide_with_black_gaps_is_kept():
    pixels = np.zeros((300, 400, 3))
    pixels[20:150, 10:170] = pixels[170:280, 260:390] = (230, 190, 220)
    assert shapely.contains_xy(lit_field(pixels), [90, 320, 220], [90, 220, 160]).tolist() == [
        True,
        True,
        False,
    ]


def test_a_grey_fluorescent_section_is_not_taken_for_a_lit_field(tmp_path, mouse):
    path = save_slide(tmp_path / "a.tif", np.dstack([np.pad(mouse.pixels[::4, ::4], 150)] * 3), 1.6)
    assert (
        "--protocol mouse-dapi"
        in gonadia("testis", path, "--protocol", "rat-he", "--out", tmp_path / "s", status=1).stderr
    )


@pytest.mark.no_report
def test_a_bar_burned_in_above_the_cameras_range_changes_nothing(tmp_path, mouse):
    pixels = mouse.pixels.astype(np.uint16) * 16
    pixels[-40:-16, -330:-20] = 65535
    label = cv2.putText(
        np.zeros_like(mouse.pixels), "100 um", (pixels.shape[1] - 260, len(pixels) - 55), 0, 1.5, 255, 4
    )
    pixels[label > 127] = 65535
    whole_tubules_agree(table(mouse.study, "tubules"), analysed(tmp_path, pixels, "mouse-dapi", 0.4)[0])


@pytest.mark.parametrize("fault", ["haze", "few photons"])
@pytest.mark.no_report
def test_dapi_keeps_its_counts(tmp_path, mouse, fault):
    light = mouse.pixels.astype(np.float32)
    pixels = (
        light + cv2.GaussianBlur(light, (0, 0), 25)
        if fault == "haze"
        else np.random.default_rng(0).poisson(light / 3)
    )
    whole_tubules_agree(
        table(mouse.study, "tubules"), analysed(tmp_path, pixels.astype(np.uint16), "mouse-dapi", 0.4)[0]
    )


@pytest.mark.no_report
def test_a_compressed_and_coarser_scan_keeps_its_counts(tmp_path, dog):
    Image.fromarray(dog.pixels).resize((1067, 867), Image.Resampling.BOX).save(tmp_path / "a.jpg", quality=75)
    study = api.testis(tmp_path / "a.jpg", tmp_path / "study", protocol="dog-he", um_per_px=0.6)
    whole_tubules_agree(table(dog.study, "tubules"), study.tables["tubules"], zoom=1.2)


def test_a_lone_fluorescent_tubule_is_not_taken_for_glare(mouse):
    y, x = np.indices((208, 256))
    lone = np.where(
        np.hypot(x - 120, y - 96) < 30, cv2.resize(mouse.pixels, (256, 208), interpolation=cv2.INTER_AREA), 2
    )
    assert not outshining(lone[..., None].astype(np.float32)).any()


@pytest.mark.parametrize("species", ["mouse", "rat"])
@pytest.mark.slow
def test_rodents_get_their_own_stages(tmp_path, species):
    section = simulate_section(load_anatomy(species).in_bright_field(), SEED, (720, 620))
    tubules, _ = analysed(tmp_path, render_he(section, 0.5, SEED).pixels, f"{species}-he", 0.5)
    large = tubules[tubules.area_um2 > 22_000]
    true = [
        next(own.stage for own in section.tubules if own.outline.contains(shapely.Point(x / 2, y / 2)))
        for x, y in zip(large.x_px, large.y_px, strict=True)
    ]
    assert len(set(true)) >= 3 and (large.stage != true).sum() <= 1
    assert load_protocol(f"{species}-he").scheme in (tmp_path / "study" / "report.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.no_report
def test_shrunken_nuclei_do_not_pass_for_sperm_heads(tmp_path):
    section = simulate_section(load_anatomy("rat").pyknotic(0.8), SEED, (480, 480), stages=["I-VI"])
    tubules, _ = analysed(tmp_path, render_he(section, 0.5, SEED).pixels, "rat-he", 0.5)
    true = section.nuclei.query("0 <= x_um < 480 and 0 <= y_um < 480").type.value_counts()
    assert [tubules.n_SP.sum(), tubules.n_R.sum()] == pytest.approx([true.SP, true.R], rel=0.3)


@pytest.mark.no_report
def test_a_poorly_fixed_real_tubule_has_spermatocytes(data, tmp_path):
    path = data / "he/labs/fyp_pas_43x_b.png"
    tubules = api.testis(path, tmp_path, protocol="rat-he", um_per_px=0.54).tables["tubules"]
    assert tubules.n_SP.sum() > 0.1 * tubules[["n_SP", "n_R", "n_E"]].to_numpy().sum()


def test_the_epididymis_is_excluded_in_dapi_too(tmp_path):
    section = simulate_section("mouse", SEED, (560, 560), missing_share=1, ducts="epididymis")
    outlines, _ = analysed(tmp_path, render_dapi(section, 0.5, SEED).pixels, "mouse-dapi", 0.5)
    assert len(outlines) >= 3 and set(outlines["flags"]) == {"duct-or-vessel"}


def test_tissue_without_outlines_is_reported(tmp_path, dog):
    # Shuffled squares of 10 um have the colours of the testis, and none of its tubules.
    squares = dog.pixels.reshape(52, 20, 64, 20, 3).swapaxes(1, 2).reshape(-1, 20, 20, 3)
    shuffled = np.random.default_rng(0).permutation(squares).reshape(52, 64, 20, 20, 3).swapaxes(1, 2)
    _, output = analysed(tmp_path, shuffled.reshape(dog.pixels.shape), "dog-he", 0.5)
    page = (tmp_path / "study" / "report.html").read_text(encoding="utf-8")
    assert all("of the stained tissue has no outline" in text for text in (output, page))
    assert "Warning" not in (dog.study / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("line", "base"), [("", "dog-he"), ('base = "rat-he"', "rat-he")])
def test_a_protocol_file_takes_the_base_that_it_names_and_else_the_dogs(tmp_path, line, base):
    from gonadia.testis.model import load_testis

    (tmp_path / "a.toml").write_text(SCHEME.format(line))
    protocol, model = load_testis(tmp_path / "a.toml", None)
    assert protocol.within_um == load_protocol(base).within_um
    assert model.card.name.startswith(f"The networks of the {load_protocol(base).species} ")


@pytest.mark.parametrize(
    ("base", "cause"), [("cat-he", "no shipped protocol"), ("mouse-dapi", "must be true")]
)
def test_a_base_that_does_not_fit_is_named(tmp_path, dog, base, cause):
    (tmp_path / "a.toml").write_text(SCHEME.format(f'base = "{base}"'))
    error = gonadia(
        "testis", dog.path, "--protocol", tmp_path / "a.toml", "--out", tmp_path / "s", status=2
    ).stderr
    assert "a.toml: base" in error and cause in " ".join(error.split())


def test_no_shipped_model_learned_from_the_sites_and_the_animal_that_test_it(data):
    tests = [
        *(own.path for own in lab_pictures(data, "test").values()),
        *data.glob("he/carnivore/images/mink_M02*"),
    ]
    tests += [
        *data.glob("he/mouse_css/*.jpg"),
        *data.glob("dapi/strip/0[23].png"),
        data / "dapi/section/section.png",
    ]
    trained = content_hash(data / "he/labs/laminario_x200.jpg")
    for name in protocol_names():
        card = load_model(name).card
        assert not any(card.was_trained_on(content_hash(path)) for path in tests)
        assert card.was_trained_on(trained) == name.endswith("-he")
        assert not any(word in test.data for test in card.tests for word in ("trained on", "bear"))


@pytest.mark.slow
def test_a_real_photograph_through_an_eyepiece_is_outlined_whole(data, tmp_path):
    path = data / "he/labs/laminario_x40.jpg"
    tubules = api.testis(path, tmp_path, protocol="rat-he", um_per_px=1.21).tables["tubules"]
    assert 100 <= (~tubules.excluded).sum() <= 190 and 250 < tubules.diameter_um.median() < 330


@pytest.mark.slow
def test_sound_tubules_at_the_soft_rim_of_a_photograph_are_blurred_and_not_depleted(data, tmp_path):
    path = data / "he/labs/laminario_x200.jpg"
    tubules = api.testis(path, tmp_path, protocol="rat-he", um_per_px=0.26).tables["tubules"]
    counted = tubules[~tubules.excluded]
    assert len(counted) >= 6 and set(counted.condition) == {"normal"} and "blurred" in set(tubules["flags"])


@pytest.mark.slow
def test_tissue_whose_cells_have_shrunk_apart_has_no_folds(data, tmp_path):
    path = data / "he/labs/vetrini_40x.jpg"
    tubules = api.testis(path, tmp_path, protocol="rat-he", um_per_px=0.5).tables["tubules"]
    assert (~tubules.excluded).sum() >= 3 and not tubules["flags"].str.contains("folded").any()


def test_unevenly_lit_glass_does_not_set_the_contrast(dog):
    """Most of this photograph is glass under a lamp that fades, and its tissue is as dark as before."""
    tissue, glass = dog.pixels[::4, ::4].reshape(-1, 3), np.percentile(dog.pixels, 99.5, axis=(0, 1))
    fading = glass * np.linspace([1, 1, 1], [0.95, 0.92, 0.5], 3 * len(tissue))
    plain, shaded = (BrightField.fit(own.astype(np.float32)) for own in (tissue, np.vstack([tissue, fading])))
    assert shaded.density[1] == pytest.approx(plain.density[1], rel=0.35)
