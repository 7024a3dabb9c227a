"""Scanners' and microscopes' own formats."""

import json
import shutil

import numpy as np
import openreadout
import pandas as pd
import pytest
import tifffile
from conftest import gonadia, table
from formats import write_lif, write_mrxs, write_zarr
from hypothesis import given
from hypothesis import strategies as st

from gonadia import api
from gonadia.images import microscope
from gonadia.images.array import ArrayImage
from gonadia.images.files import open_image, read_pixels
from gonadia.images.sources import content_hash, discover
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling, survey

pytestmark = pytest.mark.no_report
STACK = np.random.default_rng(0).integers(0, 60_000, (2, 3, 150, 170), np.uint16)
NAMES = ["SOX9", "DAPI", "SCP3"]


def info(path):
    return json.loads(gonadia("info", path, "--json").stdout)


@pytest.fixture(scope="module")
def expected(data):
    rows = pd.read_csv(data / "formats" / "expected.csv").dropna(subset="width")
    assert len(rows) == 23
    return list(rows.assign(path=[data / "formats" / file for file in rows.file]).itertuples())


def test_headers_of_real_files_agree_with_two_other_readers(expected):
    for row in expected:
        found = info(row.path)
        for key in ("width", "height", "channels", "dtype", "levels"):
            assert found[key] == getattr(row, key), (row.file, key)
        assert found["um_per_px"] == (None if pd.isna(row.um_per_px) else pytest.approx(row.um_per_px, 1e-4))
        if "sweep" not in row.file:  # the two readers differ on what a wavelength is called
            names = ";".join(filter(None, found["channel_names"]))
            assert names == ("" if pd.isna(row.channel_names) else row.channel_names), row.file


def test_pixels_of_real_files_agree_with_two_other_readers(expected):
    for row in expected:
        with open_image(row.path, white_background=False) as image:
            pixels = image.read(0, 0, 0, image.info.width, image.info.height)
        if image.info.projection:
            with openreadout.File(row.path) as file:
                stack = file.read_image()[0]
            assert np.array_equal(pixels, stack.max(axis=1).transpose(1, 2, 0))
            pixels = stack[:, 0]
        assert pixels.mean() == pytest.approx(row.first_plane_mean, abs=0.001), row.file


def test_channels_of_a_real_nd2_keep_their_order(data):
    with (
        openreadout.File(data / "formats" / "example-multichannel.nd2") as file,
        open_image(data / "formats" / "example-multichannel.nd2") as image,
    ):
        assert np.array_equal(
            image.read_channels(0, (5, 9, 70, 40), [2])[..., 0], file.read_plane(c=2)[9:49, 5:75]
        )


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    return write_lif(folder / "a.lif", STACK, 0.25), write_zarr(folder / "a.zarr", STACK.max(0), 0.25, NAMES)


@given(x=st.integers(0, 169), y=st.integers(0, 149), side=st.integers(1, 170), is_unpacked=st.booleans())
def test_any_region_of_a_lif_or_zarr_has_the_files_pixels(written, x, y, side, is_unpacked):
    region = STACK.max(axis=0)[:, y : y + side, x : x + side].transpose(1, 2, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(microscope, "MAX_TILE_PX", 0 if is_unpacked else 10**6)
        for path in written:
            with open_image(path, white_background=False) as image:
                assert image.info.um_per_px == pytest.approx(0.25)
                found = image.read_channels(0, (x, y, *region.shape[1::-1]), [2, 0])
                assert np.array_equal(found, region[..., [2, 0]])


def test_a_zarr_is_one_input_that_changes_with_any_chunk(tmp_path, written):
    path = shutil.copytree(written[1], tmp_path / "a.ome.zarr")
    assert info(path)["channel_names"] == NAMES
    assert [source.path for source in discover([tmp_path]).sources] == [path]
    (path / ".DS_Store").touch()
    assert content_hash(path) == content_hash(written[1])
    (path / "0" / "1.1.1").write_bytes(bytes(2 * 64 * 64))
    assert content_hash(path) != content_hash(written[1])
    assert "within the image" in gonadia("smear", path, "--out", path / "study", status=2).stderr


def test_the_files_of_a_dicom_slide_are_one_input(data, tmp_path):
    outcome = api.testis(data / "formats" / "dicom_boxes", tmp_path, protocol="dog-he")
    assert (outcome.analysed, outcome.failed) == (["boxes_0.dcm"], {})


def test_each_scene_of_a_czi_has_its_result_and_the_file_is_hashed_once(data, tmp_path, monkeypatch):
    hashed = []
    monkeypatch.setattr(
        "gonadia.pipeline.batch.content_hash",
        lambda *given: hashed.append(given[0]) or content_hash(*given),
    )
    path = data / "formats" / "S3_1Pos_2Mosaic_T1_Z1_CH1.czi"
    assert api.testis(path, tmp_path, protocol="mouse-dapi").analysed == [f"{path.name}#{n}" for n in "123"]
    assert hashed == [path]
    assert len({overlay.read_bytes() for overlay in (tmp_path / "overlays").glob("*-scene?.jpg")}) == 3


def test_a_scanners_tiff_has_its_pixel_size_under_any_name(data, tmp_path):
    shutil.copy(data / "formats" / "CMU-1-Small-Region.svs", tmp_path / "renamed.tif")
    assert info(tmp_path / "renamed.tif")["um_per_px"] == 0.499


@pytest.mark.parametrize(
    "file", ["DAPI_GFP.czi", "example-zstack.nd2", "xz-example.lif", "CMU-1-Small-Region.svs"]
)
def test_a_cut_off_file_gives_one_line(data, tmp_path, file):
    content = (data / "formats" / file).read_bytes()
    (tmp_path / file).write_bytes(content[: len(content) // 2])
    (line,) = gonadia("info", tmp_path / file, status=1).stderr.splitlines()
    assert file in line and "cut short" in line and "openreadout" not in line


def test_a_fluorescence_mrxs_gives_every_channel_by_name_or_is_refused(data):
    folder = data / "formats" / "synthetic_mrxs"
    assert info(folder / "fl3.mrxs")["channel_names"] == ["DAPI", "FITC", "TRITC"]
    assert read_pixels(folder / "fl3.mrxs").mean(axis=(0, 1)) == pytest.approx([40, 80, 120], abs=1.5)
    assert "OME-TIFF" in gonadia("info", folder / "fl4.mrxs", status=1).stderr
    assert info(folder / "bf.mrxs")["um_per_px"] == 0.499


@pytest.mark.slow
def test_an_mrxs_slide_is_analysed_where_it_was_scanned_and_exported_from_its_bounds(tmp_path, dog):
    pixels, origin = (dog.pixels[:1024, :1280] * 0.85).astype(np.uint8), (32752, 109084)
    path = write_mrxs(tmp_path / "slide.mrxs", pixels, dog.um_per_px, origin)
    assert api.info(path).origin_px == origin
    protocol = load_protocol("dog-he")
    with open_image(path) as image:
        ours, plain = (survey(i, protocol, 2, 0.5, None, Tiling()) for i in (image, ArrayImage(pixels)))
    # Nearly all of the slide is transparent, which is whiter than its glass.
    assert ours.contrast.white == pytest.approx(plain.contrast.white, rel=0.02)
    assert ours.contrast.density == pytest.approx(plain.contrast.density, rel=0.08)

    gonadia("testis", path, "--protocol", "dog-he", "--out", tmp_path / "study")
    centres = table(tmp_path / "study", "tubules")[["x_px", "y_px"]].to_numpy() - origin
    assert len(centres) >= 3 and (centres > 0).all() and (centres < (1280, 1024)).all()
    cells = pd.read_parquet(tmp_path / "study" / "tables" / "cells" / "slide.parquet")
    first = json.loads((tmp_path / "study" / "qupath" / "slide.cells.geojson").read_bytes())["features"][0]
    centre = np.mean(first["geometry"]["coordinates"][0], axis=0)
    assert centre == pytest.approx(cells[["x_px", "y_px"]].to_numpy()[0] - origin, abs=5)


@pytest.mark.parametrize(
    ("shape", "claim"), [((65, 8, 8), "65 channels"), ((1, 16, 1_000_016), "1000016 x 16 px")]
)
def test_a_header_past_a_limit_is_refused_in_any_format(tmp_path, shape, claim):
    tifffile.imwrite(tmp_path / "a.ome.tif", shape=shape, dtype="u1", metadata={"axes": "CYX"})
    zarr = write_zarr(tmp_path / "a.zarr", STACK[0], 0.25, [])
    header = json.loads((zarr / "0" / ".zarray").read_text())
    (zarr / "0" / ".zarray").write_text(json.dumps(header | {"shape": shape}))
    for path in (tmp_path / "a.ome.tif", zarr):
        assert f"claims {claim}" in gonadia("info", path, status=1).stderr
