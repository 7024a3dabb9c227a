"""Images that could be read wrongly without a word give the plain file's result, or a message."""

import json

import numpy as np
import pytest
import tifffile
from conftest import SEED, gonadia, save_slide, save_smear, table
from formats import write_lif, write_zarr

from gonadia import api
from gonadia.images.array import ArrayImage
from gonadia.images.files import read_pixels
from gonadia.images.sources import Source
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi
from gonadia.smear.photo import read_photo
from gonadia.study.store import open_study
from gonadia.web.display import preview

pytestmark = pytest.mark.no_report
CALL = ["stage", "leukocytes", "cornified", "nucleated"]


@pytest.fixture
def pixels(tmp_path):
    return read_pixels(save_smear(tmp_path / "in" / "plain.png", "proestrus"))


def assert_all_as_plain(folder, count):
    gonadia("smear", folder / "in", "--out", folder / "study")
    smears = table(folder / "study", "smears").set_index("file")
    assert smears[CALL].to_numpy().tolist() == [smears.loc["plain.png", CALL].tolist()] * count
    assert smears.confidence.tolist() == pytest.approx([smears.confidence["plain.png"]] * count, abs=1e-3)


def test_colour_channels_go_by_their_names(tmp_path, pixels):
    for order, names in (([2, 1, 0], ["Blue", "Green", "Red"]), ([1, 2, 0], ["TL G", "TL B", "TL R"])):
        planes = pixels.transpose(2, 0, 1)[order]
        about = {"axes": "CYX", "Channel": {"Name": names}}
        tifffile.imwrite(
            tmp_path / f"in/{order[0]}.ome.tif", planes, photometric="minisblack", metadata=about
        )
    write_zarr(tmp_path / "in/a.zarr", pixels.transpose(2, 0, 1)[::-1] * np.uint16(16), 1, ["b", "g", "r"])
    assert_all_as_plain(tmp_path, 4)
    shown = {preview(Source(tmp_path / "in" / name), 128, False, None) for name in ("plain.png", "2.ome.tif")}
    assert len(shown) == 1


def test_a_signed_or_offset_smear_is_the_plain_one(tmp_path, pixels):
    wide = pixels.astype(np.int32)
    for name, values, dtype in (
        ("signed", wide * 256 - 32768, np.int16),
        ("signed-12", wide * 16 - 32768, np.int16),
        ("signed-from-0", wide * 16, np.int16),
        ("offset-12", wide * 16 + 32768, np.uint16),
        ("offset-14", wide * 64 + 32768, np.uint16),
    ):
        tifffile.imwrite(tmp_path / f"in/{name}.tif", values.astype(dtype), photometric="rgb")
    assert_all_as_plain(tmp_path, 6)


def test_a_pale_16_bit_smear_is_not_taken_for_an_offset_one(pixels):
    pale = pixels // 3 + 150
    deep, plain = (read_photo(ArrayImage(own)).pixels for own in (pale * np.uint16(256), pale))
    assert np.array_equal(deep, plain)


def test_a_scale_bar_at_65535_does_not_darken_a_12_bit_smear(tmp_path, pixels):
    for name, own, top in (("plain.tif", pixels.copy(), 255), ("deep.tif", pixels * np.uint16(16), 65535)):
        own[-30:-14, -200:-20] = top
        tifffile.imwrite(tmp_path / name, own)
    gonadia("smear", tmp_path / "plain.tif", tmp_path / "deep.tif", "--out", tmp_path / "study")
    smears = table(tmp_path / "study", "smears")
    assert (
        smears.stage.tolist() == ["proestrus"] * 2 and np.ptp(smears[CALL[1:]].to_numpy(), axis=0).max() <= 1
    )


@pytest.mark.parametrize("place", ["in/study", "in"])
def test_a_studys_overlays_are_never_inputs_and_the_labs_own_edited_photos_are(tmp_path, place):
    photos, study = tmp_path / "in", tmp_path / place
    save_smear(photos / "a.png")
    save_smear(photos / "edited" / "1" / "b.png", seed=1)
    gonadia("smear", photos, "--out", study)
    save_smear(study / "overlays" / "a.jpg", "diestrus")  # somebody saves over it
    save_smear(photos / "a.png", "proestrus")
    gonadia("smear", photos, "--out", study)
    assert (study / "edited/1/overlays/a.jpg").exists()
    for out in (study, tmp_path / "other"):
        assert sorted(api.smear(photos, out).tables["smears"].file) == ["a.png", "edited/1/b.png"]
        for given in ("overlays", "edited/1/overlays/a.jpg"):
            assert "outputs of a study" in gonadia("smear", study / given, "--out", out, status=2).stderr


@pytest.fixture(scope="module")
def dapi():
    return np.squeeze(render_dapi(simulate_section("mouse", SEED, (120, 120)), 0.5, SEED).pixels)


@pytest.mark.report
def test_a_readers_doubt_of_a_files_values_is_shown(tmp_path, dapi):
    planes = dapi[None].astype(np.uint16)
    assert not gonadia("info", write_lif(tmp_path / "usual.lif", planes[None].copy(), 0.5)).stderr
    about = write_zarr(tmp_path / "odd.zarr", planes, 0.5, ["DAPI"]) / ".zattrs"
    about.write_text(about.read_text().replace('"0.4"', '"0.4-dev"'))
    warning = "its values may be read wrongly: openreadout was never tested on this variant (format version"
    shown = gonadia("info", about.parent, "--json")
    assert warning in shown.stderr and json.loads(shown.stdout)["um_per_px"] == 0.5
    said = gonadia("testis", about.parent, "--protocol", "mouse-dapi", "--out", tmp_path / "study").stdout
    assert f"Warning: odd.zarr: {warning}" in said
    assert warning in (tmp_path / "study" / "report.html").read_text("utf-8")


def test_a_sheet_gives_each_slide_its_pixel_size(tmp_path, dapi):
    def run(rows, *options, status=0):
        (tmp_path / "s.csv").write_text(f"file;animal;um_per_px\n{rows}")
        command = "testis", *slides, "--protocol", "mouse-dapi", "--sheet", tmp_path / "s.csv"
        return gonadia(*command, "--out", tmp_path / "study", *options, status=status)

    def sizes():
        with open_study(tmp_path / "study") as study:
            return {slide.file: slide.um_per_px for slide in study.slides()}

    slides = [save_slide(tmp_path / f"{name}.tif", np.rot90(dapi, n), 1) for n, name in enumerate("ab")]
    assert "a.tif: its um_per_px in the sheet, '500', is no" in run("a;1;500\nb;2;", status=2).stderr
    run("a;1;0,5\nb;2;", "--um-per-px", 0.45)
    assert sizes() == {"a.tif": 0.5, "b.tif": 0.45}
    assert "1 analysed, 1 unchanged" in run("a;1;0,55\nb;2;").stdout
    assert sizes() == {"a.tif": 0.55, "b.tif": 0.45}
